from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..training import SCHEDULES, train
from ..training.schedules import CONTEXT
from .common import PATH

_POSITIVE = click.IntRange(1)


@click.command("train")
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The folder to write. Run again to resume.")
@click.option("--subset", help="A split such as train, or a file of sequence names.")
@click.option(
    "--schedule",
    "paper",
    type=click.Choice(list(SCHEDULES)),
    default="mbst",
    help="Whose schedule to follow.",
)
@click.option(
    "--epochs", type=click.IntRange(0), help="Of the general branch. 0 keeps --weights as they are."
)
@click.option("--pairs", type=_POSITIVE, help="Pairs in each of its epochs.")
@click.option("--batch", type=_POSITIVE, help="Pairs in a batch, in each process.")
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="Its first learning rate.")
@click.option("--last-rate", type=click.FloatRange(0, min_open=True), help="Its last learning rate.")
@click.option("--weights", type=PATH, help="A SiamFC checkpoint to start from.")
@click.option(
    "--width",
    type=click.FloatRange(0.02, 4),
    default=1.0,
    help="Without --weights: share of the paper's width.",
)
@click.option("--clusters", type=click.IntRange(0), default=10, help="Context branches.")
@click.option("--context-epochs", type=_POSITIVE, default=CONTEXT.epochs)
@click.option("--context-pairs", type=_POSITIVE, default=CONTEXT.pairs)
@click.option("--classifier", default="resnet18", help="resnet18, alexnet, timm:NAME or none.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0)
@click.option("--device", help="[default: a GPU if there is one]")
@click.option("--workers", type=click.IntRange(0), default=0, help="Processes that load pairs.")
def command(paper: str, context_epochs: int, context_pairs: int, classifier: str, **arguments: Any) -> None:
    """Train MBST's branches on DATASET: any that `evaluate` reads, or ILSVRC-VID."""
    names = ("epochs", "pairs", "batch", "rate", "last_rate")
    schedule = replace(
        SCHEDULES[paper], **{name: value for name in names if (value := arguments.pop(name)) is not None}
    )
    context = replace(CONTEXT, epochs=context_epochs, pairs=context_pairs, batch=schedule.batch)
    train(
        schedule=schedule,
        context=context,
        classifier=None if classifier == "none" else classifier,
        **arguments,
    )
    output: Path = arguments["output"]
    click.echo(f"Wrote {output}. Open it with load({str(output)!r}), or with --settings in any command.")

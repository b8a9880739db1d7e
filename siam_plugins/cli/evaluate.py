from pathlib import Path
from typing import Any

import click

from ..evaluation import evaluate, read_dataset, report, tables
from ..evaluation.metrics import RULES
from ..evaluation.result_files import check_outputs, write_results
from ..setups import Setup
from .common import echo_outcome, echo_table, running_options, tracker_options


@click.command("evaluate")
@running_options
@tracker_options
@click.option(
    "--baseline",
    type=click.Choice(["stock", "off"]),
    default="stock",
    help='"off" runs the host\'s own algorithm compiled, which is sooner done.',
)
@click.option("--scoring", type=click.Choice(RULES), help="One rule for all. [default: each benchmark's own]")
@click.option("--details", is_flag=True, help="Also print each sequence and attribute.")
def command(
    dataset: Path,
    subset: str | None,
    max_frames: int | None,
    output: Path,
    setup: Setup,
    baseline: str,
    details: bool,
    **running: Any,
) -> None:
    """Compare the stock and the wrapped tracker on a labelled DATASET."""
    report.check_installed()
    first = setup.stock() if baseline == "stock" else setup.stock().with_options(preset="off")
    variants = {baseline: first, "wrapped": setup}
    sequences = read_dataset(dataset, subset, max_frames)
    check_outputs(output, variants, sequences)
    evaluation = evaluate(sequences, variants, output, progress=True, **running)
    write_results(evaluation, output)
    if evaluation.truth:
        report.write_report(evaluation, output / "report.html", dataset.resolve().name)
        for table in (tables.by_sequence(evaluation), tables.by_attribute(evaluation)) if details else ():
            if table[1:]:
                echo_table(table)
                click.echo()
    click.echo(
        f"Wrote {output / ('report.html' if evaluation.truth else 'results')} and {output / 'summary.json'}.",
        err=True,
    )
    if set(evaluation.rules.values()) - {"visible"}:
        click.echo(f"Scoring rule: {', '.join(sorted(set(evaluation.rules.values())))}.", err=True)
    echo_outcome(evaluation)

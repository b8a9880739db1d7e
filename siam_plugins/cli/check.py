from pathlib import Path

import click
import torch

from ..errors import InputError, SiamError
from ..evaluation import read_dataset, run_checks
from ..evaluation.regression.outcomes import JUNIT, Outcome, failed, write_junit
from ..evaluation.runs import use_threads
from ..evaluation.workers import describe
from ..files import check_output, refuse_overwrite
from ..setups import Setup
from .common import PATH, input_files, tracker_options


@click.command("check")
@click.argument("dataset", type=PATH, required=False)
@click.option("--record", type=PATH, help="Store a baseline here, if every check passes.")
@click.option("--against", type=PATH, help="Compare with this baseline.")
@click.option("--junit", type=PATH, help="Write JUnit XML here.")
@click.option("--threads", type=click.IntRange(1), help="For the rendered footage. [default: PyTorch's]")
@click.option("--subset", help="With DATASET: a split, or a file of sequence names.")
@click.option("--max-frames", type=int, help="With DATASET: the greatest length of a run.")
@click.option(
    "--anchors", type=click.IntRange(1), metavar="N", help="With DATASET: also start every N frames."
)
@click.option("-j", "--jobs", type=click.IntRange(1), help="With DATASET: processes. [default: 1]")
@tracker_options
def command(
    dataset: Path | None,
    record: Path | None,
    against: Path | None,
    junit: Path | None,
    threads: int | None,
    subset: str | None,
    max_frames: int | None,
    anchors: int | None,
    jobs: int | None,
    setup: Setup,
) -> None:
    """Check a tracker in CI, on rendered footage and, if given, on a labelled DATASET.

    Exit status: 0 passed, 1 regression, 2 could not run.
    """
    if dataset is None and (subset, max_frames, anchors, jobs) != (None,) * 4:
        raise InputError("--subset, --max-frames, --anchors and --jobs need a DATASET.")
    refuse_overwrite([record, junit], [against, *input_files(setup)])
    check_output(junit, JUNIT)
    use_threads(threads or torch.get_num_threads())
    try:
        sequences = read_dataset(dataset, subset, max_frames) if dataset else None
        outcomes = run_checks(
            setup, against=against, record=record, dataset=sequences, anchors=anchors, jobs=jobs or 1
        )
    except (
        Exception
    ) as error:  # the checks catch their own, so this is a tracker or a file that cannot be used
        if junit:
            write_junit(junit, [Outcome("could run", "failed", describe(error), 0)])
        raise SiamError(describe(error)) from error
    for outcome in outcomes:
        click.echo(outcome)
    if junit:
        write_junit(junit, outcomes)
    if failed(outcomes):
        raise click.exceptions.Exit(1)
    if record:
        click.echo(f"Wrote {record}.")

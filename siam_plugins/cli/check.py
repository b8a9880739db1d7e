from pathlib import Path

import click
import torch

from ..errors import SiamError
from ..evaluation import checks
from ..evaluation.runs import use_threads
from ..evaluation.workers import describe
from ..files import check_output, refuse_overwrite
from ..setups import Setup
from .common import PATH, input_files, tracker_options


@click.command("check")
@click.option("--record", type=PATH, help="Store a baseline here, if every check passes.")
@click.option("--against", type=PATH, help="Compare with this baseline.")
@click.option("--junit", type=PATH, help="Write JUnit XML here.")
@click.option("--threads", type=click.IntRange(1), help="[default: PyTorch's]")
@tracker_options
def command(
    record: Path | None, against: Path | None, junit: Path | None, threads: int | None, setup: Setup
) -> None:
    """Check a tracker in CI. Exit status: 0 passed, 1 regression, 2 could not run."""
    refuse_overwrite([record, junit], [against, *input_files(setup)])
    check_output(junit, checks.JUNIT)
    use_threads(threads or torch.get_num_threads())
    try:
        outcomes = checks.run_checks(
            *setup.build_hosts(), against=against, record=record, **setup.triplet or {}
        )
    except Exception as error:  # the checks catch their own, so this is a tracker that cannot even be built
        if junit:
            checks.write_junit(junit, [checks.Outcome("could run", "failed", describe(error), 0)])
        raise SiamError(describe(error)) from error
    for outcome in outcomes:
        click.echo(outcome)
    if junit:
        checks.write_junit(junit, outcomes)
    if checks.failed(outcomes):
        raise click.exceptions.Exit(1)
    if record:
        click.echo(f"Wrote {record}.")

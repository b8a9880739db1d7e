from pathlib import Path
from typing import Any

import click

from ..calibration.calibrating import PROFILE, calibrate
from ..evaluation import read_dataset
from ..files import check_output, refuse_overwrite
from ..setups import Setup
from .common import PATH, echo_outcome, input_files, running_options, tracker_options


@click.command("calibrate")
@running_options
@tracker_options
@click.option("--write", type=PATH, help="The profile to write. [default: OUTPUT/profile.toml]")
def command(
    dataset: Path,
    subset: str | None,
    max_frames: int | None,
    setup: Setup,
    write: Path | None,
    **running: Any,
) -> None:
    """Fit a profile for this host on half of DATASET, and score it on the other half."""
    sequences = read_dataset(dataset, subset, max_frames)
    write = write or running["output"] / "profile.toml"
    present = (setup.triplet or {}).get("profile")
    refuse_overwrite([write], [*input_files(setup), Path(present) if present else None])
    check_output(write, PROFILE)
    held_out = calibrate(sequences, setup, write, progress=True, **running)
    click.echo(
        f"Wrote {write}. Use it with --set profile={write}. On the sequences that it was not fitted on:"
    )
    echo_outcome(held_out)

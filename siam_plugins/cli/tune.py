from pathlib import Path
from typing import Any

import click
import tomlkit

from ..evaluation import read_dataset, tuning
from ..files import MARK, Kind, check_output, opens_with, refuse_overwrite, write_text
from ..options import FORMAT
from ..setups import Setup
from .common import PATH, assignment, echo_outcome, input_files, parsed, running_options, tracker_options

_HEADING = f"# {MARK} tune, which replaces this file while it starts with this line.\n"
_TUNED = Kind("settings file", (".toml",), opens_with(_HEADING.replace("\n", "")))


@click.command("tune")
@running_options
@tracker_options
@click.option("--trials", type=click.IntRange(1), default=30, help="Settings to try.")
@click.option("--write", type=PATH, help="The settings file to write. [default: OUTPUT/tuned.toml]")
@click.option("--sweep", metavar="OPTION=A,B,...", help="Print a table of these values instead of searching.")
def command(
    dataset: Path,
    subset: str | None,
    max_frames: int | None,
    setup: Setup,
    trials: int,
    write: Path | None,
    sweep: str | None,
    **running: Any,
) -> None:
    """Search wrapper options on half of DATASET, and score the winner on the other half."""
    sequences = read_dataset(dataset, subset, max_frames)
    if sweep:
        option, values = assignment(sweep)
        parsed_values = [parsed(value.strip()) for value in values.split(",")]
        echo_outcome(tuning.sweep(sequences, setup, option, parsed_values, progress=True, **running))
        return
    write = write or running["output"] / "tuned.toml"
    refuse_overwrite([write], input_files(setup))
    check_output(write, _TUNED)
    best, held_out = tuning.tune(sequences, setup, trials, progress=True, **running)
    write_text(write, _HEADING + tomlkit.dumps({"format": FORMAT, **best.as_tables()}))
    click.echo(f"Wrote {write}. Use it with --settings. On the sequences that were not searched on:")
    echo_outcome(held_out)

from dataclasses import replace
from pathlib import Path

import click

from ..exporting import FILES, export
from ..files import refuse_overwrite
from ..setups import Setup
from .common import PATH, input_files, tracker_options


@click.command("export")
@click.argument("folder", type=PATH)
@tracker_options
def command(folder: Path, setup: Setup) -> None:
    """Write ONNX graphs of the template step and the fused search step to FOLDER."""
    for index, spec in enumerate(setup.hosts):
        own = folder / f"branch-{index}" if len(setup.hosts) > 1 else folder
        refuse_overwrite([own / name for name in FILES], input_files(setup))
        export(replace(spec, device=spec.device or "cpu").build(), own, setup.triplet or {})
        click.echo(f"Wrote {', '.join(FILES)} to {own}.")

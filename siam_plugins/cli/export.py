from dataclasses import replace
from pathlib import Path

import click

from ..exporting import FILES, export
from ..files import Kind, check_output, json_with, refuse_overwrite
from ..setups import Setup
from .common import PATH, input_files, tracker_options

# Both graphs name their first input crop_0.
_GRAPH = Kind("graph", (".onnx",), lambda path: b"\n\x06crop_0" in path.read_bytes())
_DESCRIPTION = Kind("description", (".json",), json_with("format", "adapter", "template", "search"))


@click.command("export")
@click.argument("folder", type=PATH)
@tracker_options
def command(folder: Path, setup: Setup) -> None:
    """Write ONNX graphs of the template step and the fused search step to FOLDER."""
    for index, spec in enumerate(setup.hosts):
        own = folder / f"branch-{index}" if len(setup.hosts) > 1 else folder
        refuse_overwrite([own / name for name in FILES], input_files(setup))
        for name in FILES:
            check_output(own / name, _GRAPH if name.endswith(".onnx") else _DESCRIPTION)
        export(replace(spec, device=spec.device or "cpu").build(), own, setup.triplet or {})
        click.echo(f"Wrote {', '.join(FILES)} to {own}.")

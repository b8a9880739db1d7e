import csv
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import click
import cv2
from tqdm import tqdm

from ..boxes import Array
from ..drawing import draw_status
from ..driver import Driver
from ..errors import InputError
from ..files import refuse_overwrite
from ..multi_target import MultiTarget
from ..setups import Setup
from ..status import Status
from ..video import Camera, VideoWriter, open_source, read_ahead
from .common import PATH, input_files, parsed_box, tracker_options

_COLUMNS = ("frame", "target", "x", "y", "w", "h", "confidence", "state", "branch")
_WINDOW = "siam-plugins"


@click.command("track")
@click.argument("source")
@click.option(
    "--box",
    "boxes",
    metavar="X,Y,W,H",
    multiple=True,
    help="0-based. Repeat for more targets, or leave out to draw one.",
)
@click.option("-o", "--output", type=PATH, help="Boxes go here. [default: standard output]")
@click.option(
    "--format", "form", type=click.Choice(["csv", "jsonl"]), help="[default: by the output's suffix, or csv]"
)
@click.option("--video", type=PATH, help="Also write an annotated video.")
@click.option("--show", is_flag=True, help="Show the frames in a window. Esc or q stops.")
@tracker_options
def command(
    source: str,
    boxes: tuple[str, ...],
    output: Path | None,
    form: str | None,
    video: Path | None,
    show: bool,
    setup: Setup,
) -> None:
    """Follow targets through SOURCE: a video file, a folder of images or a camera's number."""
    footage = open_source(source)
    refuse_overwrite([output, video], [*footage.files, *input_files(setup)])
    first_boxes = [parsed_box(box) for box in boxes]
    if show or not boxes:
        _check_display()
    tracker = setup.build()
    targets, convention = MultiTarget(tracker), Driver(tracker)
    with ExitStack() as stack:
        # A camera's queued frames would only go stale.
        stream = footage.frames() if isinstance(footage, Camera) else read_ahead(footage.frames())
        frames = stack.enter_context(closing(stream))
        writer = stack.enter_context(closing(VideoWriter(video, footage.rate))) if video else None
        first = next(frames)
        for box in first_boxes or [_picked(first)]:
            targets.add(convention.in_host_colour(first), convention.host_box(box, first))
        # Opened last, so that a mistake above leaves an earlier result as it was.
        if output:
            output.parent.mkdir(parents=True, exist_ok=True)
        file = stack.enter_context(output.open("w", encoding="utf-8", newline="")) if output else sys.stdout
        as_json = (
            form == "jsonl"
            if form
            else output is not None and output.suffix.lower() in (".jsonl", ".json", ".ndjson")
        )
        write_row = _row_writer(file, as_json)
        quiet = True if file.isatty() else None
        bar = stack.enter_context(
            tqdm(chain([first], frames), total=footage.estimated_count or None, unit="frame", disable=quiet)
        )
        for index, frame in enumerate(bar):
            statuses = targets.update(convention.in_host_colour(frame)) if index else targets.statuses
            for target, status in statuses.items():
                write_row(_row(index, target, status))
                if writer or show:
                    draw_status(frame, status, f"{target}: " if len(statuses) > 1 else "")
            file.flush()
            if writer:
                writer.write(frame)
            if show:
                cv2.imshow(_WINDOW, frame)
                if cv2.waitKey(1) in (27, ord("q")):
                    break


def _check_display() -> None:
    # Without this, Qt aborts the whole process.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("There is no display for a window. Give --box x,y,w,h, and leave out --show.")


def _picked(frame: Array) -> list[float]:
    click.echo("Drag a box around the target, then press Enter.", err=True)
    # OpenCV prints its own instructions on standard output, where the boxes may be going.
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        box = cv2.selectROI(_WINDOW, frame, showCrosshair=False)
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
    cv2.destroyWindow(_WINDOW)
    if not box[2]:
        raise InputError("No box was drawn.")
    return list(box)


def _row(index: int, target: Any, status: Status) -> list[Any]:
    box = (round(value, 2) for value in status.box)
    return [index, target, *box, round(status.confidence, 3), str(status.state), status.branch]


def _row_writer(file: TextIO, as_json: bool) -> Callable[[list[Any]], Any]:
    if as_json:
        return lambda row: file.write(json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n")
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS)
    # A branch's name is the user's text, and a spreadsheet would run one that starts like a formula.
    return lambda row: writer.writerow(
        [*row[:-1], f"'{row[-1]}" if row[-1].startswith(tuple("=+-@\t\r")) else row[-1]]
    )

import os
import sys
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

import click
import cv2
import numpy as np
from tqdm import tqdm

from ..boxes import Array
from ..drawing import draw_status
from ..driver import Driver
from ..errors import InputError
from ..files import check_output, refuse_overwrite
from ..multi_target import MultiTarget
from ..setups import Setup
from ..video import VIDEO, Camera, Footage, VideoWriter, open_source, read_ahead
from .common import PATH, input_files, parsed_box, tracker_options
from .rows import FORMATS, checked_format, row_writer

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
    "--format", "form", type=click.Choice(FORMATS), help="[default: by the output's suffix, or csv]"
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
    """Follow targets through SOURCE: a video file, a folder or pattern of images, or a camera's number."""
    footage = open_source(source)
    refuse_overwrite([output, video], [*footage.files, *input_files(setup)])
    form = checked_format(output, form)
    check_output(video, VIDEO)
    first_boxes = [parsed_box(box) for box in boxes]
    if show or not boxes:
        _check_display()
    tracker = setup.build()
    targets, convention = MultiTarget(tracker), Driver(tracker)
    lost: list[int] = []
    flawed: list[int] = []
    with ExitStack() as stack:
        stack.callback(_report_damage, footage, lost, flawed)
        # A camera's queued frames would only go stale.
        stream = footage.numbered() if isinstance(footage, Camera) else read_ahead(footage.numbered())
        frames = stack.enter_context(closing(stream))
        writer = stack.enter_context(closing(VideoWriter(video, footage.rate))) if video else None
        first = next(frames)
        if first.image is None:
            raise InputError(
                f"The first frame of {footage} is lost to damage, so no box can be placed on it."
            )
        for box in first_boxes or [_picked(first.image)]:
            targets.add(convention.in_host_colour(first.image), convention.host_box(box, first.image))
        # Opened last, so that a mistake above leaves an earlier result as it was.
        write_row = stack.enter_context(row_writer(output, form))
        quiet = True if output is None and sys.stdout.isatty() else None
        bar = stack.enter_context(
            tqdm(chain([first], frames), total=footage.estimated_count or None, unit="frame", disable=quiet)
        )
        for number, frame, damaged in bar:
            if damaged:
                (lost if frame is None else flawed).append(number)
            if frame is None:
                if writer:  # a black frame in its place keeps the numbers of the rest
                    writer.write(np.zeros_like(first.image))
                continue
            statuses = targets.update(convention.in_host_colour(frame)) if number else targets.statuses
            for target, status in statuses.items():
                write_row(number, target, status)
                if writer or show:
                    draw_status(frame, status, f"{target}: " if len(statuses) > 1 else "")
            if writer:
                writer.write(frame)
            if show:
                cv2.imshow(_WINDOW, frame)
                if cv2.waitKey(1) in (27, ord("q")):
                    break
    if lost or flawed:
        raise click.exceptions.Exit(1)


def _report_damage(footage: Footage, lost: list[int], flawed: list[int]) -> None:
    for numbers, fate in ((lost, "are lost, and have no rows"), (flawed, "were tracked, but have flaws")):
        if numbers:
            runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
            spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
            click.echo(f"{footage} is damaged. These frames {fate}: {spans}.", err=True)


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

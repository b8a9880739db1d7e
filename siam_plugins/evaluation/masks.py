"""Boxes from masks: VOT's run-length rows, and DAVIS's images."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

from ..boxes import Array
from ..errors import InputError

_MOST_PIXELS = 100_000_000
_VOID = 255  # in DAVIS's palette, a pixel that belongs to no object


def run_length_box(row: str, where: str) -> Array:
    """VOT writes m, the box of a patch, and the lengths of the patch's runs of 0 and 1, row by row."""
    x, y, width, height, *runs = map(int, row[1:].split(","))
    if min(width, height) < 0 or not sum(runs) <= width * height <= _MOST_PIXELS:
        raise InputError(f"{where}: {sum(runs)} pixels do not make a mask of {width}x{height}.")
    pixels = np.zeros(width * height, bool)
    pixels[: sum(runs)] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return np.add(_box(pixels.reshape(height, width)), (x, y, 0, 0))


def objects_in(file: Path) -> list[str]:
    return [str(value) for value in np.unique(_objects(file)) if value]


def object_boxes(files: Sequence[Path], identity: str) -> Array:
    """(files, 4), with NaN where the object has no pixel."""
    return np.array([_box(_objects(file) == int(identity)) for file in files], dtype=float)


def _box(mask: Array) -> list[float]:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return [np.nan] * 4
    return [columns[0], rows[0], columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1]


def _objects(file: Path) -> Array:
    """The number of each pixel's object, or 0. OpenCV would give a palette's colours, not its indices."""
    try:
        picture = av.CodecContext.create("png", "r").decode(av.Packet(file.read_bytes()))[0]
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"{file} is not a readable PNG mask.") from error
    if picture.format.name == "pal8":
        indices = picture.to_ndarray()[0]
        return np.where(indices == _VOID, 0, indices)
    grey = picture.to_ndarray(format="gray")
    return (grey > 127).astype(np.uint8) if grey.max() == 255 else grey  # DAVIS 2016 is white on black

"""What a label file says about one target in each frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..files import existing_file, read_text
from .columns import POLYGON, Columns, polygon_box, read_columns

_CLEAR_SHARE = 0.5  # of the target, where a file says how much of it can be seen
_SMALL_FILE = 1_000_000  # bytes
_MOST_FRAMES = 10_000_000


@dataclass(frozen=True)
class Labels:
    """One row for each frame.

    Attributes:
        written: (frames, 4) x, y, width, height as the file has them, or NaN.
        labelled: false where the file says nothing, or says to ignore the frame. No score counts these.
        hidden: a flag says that the target cannot be seen, whatever its box.
        faint: too little of the target can be seen to start a tracker on it.
    """

    written: Array
    labelled: Array
    hidden: Array
    faint: Array

    @classmethod
    def of(cls, boxes: Array) -> "Labels":
        """Labels that have a box, or NaN, in every frame."""
        nowhere = np.zeros(len(boxes), bool)
        return cls(boxes, ~nowhere, nowhere, nowhere)

    def __len__(self) -> int:
        return len(self.written)

    def __getitem__(self, frames: Array | slice) -> "Labels":
        return Labels(self.written[frames], self.labelled[frames], self.hidden[frames], self.faint[frames])

    @property
    def visible(self) -> Array:
        return np.asarray(self.labelled & ~self.hidden & is_visible(self.written))

    @property
    def absent(self) -> Array:
        return np.asarray(self.labelled & ~self.visible)

    @property
    def clear(self) -> Array:
        """Where a tracker may start."""
        return np.asarray(self.visible & ~self.faint)

    @property
    def boxes(self) -> Array:
        """(frames, 4), with NaN wherever the target is not visible."""
        return np.where(self.visible[:, None], self.written, np.nan)

    def hiding(self, flags: Array) -> "Labels":
        return replace(self, hidden=self.hidden | flags)

    def spread(self, numbers: Array, frames: int) -> "Labels":
        """These rows as the labels of the frames `numbers`, among `frames` that are otherwise unlabelled."""
        rows = np.full(frames, -1)
        rows[numbers] = np.arange(len(self))
        chosen, named = self[rows], rows >= 0
        written = np.where(named[:, None], chosen.written, np.nan)
        return Labels(written, chosen.labelled & named, chosen.hidden & named, chosen.faint & named)


def is_visible(boxes: Array) -> Array:
    return np.asarray(np.isfinite(boxes).all(axis=-1) & (boxes[..., 2:] > 0).all(axis=-1))


def read_labels(
    path: Path, frames: int | None = None, identity: str | None = None, names: Sequence[str] = ()
) -> Labels:
    """One target's labels. Polygons and masks become boxes.

    Args:
        frames: the length of the footage, which a file with frame numbers is spread over.
        identity: which target, in a file that has several.
        names: the columns, for a benchmark whose files have no header.
    """
    columns = _columns(path, tuple(names))
    if "frame" not in columns:
        return _rows(columns, path)
    scene = _frame_indices(columns, frames, path)
    chosen = np.flatnonzero(columns["id"] == identity) if identity is not None else slice(None)
    numbers, frames = scene[chosen], frames or int(scene.max()) + 1
    if (counts := np.bincount(numbers)).max() > 1:
        twice = columns["frame"][chosen][numbers == counts.argmax()][0]
        raise InputError(f"{path} has several rows for frame {twice:.0f}. Tell targets apart by a column id.")
    labels = _rows({role: column[chosen] for role, column in columns.items()}, path).spread(numbers, frames)
    if "id" in columns:  # where a scene is labelled but the target has no row, it has left the scene
        gone = np.bincount(scene, minlength=frames) > 0
        gone[numbers] = gone[numbers.max() :] = False
        labels.labelled[gone] = True
    labels.labelled[: labels.visible.argmax()] = False  # a run starts once the target has appeared
    return labels


def read_boxes(path: Path) -> Array:
    """(frames, 4) x, y, width, height, with NaN where the target is not visible."""
    return read_labels(path).boxes


def identities(path: Path) -> list[str]:
    """The targets of a file with frame numbers and ids, less those that are never clear. Otherwise none."""
    with open(path, "rb") as file:  # most files need not be parsed yet
        if re.fullmatch(rb"(?:(?:[-\d.]+[,\s]+){4}){1,2}", file.readline(1000) + b" "):
            return []
    columns = _columns(path, ())
    if not {"id", "frame"} <= columns.keys():
        return []
    ids, counts = np.unique(columns["id"][_rows(columns, path).clear], return_counts=True)
    return sorted(ids[counts >= 2].tolist(), key=lambda name: (len(name), name))


def read_numbers(path: Path) -> Array:
    """The per-frame or per-attribute numbers of a side file, in a row or in a column."""
    try:
        return np.array(re.findall(r"[^,;\s]+", read_text(path, "label")), dtype=float)
    except ValueError as error:
        raise InputError(f"{path} should hold only numbers: {error}") from error


def _columns(path: Path, names: tuple[str, ...]) -> Columns:
    status = existing_file(path, "label").stat()
    with open(path, "rb") as file:  # a small file can be written twice within one tick of the clock
        return _parsed(path, names, (status.st_size, status.st_mtime_ns, hash(file.read(_SMALL_FILE))))


@lru_cache(maxsize=4)
def _parsed(path: Path, names: tuple[str, ...], version: object) -> Columns:
    """A scene's file is asked for by each of its targets, and may have half a million rows."""
    return read_columns(path, names)


def _frame_indices(columns: Columns, frames: int | None, path: Path) -> Array:
    numbers = columns["frame"]
    if not ((numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < _MOST_FRAMES)).all():
        raise InputError(f"{path}: every frame number must be a whole number from 0 to {_MOST_FRAMES}.")
    first, last = int(numbers.min()), int(numbers.max())
    if first > 1 and last - first + 1 != frames:
        # MOTChallenge counts from 1, and so does a file whose last number no frame has when counted from 0.
        if "counts" not in columns and last != frames:
            raise InputError(
                f"{path} starts at frame {first}, so it may count frames from 0 or from 1. "
                "Add a row for the first frame, with NaN if the target is not in it."
            )
        first = 1
    if frames and last - first >= frames:
        raise InputError(f"{path} has {last - first + 1} labels, but there are {frames} frames.")
    return np.asarray(numbers - first, int)


def _rows(columns: Columns, path: Path) -> Labels:
    boxes = _boxes(columns)
    seen = boxes[is_visible(boxes)]
    if len(seen) and (seen <= 1).all() and (seen[:, 2:] < 1).any():
        raise InputError(f"{path} holds fractions of the image's size. Give boxes in pixels.")
    ones = np.ones(len(boxes))
    share = columns.get("visible", ones)
    labelled = columns.get("counts", ones) != 0 if "id" in columns else ones > 0
    return Labels(boxes, labelled, (share == 0) | (columns.get("absent", 0) > 0), share < _CLEAR_SHARE)


def _boxes(columns: Columns) -> Array:
    if "x3" in columns:
        corners = np.stack([columns[name] for name in POLYGON], axis=1).reshape(-1, 4, 2)
        return np.array([polygon_box(each) for each in corners])
    if "right" in columns:
        columns = columns | {"w": columns["right"] - columns["x"], "h": columns["bottom"] - columns["y"]}
    if "cx" in columns:
        columns = columns | {"x": columns["cx"] - columns["w"] / 2, "y": columns["cy"] - columns["h"] / 2}
    return np.stack([columns[role] for role in "xywh"], axis=1)

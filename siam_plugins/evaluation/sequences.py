"""One labelled target in one piece of footage, and the stretches of it that a tracker runs over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..files import read_text
from ..options import check_number
from ..video import Images, Video, files_in
from .labels import Labels, read_labels, read_numbers

# The two benchmarks that store attributes as a row of flags, told apart by its length.
_FLAG_NAMES = {
    12: ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB"),
    14: ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC"),
}


@dataclass(frozen=True)
class Segment:
    """The frames of one run, in the order in which they are tracked. The target is clear in the first.

    Attributes:
        numbers: the index of each frame in the footage. They count down if the run goes backwards.
        labels: a row for each of these frames.
    """

    footage: Images | Video
    numbers: range
    labels: Labels

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def boxes(self) -> Array:
        """(frames, 4), with NaN where the target is absent or not labelled."""
        return self.labels.boxes

    def frames(self) -> Iterator[Array]:
        """One BGR frame for each box."""
        for at in range(0, len(self), 100 if self.numbers.step < 0 else len(self)):
            if self.numbers.step > 0:
                yield from islice(self.footage.frames(), self.numbers.start, self.numbers.stop)
            else:
                part = self.numbers[at : at + 100]
                yield from reversed(list(islice(self.footage.frames(), part[-1], part[0] + 1)))


@dataclass(frozen=True)
class Sequence:
    """One target in one piece of footage. Files are read on use, so a bad one fails only its sequence.

    Attributes:
        max_frames: the greatest length of a run.
        identity: which target this is, in a label file that has several.
    """

    name: str
    footage: Images | Video | None
    label_file: Path | None
    flags_file: Path | None = None
    max_frames: int | None = None
    identity: str | None = None

    @property
    def video(self) -> str:
        """Equal for sequences that share footage, which belong on one side of any split."""
        if self.footage is None:
            return self.name
        return str(
            self.footage.files[0].parent if isinstance(self.footage, Images) else self.footage.files[0]
        )

    @property
    def is_got10k(self) -> bool:
        return self.name.startswith("GOT-10k_") or (self.folder / "cover.label").exists()

    @property
    def folder(self) -> Path:
        return (self.label_file or self.footage.files[0]).parent  # type: ignore[union-attr]

    def read(self) -> tuple[Images | Video, Array]:
        """The whole footage, and a box for each of its frames: NaN where the target is not visible."""
        footage, labels = self._read()
        return footage, labels.boxes

    def segments(self, anchors: int | None = None) -> list[Segment]:
        """The first runs from the target's first clear frame to its last frame.

        Args:
            anchors: also start every so many frames, or on the next clear frame after that, and run
                towards the further end.
        """
        footage, labels = self._read()
        clear = np.flatnonzero(labels.clear)
        first, last = int(clear[0]), int(clear[-1]) if self.identity is not None else len(labels) - 1
        starts = [first]
        if anchors is not None:
            check_number("anchors", anchors, 1, whole=True)
            following = np.searchsorted(clear, np.arange(first, clear[-1] + 1, anchors))
            starts = np.unique(clear[following]).tolist()
        runs = (
            range(start, last + 1) if last - start >= start - first else range(start, first - 1, -1)
            for start in starts
        )
        limited = (run[: self.max_frames] for run in runs)
        return [Segment(footage, run, labels[np.asarray(run)]) for run in limited]

    def _read(self) -> tuple[Images | Video, Labels]:
        if self.label_file is None:
            raise InputError("It has frames but no label file. Name that groundtruth.txt.")
        if self.footage is None:
            raise InputError(f"No frames or video were found for {self.label_file}.")
        frames = self.footage.count
        labels = read_labels(self.label_file, frames, self.identity)
        if len(labels) == 1 and (self.is_got10k or (self.folder.parent / "list.txt").exists()):
            labels = labels.spread(np.zeros(1, int), frames)  # a test split withholds the others
        _check_count(self.label_file, len(labels), frames)
        if (file := self.folder / "cover.label").exists():
            covers = read_numbers(file)
            _check_count(file, len(covers), frames)
            labels = labels.hiding((covers == 0) & (np.arange(frames) > 0))
        # A result file has no frame numbers, so its rows must start where the label file's do.
        if not (labels.clear[0] or (labels.clear.any() and self.identity is not None)):
            raise InputError(f"The first row of {self.label_file} has no box to start from.")
        return self.footage, labels

    def attributes(self) -> list[str]:
        found: list[str] = []
        if self.flags_file and self.flags_file.exists():
            flags = read_numbers(self.flags_file)
            names = _FLAG_NAMES.get(len(flags), [f"attribute {index + 1}" for index in range(len(flags))])
            found += [name for name, flag in zip(names, flags, strict=True) if flag]
        for file in filter(Path.exists, map(self.folder.joinpath, ("attrs.txt", "attributes.txt"))):
            found += re.findall(r"[^,;\s]+", read_text(file, "attribute"))
        per_frame = files_in(self.folder, frozenset({".tag", ".label"}))
        per_frame += filter(Path.exists, map(self.folder.joinpath, ("full_occlusion.txt", "out_of_view.txt")))
        return found + [file.stem for file in per_frame if file.stem != "cover" and read_numbers(file).any()]


def _check_count(file: Path, labels: int, frames: int) -> None:
    if labels != frames:
        hint = (
            " Blank rows are skipped: write NaN,NaN,NaN,NaN for an absent target." if labels < frames else ""
        )
        raise InputError(f"{file} has {labels} labels, but there are {frames} frames.{hint}")

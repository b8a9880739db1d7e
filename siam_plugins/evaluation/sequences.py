"""One labelled target in one piece of footage, and the stretches of it that a tracker runs over."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..files import read_text
from ..tracking.option import check_number
from ..video import Images, Video, files_in
from .labels import Labels, read_labels, read_numbers
from .masks import object_boxes

# Benchmarks that store attributes as a row of flags, in the order that their toolkits give.
_FLAG_NAMES = {
    "uav123": "SV ARC LR FM FOC POC OV BC IV VC CM SOB",
    "lasot": "IV POC DEF MB CM ROT BC VC SV FOC FM OV LR ARC",
    "visdrone": "ARC BC CM FM FOC IV LR OV POC SOB SV VC",
    "uavdt": "BC CM OM SO IV OB SV LTT LO",
}
_NFS_COLUMNS = ("track number", "xmin", "ymin", "xmax", "ymax", "", "", "", "", "class")


@dataclass(frozen=True)
class Segment:
    """The frames of one run, in the order in which they are tracked. The target is clear in the first.

    Attributes:
        numbers: the index of each frame in the footage. They count down if the run goes backwards.
        labels: a row for each of these frames.
        withheld: the sequence has no label but its first, so it cannot be scored.
    """

    footage: Images | Video
    numbers: range
    labels: Labels
    withheld: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def boxes(self) -> Array:
        """(frames, 4), with NaN where the target is absent or not labelled."""
        return self.labels.boxes

    def frames(self) -> Iterator[Array]:
        """One BGR frame for each box."""
        with closing(self.footage.frames(self.numbers.start, backward=self.numbers.step < 0)) as frames:
            for number in self.numbers:
                if (frame := next(frames, None)) is None:
                    raise InputError(f"{self.footage} ends before frame {number}, counted from 0.")
                yield frame


@dataclass(frozen=True)
class Sequence:
    """One target in one piece of footage. Files are read on use, so a bad one fails only its sequence.

    Attributes:
        max_frames: the greatest length of a run.
        identity: which target this is, in a label file that has several.
        benchmark: whose layout it has, such as "otb" or "lasot". This chooses the rule that scores it.
        absence_files: each has a flag for each frame, which is 1 where the target cannot be seen.
        tags: attributes that a list of sequences gave it.
        problem: why it cannot be read, if that is known already.
    """

    name: str
    footage: Images | Video | None
    label_file: Path | None
    flags_file: Path | None = None
    max_frames: int | None = None
    identity: str | None = None
    benchmark: str | None = None
    absence_files: tuple[Path, ...] = ()
    tags: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def video(self) -> str:
        """Equal for sequences that share footage, which belong on one side of any split."""
        if self.footage is None:
            return self.name
        return str(
            self.footage.files[0].parent if isinstance(self.footage, Images) else self.footage.files[0]
        )

    @property
    def folder(self) -> Path:
        if self.label_file:
            return self.label_file.parent
        return self.footage.files[0].parent if self.footage else Path()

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
        first, last = int(clear[0]), len(labels) - 1
        withheld = labels.labelled.sum() == 1 < len(labels)
        if self.identity is not None and not withheld:
            last = int(clear[-1])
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
        return [Segment(footage, run, labels[np.asarray(run)], bool(withheld)) for run in limited]

    def _read(self) -> tuple[Images | Video, Labels]:
        if self.problem:
            raise InputError(self.problem)
        if self.label_file is None:
            raise InputError("It has frames but no label file. Name that groundtruth.txt.")
        if self.footage is None:
            raise InputError(f"No frames or video were found for {self.label_file}.")
        footage, labels = self._labels(self.label_file, self.footage)
        _check_count(self.label_file, len(labels), footage.count)
        cover = self.folder / "cover.label"  # GOT-10k's: how much of the target shows, from 0 to 8
        for file in (*self.absence_files, *filter(Path.exists, [cover])):
            flags = read_numbers(file)
            _check_count(file, len(flags), len(labels))
            hidden = flags == 0 if file == cover else flags != 0
            hidden[0] = False  # every toolkit starts there
            labels = labels.hiding(hidden)
        if labels.absent[0] or not labels.clear.any():
            raise InputError(f"The first row of {self.label_file} has no box to start from.")
        return footage, labels

    def _labels(self, file: Path, footage: Images | Video) -> tuple[Images | Video, Labels]:
        frames = footage.count
        if self.benchmark == "davis":
            masks = [file / f"{image.stem}.png" for image in footage.files]
            numbers = np.flatnonzero([mask.exists() for mask in masks])
            if not len(numbers):
                raise InputError(f"No mask in {file} has the name of a frame.")
            boxes = object_boxes([masks[number] for number in numbers], self.identity or "1")
            return footage, Labels.of(boxes).spread(numbers, frames)
        if self.benchmark == "nfs":
            labels = read_labels(file, names=_NFS_COLUMNS)
            # Some 30 fps folders have the labels of 240 fps, and some have one label or frame too many.
            labels = labels[::8] if abs(len(labels) / frames - 8) < 1 else labels
            if abs(len(labels) - frames) == 1 and isinstance(footage, Images):
                return Images(footage.files[: len(labels)]), labels[:frames]
            return footage, labels
        labels = read_labels(file, frames, self.identity)
        is_split = self.benchmark in ("got10k", "trackingnet") or file.parent.name == "initialization"
        if len(labels) == 1 and (is_split or self.folder.name in listed_in(self.folder.parent)):
            return footage, labels.spread(np.zeros(1, int), frames)  # a test split withholds the others
        return footage, labels

    def attributes(self) -> list[str]:
        found = list(self.tags)
        if self.flags_file and self.flags_file.exists():
            flags = read_numbers(self.flags_file)
            # Copies of a benchmark's flags in another layout are known by their number.
            rows = (_FLAG_NAMES.get(self.benchmark or "", ""), *_FLAG_NAMES.values())
            numbered = [f"attribute {index + 1}" for index in range(len(flags))]
            names = next((row.split() for row in rows if len(row.split()) == len(flags)), numbered)
            found += [name for name, flag in zip(names, flags, strict=True) if flag]
        if self.benchmark in ("trackingnet", "davis"):  # their labels share one large folder
            return found
        for file in filter(Path.exists, map(self.folder.joinpath, ("attrs.txt", "attributes.txt"))):
            found += re.findall(r"[^,;\s]+", read_text(file, "attribute"))
        per_frame = files_in(self.folder, frozenset({".tag", ".label"}))
        per_frame += filter(Path.exists, map(self.folder.joinpath, ("full_occlusion.txt", "out_of_view.txt")))
        return found + [file.stem for file in per_frame if file.stem != "cover" and read_numbers(file).any()]


def listed_in(split: Path) -> list[str]:
    """The sequences that a split of GOT-10k or VOT should have."""
    file = split / "list.txt"
    lines = read_text(file, "sequence list").splitlines() if file.is_file() else []
    return [name for line in lines if (name := line.strip())]


def _check_count(file: Path, labels: int, frames: int) -> None:
    if labels != frames:
        hint = (
            " Blank rows are skipped: write NaN,NaN,NaN,NaN for an absent target." if labels < frames else ""
        )
        raise InputError(f"{file} has {labels} labels, but there are {frames} frames.{hint}")

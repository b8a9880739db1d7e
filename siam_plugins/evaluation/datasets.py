"""Finding the sequences of a dataset, whichever benchmark's layout it has."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..boxes import Array
from ..errors import InputError, unknown
from ..files import PathLike, read_text
from ..options import check_number
from ..video import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Images, Video, files_in, footage_in, natural_order
from . import otb
from .labels import is_visible, read_boxes, read_numbers

_LABEL_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
_LABEL_NAME = re.compile(r"(?:ground_?truth|gt|labels?|boxes|annotations?)(?:_rect)?(\.\d+)?", re.IGNORECASE)
_SIDE_FILES = frozenset({"attributes", "attrs", "full_occlusion", "list", "nlp", "out_of_view", "readme"})
# The two benchmarks that store attributes as a row of flags, told apart by its length.
_FLAG_NAMES = {
    12: ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB"),
    14: ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC"),
}
_SEARCH_DEPTH = 3


@dataclass(frozen=True)
class Sequence:
    """One target in one piece of footage. Files are read on use, so a bad one fails only its sequence."""

    name: str
    footage: Images | Video | None
    label_file: Path | None
    flags_file: Path | None = None
    max_frames: int | None = None

    @property
    def is_got10k(self) -> bool:
        return self.name.startswith("GOT-10k_") or (self.folder / "cover.label").exists()

    @property
    def folder(self) -> Path:
        return (self.label_file or self.footage.files[0]).parent  # type: ignore[union-attr]

    def withholds(self, boxes: Array) -> bool:
        """Whether `boxes` is the one row that GOT-10k's test split gives."""
        return len(boxes) == 1 and (self.is_got10k or (self.folder.parent / "list.txt").exists())

    def read(self) -> tuple[Images | Video, Array]:
        """The footage and its (frames, 4) labels, or only the first where the others are withheld."""
        if self.label_file is None:
            raise InputError("It has frames but no label file. Name that groundtruth.txt.")
        if self.footage is None:
            raise InputError(f"No frames or video were found for {self.label_file}.")
        boxes = read_boxes(self.label_file)
        if not is_visible(boxes[0]):
            raise InputError(f"The first row of {self.label_file} has no box to start from.")
        if isinstance(self.footage, Images):  # a video's header may miscount, so it is checked as it plays
            self.check_length(boxes, self.footage.count)
        return self.footage, boxes[: self.max_frames]

    def check_length(self, boxes: Array, frames: int) -> None:
        if len(boxes) != frames and not self.withholds(boxes):
            raise InputError(f"{self.label_file} has {len(boxes)} labels, but there are {frames} frames.")

    def covers(self, frames: int) -> Array:
        """Per frame, whether GOT-10k's cover label shows any of the target."""
        file = self.folder / "cover.label"
        covers = read_numbers(file)[: self.max_frames] if file.exists() else np.ones(frames)
        if len(covers) != frames:
            raise InputError(f"{file} has {len(covers)} labels, but there are {frames} frames.")
        return covers > 0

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


def read_dataset(root: PathLike, subset: str | None = None, max_frames: int | None = None) -> list[Sequence]:
    """Every sequence under `root`, in natural order.

    Args:
        subset: "otb2013", "otb50" or "otb2015"; a subfolder or UAV edition, such as "val" or "UAV20L";
            or a file of sequence names, such as LaSOT's testing_set.txt.
        max_frames: use only the start of each sequence, for a quicker answer.
    """
    if max_frames is not None:
        check_number("max_frames", max_frames, 2, whole=True)
    return [replace(sequence, max_frames=max_frames) for sequence in _find_sequences(root, subset)]


def _find_sequences(root: PathLike, subset: str | None) -> list[Sequence]:
    folder = Path(root).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The dataset folder {root} does not exist.")
    if (folder / "anno").is_dir() and (folder / "data_seq").is_dir():
        return list(_uav_sequences(folder, subset))
    if subset is None and (folder / "val" / "list.txt").exists():
        subset = "val"
    if subset and (folder / subset).is_dir():
        folder, subset = folder / subset, None
    sequences = _with_unique_names(list(_sequences_under(folder, folder, _SEARCH_DEPTH)), folder)
    if not any(sequence.label_file for sequence in sequences):
        raise InputError(
            f"{folder} holds no sequence: a folder with frames or a video, and a groundtruth.txt."
        )
    return _only(sequences, subset, folder) if subset else sequences


def _sequences_under(folder: Path, root: Path, depth: int) -> Iterator[Sequence]:
    texts = [file for file in files_in(folder, _LABEL_SUFFIXES) if file.stem.lower() not in _SIDE_FILES]
    videos = files_in(folder, VIDEO_SUFFIXES)
    named = {file: match[1] or "" for file in texts if (match := _LABEL_NAME.fullmatch(file.stem))}
    if len(videos) > 1 and not named:  # a flat folder of clip.mp4 beside clip.txt
        by_stem = {file.stem.lower(): file for file in texts}
        yield from (Sequence(video.stem, Video(video), by_stem.get(video.stem.lower())) for video in videos)
        return
    footage = footage_in(folder)
    if not named and footage and len(texts) == 1:
        named = {texts[0]: ""}
    if len(named) > 1:  # OTB's Human4 ships an empty file for its first target
        named = {file: target for file, target in named.items() if file.read_bytes().strip()}
    for file, target in named.items():
        name = folder.name + (target if len(named) > 1 else "")
        yield Sequence(name, _labelled_part(footage, folder.name, file), file, root / "att" / f"{name}.txt")
    if named:
        return
    children = sorted((child for child in folder.iterdir() if child.is_dir()), key=natural_order)
    children = [child for child in children if depth and not child.name.startswith((".", "__"))]
    inner = [sequence for child in children for sequence in _sequences_under(child, root, depth - 1)]
    if footage and not any(sequence.label_file for sequence in inner):
        inner = [Sequence(folder.name, footage, None)]
    yield from inner


def _labelled_part(footage: Images | Video | None, name: str, labels: Path) -> Images | Video | None:
    part = otb.LABELLED_FRAMES.get(name.lower())
    if part and isinstance(footage, Images) and footage.count >= part.stop and "_rect" in labels.stem:
        return Images(footage.files[part])
    return footage


def _with_unique_names(sequences: list[Sequence], root: Path) -> list[Sequence]:
    counts = Counter(sequence.name for sequence in sequences)
    return [
        replace(sequence, name="_".join(sequence.label_file.relative_to(root).with_suffix("").parts))
        if counts[sequence.name] > 1 and sequence.label_file
        else sequence
        for sequence in sequences
    ]


def _only(sequences: list[Sequence], subset: str, root: Path) -> list[Sequence]:
    edition = subset.lower().replace("-", "")
    if edition in ("otb2015", "otb100"):
        return sequences
    if edition in otb.EDITIONS:
        wanted = set(otb.EDITIONS[edition])
    elif file := next(filter(Path.is_file, (Path(subset), root / subset)), None):
        wanted = {line.strip().lower() for line in read_text(file, "subset").splitlines() if line.strip()}
    else:
        raise unknown("subset", subset, [*otb.EDITIONS, "otb2015", "a subfolder", "a file of names"])
    keys = [{each.name.lower(), re.sub(r"[.-]\d$", "", each.name.lower())} & wanted for each in sequences]
    if missing := sorted(wanted.difference(*keys)):
        raise InputError(f"{root} lacks {len(missing)} sequences of {subset}: {', '.join(missing[:8])}.")
    return [sequence for sequence, key in zip(sequences, keys, strict=True) if key]


def _uav_sequences(root: Path, edition: str | None) -> Iterator[Sequence]:
    editions = sorted(child.name for child in (root / "anno").iterdir() if child.is_dir())
    edition = edition or next(iter(editions), "UAV123")
    if edition not in editions:
        raise unknown("subset", edition, editions)
    frames = root / "data_seq" / ("UAV123" if edition == "UAV20L" else edition)
    # Long videos are cut into several sequences, at frames that only this MATLAB file gives.
    table = read_text(root / "configSeqs.m", "sequence table") if (root / "configSeqs.m").exists() else ""
    cuts = re.findall(r"'name',\s*'([^']+)'.*?'startFrame',\s*(\d+),\s*'endFrame',\s*(\d+)", table)
    for labels in files_in(root / "anno" / edition, _LABEL_SUFFIXES):
        name = labels.stem
        folder = frames / (name if (frames / name).is_dir() else re.sub(r"_\d+$", "", name))
        files = files_in(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
        length = len(labels.read_bytes().strip().splitlines())
        for first, last in ((int(first), int(last)) for cut, first, last in cuts if cut == name):
            if last - first + 1 == length and len(files) != length:
                files = files[first - 1 : last]
        yield Sequence(name, Images(files) if files else None, labels, labels.parent / "att" / labels.name)

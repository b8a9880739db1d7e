"""Labelled tracks from any dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..evaluation.datasets import read_dataset
from ..evaluation.labels import is_visible
from ..video import Images, Video


@dataclass(frozen=True)
class Track:
    """`boxes` is (frames, 4), with NaN where the target cannot be seen."""

    name: str
    footage: Images | Video
    boxes: Array


def read_tracks(root: Path, subset: str | None) -> list[Track]:
    """Every track with at least two visible frames."""
    if (root / "Annotations" / "VID").is_dir():
        tracks = list(_vid_tracks(root, subset or "train"))
    else:
        tracks = []
        for sequence in read_dataset(root, subset or ("train" if (root / "train").is_dir() else None)):
            if not (sequence.footage or sequence.label_file):
                continue  # GOT-10k comes in parts, and each lists the sequences of all
            try:
                tracks.append(Track(sequence.name, *sequence.read()))
            except InputError as error:
                raise InputError(f"{sequence.name}: {error}") from error
    tracks = [track for track in tracks if is_visible(track.boxes).sum() >= 2]
    if not tracks:
        raise InputError(f"{root} has no target that is labelled in two frames.")
    return tracks


def _vid_tracks(root: Path, split: str) -> Iterator[Track]:
    annotations = root / "Annotations" / "VID"
    for folder in sorted({file.parent for file in (annotations / split).rglob("*.xml")}):
        files = sorted(folder.glob("*.xml"))
        images = Images(
            [(root / "Data" / "VID" / file.relative_to(annotations)).with_suffix(".JPEG") for file in files]
        )
        boxes: dict[int, Array] = {}
        for number, file in enumerate(files):
            try:
                for each in ElementTree.parse(file).iter("object"):
                    left, top, right, bottom = (
                        float(each.findtext(f"bndbox/{edge}", ""))
                        for edge in ("xmin", "ymin", "xmax", "ymax")
                    )
                    rows = boxes.setdefault(
                        int(each.findtext("trackid", "")), np.full((len(files), 4), np.nan)
                    )
                    rows[number] = left, top, right - left + 1, bottom - top + 1
            except (ElementTree.ParseError, ValueError) as error:
                raise InputError(f"{file} is not an ILSVRC-VID annotation: {error}") from error
        yield from (Track(f"{folder.name}.{target}", images, rows) for target, rows in boxes.items())

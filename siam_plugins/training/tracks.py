"""Labelled tracks from any dataset, cropped once and kept on disk, since videos cannot be read at random."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from ..boxes import Array, context_side, to_pose
from ..errors import InputError
from ..evaluation.datasets import read_dataset
from ..evaluation.labels import is_visible
from ..files import replacing
from ..images import crop
from ..video import Images, Video, read_image

CROP_SIDE = 287  # a search region, and room to shift and stretch it
_TEMPLATE_SIDE = 127
_MOST_FRAMES = 100


@dataclass(frozen=True)
class Track:
    """`boxes` is (frames, 4), with NaN where the target cannot be seen."""

    name: str
    footage: Images | Video
    boxes: Array

    def cached(self, folder: Path) -> Path:
        """A file of the track's crops as JPEG, "0", "1" and so on, and of their frame numbers."""
        path = folder / f"{self.name}-{zlib.crc32(self.boxes.tobytes()):08x}.npz"
        if not path.exists():
            visible = np.flatnonzero(is_visible(self.boxes))
            numbers = visible[np.unique(np.linspace(0, len(visible) - 1, _MOST_FRAMES).astype(int))]
            crops = [_encoded(frame, self.boxes[number]) for number, frame in self._frames(numbers)]
            if len(crops) < len(numbers):
                raise InputError(
                    f"{self.name} has {len(self.boxes)} labels, but {self.footage.count} frames."
                )
            with replacing(path) as scratch:
                np.savez(scratch, numbers=numbers, **{str(index): each for index, each in enumerate(crops)})  # type: ignore[arg-type]
        return path

    def _frames(self, numbers: Array) -> Iterator[tuple[int, Array]]:
        if isinstance(self.footage, Images):
            return ((number, read_image(self.footage.files[number])) for number in numbers)
        return ((number, frame) for number, frame in enumerate(self.footage.frames()) if number in numbers)


def read_tracks(root: Path, subset: str | None) -> list[Track]:
    """Every track with at least two visible frames."""
    if (root / "Annotations" / "VID").is_dir():
        tracks = list(_vid_tracks(root, subset or "train"))
    else:
        tracks = []
        for sequence in read_dataset(root, subset or ("train" if (root / "train").is_dir() else None)):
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


def _encoded(frame: Array, box: Array) -> Array:
    pose = to_pose(box)
    side = context_side(pose[2:]) * CROP_SIDE / _TEMPLATE_SIDE
    return cv2.imencode(
        ".jpg", crop(frame, pose[:2], (side, side), (CROP_SIDE, CROP_SIDE), cv2.mean(frame)[:3])
    )[1]

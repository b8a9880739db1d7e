"""Each track is cropped once and kept on disk, since videos are slow to read at random."""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ..boxes import Array, context_side, to_pose
from ..errors import InputError
from ..evaluation.labels import is_visible
from ..files import Kind, check_format, check_output, replacing
from ..images import crop
from ..video import Video
from .tracks import Track

FORMAT = 2  # the first had only the crops and their `numbers`
CROP_SIDE = 287  # a search region, and room to shift and stretch it
_TEMPLATE_SIDE = 127
_MOST_FRAMES = 100
_SAME_PICTURE = 2.0  # mean difference in grey levels, which allows for another decoder's rounding
_CROPS = Kind(
    "file of crops",
    (".npz",),
    lambda path: zipfile.is_zipfile(path) and zipfile.Path(path, "numbers.npy").exists(),
)


def track_name(file: Path) -> str:
    return file.stem.rpartition("-")[0]


class CropCache:
    """A file for each track holds its crops as JPEG, "0", "1" and so on, with their `numbers` and `boxes`.

    Args:
        in_use: a network has been trained on these crops, so a change of footage or labels is refused.
    """

    def __init__(self, folder: Path, in_use: bool = False) -> None:
        self._folder, self._in_use = folder, in_use
        self._stored = set(folder.glob("*-????????.npz"))
        self._by_name = {track_name(file): file for file in sorted(self._stored)}

    def file_of(self, track: Track) -> Path:
        """A track keeps the file that it has, because the record of progress names it."""
        path = self._folder / f"{track.name}-{zlib.crc32(track.boxes.tobytes()):08x}.npz"
        return path if path in self._stored else self._by_name.get(track.name, path)

    def update(self, track: Track) -> Path:
        """Crop the track, unless its footage and labels are as they were the last time."""
        path, source = self.file_of(track), _source(track)
        check_output(path, _CROPS)
        if stored := path.exists() and path.stat().st_size:
            with np.load(path) as old:
                check_format(int(old.get("format", 1)), FORMAT, path)
                if old.get("source") == source:
                    return path
        visible = np.flatnonzero(is_visible(track.boxes))
        numbers = visible[np.unique(np.linspace(0, len(visible) - 1, _MOST_FRAMES).astype(int))]
        boxes = track.boxes[numbers]
        crops = list(map(_encoded, _frames(track, numbers.tolist()), boxes))
        if stored and self._in_use and not _holds(path, numbers, boxes, crops):
            raise InputError(
                f"{self._folder.parent} holds training with other data: the frames or labels of {track.name} "
                "have changed. Choose another folder."
            )
        with replacing(path) as scratch:
            by_index = {str(index): each for index, each in enumerate(crops)}
            np.savez(scratch, format=FORMAT, source=source, numbers=numbers, boxes=boxes, **by_index)  # type: ignore[arg-type]
        return path


def _source(track: Track) -> int:
    """A number that changes when the labels change, or when a file of the footage is touched."""
    stamps = [(file.name, (found := file.stat()).st_size, found.st_mtime_ns) for file in track.footage.files]
    return zlib.crc32(repr(stamps).encode() + track.boxes.tobytes())


def _frames(track: Track, numbers: list[int]) -> Iterator[Array]:
    if not isinstance(track.footage, Video):
        return (next(track.footage.frames(number)) for number in numbers)
    span = islice(enumerate(track.footage.frames(numbers[0]), numbers[0]), numbers[-1] - numbers[0] + 1)
    return (frame for number, frame in span if number in numbers)


def _holds(path: Path, numbers: Array, boxes: Array, crops: list[Array]) -> bool:
    with np.load(path) as old:
        same = np.array_equal(old["numbers"], numbers) and np.array_equal(old.get("boxes", boxes), boxes)
        return same and all(
            _difference(old[str(index)], each) < _SAME_PICTURE for index, each in enumerate(crops)
        )


def _difference(*jpegs: Array) -> float:
    first, second = (np.asarray(cv2.imdecode(each, cv2.IMREAD_COLOR), np.int16) for each in jpegs)
    return float(np.abs(first - second).mean())


def _encoded(frame: Array, box: Array) -> Array:
    pose = to_pose(box)
    side = context_side(pose[2:]) * CROP_SIDE / _TEMPLATE_SIDE
    return cv2.imencode(
        ".jpg", crop(frame, pose[:2], (side, side), (CROP_SIDE, CROP_SIDE), cv2.mean(frame)[:3])
    )[1]

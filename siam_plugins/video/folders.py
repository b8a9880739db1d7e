"""Finding the frames that a path names, and putting them in order."""

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from ..errors import InputError
from .reader import Video
from .sources import TIFF_SUFFIXES, Camera, Images, Pages, page_count

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".webp", *TIFF_SUFFIXES})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm"})
_FRAME_FOLDERS = ("img", "imgs", "color", "frames", "images")
_COVERS = ("cover", "folder", "poster", "preview", "thumb", "thumbnail")
_MOST_SCREENSHOTS = 9
_WHOLE, _DECIMAL = re.compile(r"(\d+)"), re.compile(r"(\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class _Ambiguous(Images):
    """It fails when it is used, so that one such folder does not stop a whole dataset."""

    reason: str = ""

    @property
    def count(self) -> int:
        raise InputError(
            f"The frames in {self} are ambiguous: {self.reason}. Move the others to another folder, "
            'or give `track` one video or a pattern such as "frames/*.jpg".'
        )


def natural_order(path: Path) -> list[Any]:
    """A sort key that puts 2.jpg before 10.jpg."""
    return _parts(str(path), _WHOLE)


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    return _with_suffix(folder.iterdir(), suffixes)


def footage_in(folder: Path) -> Images | Video | None:
    """The frames of a sequence folder: images in it or in its usual subfolders, or its one video."""
    videos = files_in(folder, VIDEO_SUFFIXES)
    inner = sorted(each for each in folder.iterdir() if each.name.lower() in _FRAME_FOLDERS and each.is_dir())
    for place in (*inner, folder):
        files = files_in(place, IMAGE_SUFFIXES)
        if len(files) > (_MOST_SCREENSHOTS if videos else 0):
            images = _in_order(files)
            if place == folder and len(videos) == 1 and not _is_as_long(Video(videos[0]), files):
                return _Ambiguous(files, reason=f"{len(files)} images lie beside the video {videos[0].name}")
            return images
    return Video(videos[0]) if len(videos) == 1 else None


def open_source(source: str) -> Images | Video | Camera:
    path = Path(source).expanduser()
    if path.is_dir():
        if footage := footage_in(path):
            return footage
        raise InputError(f"The folder {path} holds neither frames nor exactly one video.")
    if path.is_file():
        return _in_order([path]) if path.suffix.lower() in TIFF_SUFFIXES else Video(path)
    if source.isdecimal():
        return Camera(int(source))
    if files := _with_suffix(map(Path, glob.glob(str(path))), IMAGE_SUFFIXES):
        return _in_order(files)
    raise InputError(f"{source} is not a file, a folder, a pattern that matches images or a camera number.")


def _with_suffix(paths: Iterable[Path], suffixes: frozenset[str]) -> list[Path]:
    files = (file for file in paths if file.suffix.lower() in suffixes and not file.name.startswith("."))
    return sorted(files, key=natural_order)


def _parts(text: str, number: re.Pattern[str]) -> list[Any]:
    kind = int if number is _WHOLE else Decimal
    return [kind(part) if index % 2 else part for index, part in enumerate(number.split(text.lower()))]


def _is_as_long(video: Video, files: Sequence[Path]) -> bool:
    """Whether the images can be the video's own frames."""
    try:
        return video.count == len(files)
    except InputError:
        return False


def _in_order(files: list[Path]) -> Images:
    """`files` come in natural order."""
    files = [file for file in files if file.stem.lower() not in _COVERS] or files
    if len(files) == 1 and page_count(files[0]) > 1:
        return Pages(files)
    names = [str(file.with_suffix("")).lower() for file in files]
    by_name = dict(zip(names, files, strict=True))
    series = {_DECIMAL.sub("#", name): file for name, file in by_name.items()}
    # Where most names follow no pattern at all, their natural order is all that there is.
    rivals = list(series.values()) if 1 < len(series) <= len(files) / 2 else []
    for name, file in zip(names, files, strict=True):
        if by_name[name] != file:
            rivals = [file, by_name[name]]
            break
    if rivals:
        return _Ambiguous(files, reason=f"{rivals[0].name} and {rivals[1].name} are not of one series")
    fractions = [digits for file in files for digits in re.findall(r"\d\.(\d\d+)", file.stem)]
    if not fractions:
        return Images(files)
    # The digits after a point are a fraction (0.04, 0.2) or a count (take1.9, take1.10). Unless all are
    # equally long, when both orders agree, only a fraction starts with 0 and only a count ends with it.
    as_times = [by_name[name] for name in sorted(names, key=lambda name: _parts(name, _DECIMAL))]
    if as_times == files or not any(digits.endswith("0") for digits in fractions):
        return Images(as_times)
    if any(digits.startswith("0") for digits in fractions):
        first, second = next(pair for pair in zip(files, as_times, strict=True) if pair[0] != pair[1])
        return _Ambiguous(files, reason=f"either of {first.name} and {second.name} could come first")
    return Images(files)

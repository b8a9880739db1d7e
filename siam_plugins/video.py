"""Streaming BGR frames from a video, a folder of images or a camera, and writing videos."""

import queue
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .boxes import Array
from .errors import InputError
from .inputs import as_frame

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm"})
_DEFAULT_RATE = 30.0


def natural_order(path: Path) -> list[Any]:
    """A sort key that puts 2.jpg before 10.jpg."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(path).lower()))
    ]


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in suffixes)
    return sorted((file for file in files if not file.name.startswith(".")), key=natural_order)


def read_image(path: Path) -> Array:
    content = np.fromfile(path, np.uint8)  # imread cannot open non-ASCII paths on Windows
    # With its depth kept, a 16-bit image is refused instead of being darkened.
    image = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if content.size else None
    if image is None:
        raise InputError(f"{path} is not a readable image.")
    try:
        return as_frame(image, "bgr")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@dataclass(frozen=True)
class Images:
    files: Sequence[Path]
    rate: float = _DEFAULT_RATE

    @property
    def count(self) -> int:
        return len(self.files)

    def frames(self) -> Generator[Array, None, None]:
        return (read_image(file) for file in self.files)


@dataclass(frozen=True)
class Video:
    """A video file. `count` comes from its header, which for some containers is an estimate."""

    path: Path
    threads: int = 0

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    @property
    def count(self) -> int:
        return max(0, int(self._open().get(cv2.CAP_PROP_FRAME_COUNT)))

    @property
    def rate(self) -> float:
        return self._open().get(cv2.CAP_PROP_FPS) or _DEFAULT_RATE

    def frames(self) -> Generator[Array, None, None]:
        capture = self._open()
        promised, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        count, seconds = 0, 0.0
        for frame in _captured(capture):
            count, seconds = count + 1, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield frame
        # A variable frame rate or a longer sound track also leaves the count short, but not the clock.
        if count == 0 or max(count, seconds * rate) < min(promised - 2, 0.95 * promised):
            raise InputError(f"{self.path} is cut short or damaged: {count} of {promised:.0f} frames decode.")

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(
            str(self.path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, self.threads]
        )
        if not capture.isOpened():
            raise InputError(f"{self.path} is not a video that OpenCV can read, or it is damaged.")
        return capture


@dataclass(frozen=True)
class Camera:
    index: int
    files: Sequence[Path] = ()
    count: int = 0
    rate: float = _DEFAULT_RATE

    def frames(self) -> Generator[Array, None, None]:
        capture = cv2.VideoCapture(self.index)
        if not capture.isOpened():
            raise InputError(f"Camera {self.index} cannot be opened.")
        yield from _captured(capture)
        raise InputError(f"Camera {self.index} stopped sending frames.")


def _captured(capture: cv2.VideoCapture) -> Iterator[Array]:
    try:
        while (frame := capture.read()[1]) is not None:
            yield frame
    finally:
        capture.release()


def footage_in(folder: Path) -> Images | Video | None:
    """The frames of a sequence folder: images in it or in its usual subfolders, or its one video."""
    inner = [
        child
        for child in folder.iterdir()
        if child.name.lower() in ("img", "imgs", "color", "frames", "images")
    ]
    videos = files_in(folder, VIDEO_SUFFIXES)
    for images in (files_in(each, IMAGE_SUFFIXES) for each in (*inner, folder)):
        if len(images) > bool(videos):  # one image beside a video is a thumbnail
            return Images(images)
    return Video(videos[0]) if len(videos) == 1 else None


def open_source(source: str) -> Images | Video | Camera:
    path = Path(source).expanduser()
    if path.is_dir():
        if footage := footage_in(path):
            return footage
        raise InputError(f"The folder {path} holds neither images nor exactly one video.")
    if path.is_file():
        return Video(path)
    if source.isdecimal():
        return Camera(int(source))
    raise InputError(f"{source} is not a file, a folder or a camera number.")


def read_ahead(frames: Iterator[Array], depth: int = 4) -> Generator[Array, None, None]:
    """Decode on another thread, so that decoding overlaps tracking."""
    ready: queue.Queue[Array | Exception | None] = queue.Queue(depth)
    stop = threading.Event()

    def decode() -> None:
        try:
            for frame in frames:
                ready.put(frame)
                if stop.is_set():
                    return
            ready.put(None)
        except Exception as error:
            ready.put(error)

    thread = threading.Thread(target=decode, daemon=True)
    thread.start()
    try:
        while (item := ready.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stop.set()
        while thread.is_alive():
            with suppress(queue.Empty):
                ready.get(timeout=0.01)


class VideoWriter:
    """Writes MPEG-4, taking its size from the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate, self._count = path, rate, 0
        self._writer: cv2.VideoWriter | None = None
        if path.suffix.lower() not in (".avi", ".mkv", ".mov", ".mp4"):
            raise InputError(f"Cannot write {path}: name the video .mp4, .mov, .mkv or .avi.")

    def write(self, frame: Array) -> None:
        if self._writer is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._writer = cv2.VideoWriter(str(self._path.resolve()), codec, self._rate, frame.shape[1::-1])
            if not self._writer.isOpened():
                raise InputError(f"Cannot write the video {self._path}.")
        self._writer.write(frame)
        self._count += 1

    def close(self) -> None:
        if self._writer is None or not self._writer.isOpened():
            return
        self._writer.release()
        # OpenCV reports no write errors, so read the result back.
        if cv2.VideoCapture(str(self._path.resolve())).get(cv2.CAP_PROP_FRAME_COUNT) < self._count:
            raise InputError(f"The video {self._path} was not written completely. Is the disk full?")

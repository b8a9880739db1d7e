"""What every source of frames offers, and the sources that OpenCV reads: images and cameras."""

import itertools
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from ..boxes import Array
from ..errors import InputError
from ..inputs import as_frame

DEFAULT_RATE = 30.0
TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
# With its depth kept, a 16-bit image is refused instead of being darkened.
_COLOUR = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
_PAGES_AT_ONCE = 16
T = TypeVar("T")


class Frame(NamedTuple):
    """`number` counts from 0. A damaged frame has a flawed `image`, or None if it is lost."""

    number: int
    image: Array | None
    damaged: bool = False


class Footage(ABC):
    """Frames that can be read from any of them, in either direction, in bounded memory."""

    @property
    @abstractmethod
    def count(self) -> int:
        """The exact number of frames, with any that are lost to damage."""

    @property
    def estimated_count(self) -> int:
        """For a progress bar: quick to find, and 0 if it is unknown."""
        return self.count

    @abstractmethod
    def numbered(self, start: int = 0, backward: bool = False) -> Generator[Frame, None, None]:
        """Frame `start` and each one after it, or each one before it, across any damage."""

    def frames(self, start: int = 0, backward: bool = False) -> Generator[Array, None, None]:
        """The images of `numbered`. Damage is an error, so no frame can be paired with another's label."""
        with closing(self.numbered(start, backward)) as frames:
            for number, image, damaged in frames:
                if image is None or damaged:
                    raise InputError(f"{self} is damaged at frame {number}, counted from 0.")
                yield image

    def _no_such_frame(self, number: int) -> InputError:
        return InputError(f"{self} has no frame {number}: its {self.count} frames are counted from 0.")


@dataclass(frozen=True)
class Images(Footage):
    files: Sequence[Path]
    rate: float = DEFAULT_RATE

    def __str__(self) -> str:
        return str(self.files[0].parent)

    @property
    def count(self) -> int:
        return len(self.files)

    def numbered(self, start: int = 0, backward: bool = False) -> Generator[Frame, None, None]:
        if not 0 <= start < self.count:
            raise self._no_such_frame(start)
        numbers = range(start, -1, -1) if backward else range(start, self.count)
        yield from map(Frame, numbers, self._read(numbers))

    def _read(self, numbers: range) -> Iterator[Array]:
        return (read_image(self.files[number]) for number in numbers)


class Pages(Images):
    """The pages of one TIFF file."""

    def __str__(self) -> str:
        return str(self.files[0])

    @property
    def count(self) -> int:
        return cv2.imcount(str(self))

    def _read(self, numbers: range) -> Iterator[Array]:
        # Finding a page means passing all those before it, so several are read at once.
        for index in range(0, len(numbers), _PAGES_AT_ONCE):
            batch = numbers[index : index + _PAGES_AT_ONCE]
            pages = cv2.imreadmulti(str(self), min(batch), len(batch), flags=_COLOUR)[1]
            if len(pages) < len(batch):
                raise InputError(f"{self} is damaged at page {min(batch) + len(pages) + 1}.")
            yield from (_checked(page, self.files[0]) for page in pages[:: numbers.step])


@dataclass(frozen=True)
class Camera(Footage):
    index: int
    files: Sequence[Path] = ()
    rate: float = DEFAULT_RATE

    @property
    def count(self) -> int:
        return 0

    def numbered(self, start: int = 0, backward: bool = False) -> Generator[Frame, None, None]:
        if start or backward:
            raise InputError("A camera can only be read forwards, from its first frame.")
        capture = cv2.VideoCapture(self.index)
        if not capture.isOpened():
            raise InputError(f"Camera {self.index} cannot be opened.")
        try:
            for number in itertools.count():
                if (image := capture.read()[1]) is None:
                    raise InputError(f"Camera {self.index} stopped sending frames.")
                yield Frame(number, image)
        finally:
            capture.release()


def page_count(path: Path) -> int:
    return cv2.imcount(str(path)) if path.suffix.lower() in TIFF_SUFFIXES else 1


def read_image(path: Path) -> Array:
    content = np.fromfile(path, np.uint8)  # imread cannot open non-ASCII paths on Windows
    image = cv2.imdecode(content, _COLOUR) if content.size else None
    if image is None:
        raise InputError(f"{path} is not a readable image.")
    # A smaller second page is only a thumbnail.
    if page_count(path) > 1 and any(
        page.shape == image.shape for page in cv2.imreadmulti(str(path), 1, 1, flags=_COLOUR)[1]
    ):
        raise InputError(f"{path} has {page_count(path)} pages, so it is not one frame. Track it by itself.")
    return _checked(image, path)


def _checked(image: Array, path: Path) -> Array:
    try:
        return as_frame(image, "bgr")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_ahead(frames: Iterator[T], depth: int = 4) -> Generator[T, None, None]:
    """Decode on another thread, so that decoding overlaps tracking."""
    ready: queue.Queue[T | Exception | None] = queue.Queue(depth)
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

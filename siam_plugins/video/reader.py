"""A video file as footage: upright 8-bit BGR frames, from any frame and in either direction."""

import bisect
import functools
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np

from ..boxes import Array
from .decoding import Decoded, Decoder, Place
from .sources import Footage, Frame

_BACKWARD_PIXELS = 64_000_000  # held at once while reading backwards: about 100 MB of ordinary video
_ENTRY_SPACING = 24  # frames; seeking costs more than decoding a few
_RANGE_SAMPLES = 32
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass
class _Survey:
    """What reading a file has shown so far. `entries` are frames at which decoding can start."""

    entries: list[tuple[int, Place | None]] = field(default_factory=lambda: [(0, None)])
    count: int | None = None
    levels: tuple[float, float] | None = None


@functools.lru_cache(maxsize=64)
def _survey_of(path: Path, size: int, changed: int) -> _Survey:
    return _Survey()


class _Converter:
    """A filter graph reuses its buffers. `reformat` takes new memory each time, and is a third slower."""

    _job: object = None

    def convert(self, picture: av.VideoFrame, size: tuple[int, int], pixel_format: str) -> Array:
        job = picture.width, picture.height, picture.format.name, size, pixel_format
        if job != self._job:
            self._job, self._graph = job, (graph := av.filter.Graph())
            graph.link_nodes(
                graph.add_buffer(None, picture.width, picture.height, picture.format, time_base=Fraction(1)),
                graph.add("scale", f"{size[0]}:{size[1]}:flags=bicubic:interl=-1"),
                graph.add("format", pixel_format),
                graph.add("buffersink"),
            ).configure()
        self._graph.vpush(picture)
        image = self._graph.vpull().to_ndarray()
        # Callers draw on frames. With nothing to convert, this is the decoder's own, which it may still need.
        return image.copy() if picture.format.name == pixel_format else np.ascontiguousarray(image)


@dataclass(frozen=True)
class Video(Footage):
    """`threads` decode it. 0 means one for each core."""

    path: Path
    threads: int = 0

    def __str__(self) -> str:
        return str(self.path)

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    @property
    def rate(self) -> float:
        with self._open() as decoder:
            return decoder.rate

    @property
    def count(self) -> int:
        survey = self._survey
        if survey.count is None:
            with self._open() as decoder:
                survey.count = decoder.count_packets() or sum(1 for _ in self._decoded(0))
        return survey.count

    @property
    def estimated_count(self) -> int:
        with self._open() as decoder:
            return round(decoder.seconds * decoder.rate)

    def numbered(self, start: int = 0, backward: bool = False) -> Generator[Frame, None, None]:
        if start < 0:
            raise self._no_such_frame(start)
        converter, found = _Converter(), False
        with closing(self._backward(start) if backward else self._decoded(start)) as frames:
            for number, picture, size, _ in frames:
                if not (found := found or number == start):
                    continue
                if picture is None:
                    yield Frame(number, None, True)
                    continue
                yield Frame(number, self._image(picture, size, converter), picture.is_corrupt)
        if not found:
            raise self._no_such_frame(start)

    @property
    def _survey(self) -> _Survey:
        status = self.path.stat()
        return _survey_of(self.path.resolve(), status.st_size, status.st_mtime_ns)

    def _open(self) -> "closing[Decoder]":
        return closing(Decoder(self.path, self.threads))

    def _decoded(self, start: int) -> Generator[Decoded, None, None]:
        """The frames from the last known entry that is not after `start`."""
        entries = self._survey.entries
        number, entry = entries[bisect.bisect_right(entries, start, key=lambda each: each[0]) - 1]
        # Some formats seek only roughly. Reading the packets from the start always finds the entry.
        for seek in (True, False):
            frame = None
            with self._open() as decoder:
                for frame in decoder.frames(number, entry, seek):
                    if frame.entry and frame.number >= entries[-1][0] + _ENTRY_SPACING:
                        entries.append((frame.number, frame.entry))
                    yield frame
            if frame:
                return

    def _backward(self, start: int) -> Generator[Decoded, None, None]:
        """Pictures decode only forwards, so a stretch is decoded, held, and given out from its end."""
        with self._open() as decoder:
            width, height = decoder.size
        stretch: deque[Decoded] = deque(maxlen=max(_BACKWARD_PIXELS // max(width * height, 1), 1))
        while start >= 0:
            with closing(self._decoded(start)) as frames:
                for frame in frames:
                    stretch.append(frame)
                    if frame.number == start:
                        break
                else:
                    raise self._no_such_frame(start)
            start -= len(stretch)
            while stretch:
                yield stretch.pop()

    def _image(self, picture: av.VideoFrame, size: tuple[int, int], converter: _Converter) -> Array:
        if deep := _deep_format(picture):
            low, high = self._levels(deep)
            values = converter.convert(picture, size, deep)
            image = cv2.convertScaleAbs(np.maximum(values, int(low)) - int(low), alpha=255 / (high - low))
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if image.ndim == 2 else cv2.COLOR_RGB2BGR)
        else:
            image = converter.convert(picture, size, "bgr24")
        turn = _TURNS.get(round(picture.rotation / 90) % 4)  # a phone stores how it was held
        return image if turn is None else cv2.rotate(image, turn)

    def _levels(self, pixel_format: str) -> tuple[float, float]:
        """The darkest and brightest values in use. One range for the whole video keeps a target's look."""
        survey = self._survey
        if survey.levels is None:
            with self._open() as decoder:
                samples = decoder.key_pictures(self.estimated_count // _RANGE_SAMPLES)
                # The median removes a sensor's dead pixels.
                images = (cv2.medianBlur(each.to_ndarray(format=pixel_format), 3) for each in samples)
                values = [float(value) for image in images for value in (image.min(), image.max())]
            low = min(values, default=0)
            survey.levels = low, max(*values, low + 1, 0 if values else 65535)
        return survey.levels


def _deep_format(picture: av.VideoFrame) -> str | None:
    """The 16-bit format for a sensor's raw values, which often fill only a narrow part of their range."""
    components = picture.format.components
    if len(components) < 3:
        return "gray16le" if components[0].bits > 8 else None
    return "rgb48le" if components[0].bits > 12 else None

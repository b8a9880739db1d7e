"""Decoding a video so that each frame keeps its true number.

Frames are numbered as they come, since a pause in the timestamps may be only a variable frame rate. Numbers
are left out only where there is a sign of damage.
"""

import itertools
import math
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from ..errors import InputError
from .sources import DEFAULT_RATE

# In other codecs and in interlaced video, an intact packet may hold no picture or half of one.
_ONE_FRAME_A_PACKET = frozenset({"av1", "ffv1", "h264", "hevc", "mjpeg", "prores", "rawvideo", "vp9"})
# These formats pass over damage in silence. Only the bytes that they skip show it, beyond their own overhead:
# so many for each byte of a packet, and so many between packets.
_OVERHEADS = {"matroska": (0, 256), "flv": (0, 256), "mpegts": (0.05, 1024)}
_LONGEST_GAP = 100_000  # frames; a longer one means that the timestamp itself is damaged
# Before release 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class Place(NamedTuple):
    """What tells one packet from the others."""

    pts: int | None
    dts: int | None = None
    offset: int | None = None


class Decoded(NamedTuple):
    """`picture` is None for a lost frame.

    Attributes:
        size: the video's own. A recorded call can change the size of its pictures as it goes.
        entry: given if decoding can start at this frame.
    """

    number: int
    picture: av.VideoFrame | None
    size: tuple[int, int] = (0, 0)
    entry: Place | None = None


class Decoder:
    """One pass over the pictures of a file."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        self._path = path
        try:
            # With sortdts, an AVI is read by its index. Otherwise FFmpeg renumbers its frames after damage.
            self._container: InputContainer = av.open(
                str(path.resolve()), options={"fflags": "+sortdts"}, **_ANY_TAGS
            )
        except av.FFmpegError as error:
            raise InputError(f"{path} is not a video, or it is damaged: {error.strerror}.") from error
        cover = av.stream.Disposition.attached_pic
        streams = [each for each in self._container.streams.video if not each.disposition & cover]
        if not streams or streams[0].codec_context is None:
            self.close()
            raise InputError(f"{path} is not a video: it has no pictures that FFmpeg can decode.")
        self._stream, self._codec = streams[0], streams[0].codec_context
        self._codec.thread_type, self._codec.thread_count = "AUTO", threads
        self._format = self._container.format.name.split(",")[0]
        self._tick = float(self._stream.time_base or 0)
        self._end = 0.0  # seconds that the packets so far reach
        self.rate = float(self._stream.average_rate or self._stream.guessed_rate or DEFAULT_RATE)
        self.size = self._codec.width, self._codec.height
        self.tags = self._container.metadata

    def close(self) -> None:
        self._container.close()

    @property
    def seconds(self) -> float:
        """The length that the header states, or 0. In Matroska it is that of the longest stream."""
        if self._format == "avi":
            return self._stream.frames * self._tick
        return (self._stream.duration or 0) * self._tick or (self._container.duration or 0) / av.time_base

    def count_packets(self) -> int | None:
        """The number of frames, if it can be known without decoding them."""
        times: list[int] = []
        pictures: list[av.VideoFrame] = []
        for packet, after_loss in self._packets():
            if after_loss or packet.pts is None:
                return None
            if not packet.is_discard:
                times.append(packet.pts)
            pictures = pictures or self._decode(packet)[0]
        first = next(iter(pictures or self._decode(None)[0]), None)
        plain = first and first.pts == min(times) and self._has_own_packet(first) and not self._is_cut_short()
        return len(times) if plain else None

    def key_pictures(self, step: int) -> Iterator[av.VideoFrame]:
        """Key frames that are at least `step` frames apart."""
        due = 0
        for index, (packet, _) in enumerate(self._packets()):
            if packet.is_keyframe and index >= due:
                due = index + step
                yield from self._decode(packet)[0]
        yield from self._decode(None)[0]

    def frames(
        self, number: int = 0, entry: Place | None = None, seek: bool = True
    ) -> Generator[Decoded, None, None]:
        """Every frame from the first, or from frame `number` at `entry`. Nothing, if seeking misses that."""
        packets = self._packets()
        if entry:
            if seek:
                with suppress(av.FFmpegError):
                    self._container.seek(entry.dts or entry.pts or 0, stream=self._stream)
            packets = itertools.dropwhile(lambda each: (each[0].pts, each[0].pos) != entry[::2], packets)
        waiting: dict[int, Place] = {}  # packets that have given no picture yet, by their serial number
        damage = loss = -1  # the serial numbers of the latest packet that failed, and that followed lost data
        given_up: set[int] = set()
        previous: Place | None = None
        for serial, (packet, after_loss) in enumerate(itertools.chain(packets, [(None, False)])):
            if packet is not None:
                if not packet.is_discard:  # an edit list hides these, as in a file cut with `-c copy`
                    waiting[serial] = Place(packet.pts, packet.dts, packet.pos)
                packet.pts = serial  # the decoder hands it on to the packet's picture
            pictures, failed = self._decode(packet)
            damage, loss = serial if failed else damage, serial if after_loss else loss
            for picture in pictures:
                own = picture.pts or 0
                if (entry and previous is None and own) or own in given_up:
                    continue  # its turn is over, though it was stored or decoded later
                place = waiting.pop(own, Place(None))
                passed = [key for key, each in waiting.items() if _in_order(previous, each, place)]
                damage = serial if picture.is_corrupt else damage
                if previous is None:  # a recording may well start with pictures that cannot be decoded
                    lost = len(passed) if damage >= 0 and not entry else 0
                elif self._has_own_packet(picture) and place.pts is not None and loss < 0:
                    lost = len(passed)
                else:
                    lost = self._lost_between(previous, place, number) if max(damage, loss) >= 0 else 0
                yield from (Decoded(number + index, None) for index in range(lost))
                fresh = picture.key_frame and picture.pict_type == av.video.frame.PictureType.I
                if fresh := fresh and own >= max(damage, loss):
                    damage = loss = -1
                yield Decoded(
                    number + lost, picture, self.size, place if fresh and place.pts is not None else None
                )
                number, previous = number + lost + 1, place
                given_up.update(passed if lost else ())
                for key in passed:
                    del waiting[key]
        if previous is None and entry and seek:
            return
        if previous is None or self._is_cut_short():
            raise InputError(f"{self._path} is cut short or damaged: it ends after {number} frames.")
        if damage >= 0 and previous.pts is None:
            raise InputError(f"{self._path} is damaged after {number} frames.")
        if damage >= 0 or self._has_own_packet(picture):
            lost = sum(_in_order(previous, each) for each in waiting.values())
            yield from (Decoded(number + index, None) for index in range(lost))

    def _packets(self) -> Iterator[tuple[av.Packet, bool]]:
        """The picture's packets, and for each whether data was lost before it."""
        # A transparent video keeps its alpha between the packets.
        alpha = "alpha_mode" in map(str.lower, self._stream.metadata)
        share, slack = _OVERHEADS.get("" if alpha else self._format, (0, math.inf))
        reached, loss = 0.0, False
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                loss |= 0 < reached < (packet.pos or 0) - slack
                reached = max(reached, packet.pos or 0) + packet.size * (1 + share)
                own = packet.stream_index == self._stream.index
                time = packet.dts if packet.pts is None else packet.pts
                if time is not None and (own or self._format == "matroska"):
                    end = (time + (packet.duration or 0)) * float(packet.time_base or 0)
                    self._end = max(self._end, end)
                if own:
                    if self._format == "avi" and self._codec.has_b_frames:
                        packet.pts = None  # AVI stores none, and FFmpeg's guess is wrong where order changes
                    yield packet, loss or packet.is_corrupt
                    loss = False
        except av.FFmpegError as error:
            raise InputError(f"{self._path} is cut short or damaged: {error.strerror}.") from error

    def _decode(self, packet: av.Packet | None) -> tuple[list[av.VideoFrame], bool]:
        """The pictures that are ready, and whether decoding failed. None asks for the last ones."""
        try:
            return self._codec.decode(packet), False
        except av.FFmpegError:
            return [], True

    def _has_own_packet(self, picture: av.VideoFrame) -> bool:
        return self._codec.codec.canonical_name in _ONE_FRAME_A_PACKET and not picture.interlaced_frame

    def _lost_between(self, earlier: Place, later: Place, number: int) -> int:
        if earlier.pts is not None and later.pts is not None:
            steps = round((later.pts - earlier.pts) * self._tick * self.rate)
            if steps < _LONGEST_GAP:
                return max(steps - 1, 0)
        raise InputError(
            f"{self._path} is damaged after {number} frames, and has no timestamps to number the rest by."
        )

    def _is_cut_short(self) -> bool:
        # Other formats state no length, and FFmpeg only estimates it.
        return self._format in ("avi", "matroska", "mov") and self._end < self.seconds - 2.5 / self.rate


def _in_order(*places: Place | None) -> bool:
    """Whether the timestamps of those that are given are known to rise."""
    times = [place.pts for place in places if place]
    return all(None not in pair and pair[0] < pair[1] for pair in itertools.pairwise(times))  # type: ignore[operator]

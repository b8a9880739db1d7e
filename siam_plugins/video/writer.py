"""Writing videos that browsers play."""

from contextlib import ExitStack, closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from ..boxes import Array
from ..errors import InputError
from ..files import MARK, Kind, check_output, replacing
from .decoding import Decoder

# The fastest settings, since encoding slows tracking. They make no B-frames, which AVI cannot time.
_H264 = "libx264", {"preset": "ultrafast", "crf": "23"}
_VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "28", "b": "0"}
_CODECS = {".mp4": _H264, ".mov": _H264, ".mkv": _H264, ".avi": _H264, ".webm": _VP9}
_BT601, _LIMITED_RANGE = 6, 1  # what the conversion from BGR gives, as FFmpeg numbers them


def _is_marked(path: Path) -> bool:
    with closing(Decoder(path)) as decoder:
        return MARK in decoder.tags.values()


VIDEO = Kind("video", tuple(_CODECS), _is_marked)


class VideoWriter:
    """Takes its size from the first frame. The file takes the place of `path` when the writer is closed."""

    def __init__(self, path: Path, rate: float) -> None:
        check_output(path, VIDEO)
        self._path, self._rate, self._count = path, Fraction(rate).limit_denominator(1001), 0
        self._stack, self._reformatter = ExitStack(), VideoReformatter()

    def write(self, frame: Array) -> None:
        height, width = frame.shape[:2]
        if height % 2 or width % 2:  # browsers need 4:2:0, which needs even sides
            frame = cv2.copyMakeBorder(frame, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        picture = self._reformatter.reformat(av.VideoFrame.from_ndarray(frame, "bgr24"), format="yuv420p")
        picture.pts = self._count
        if not self._count:
            self._open(picture.width, picture.height)
        self._count += 1
        self._encode(picture)

    def close(self) -> None:
        self._stack.close()

    def _open(self, width: int, height: int) -> None:
        codec, options = _CODECS[self._path.suffix.lower()]
        scratch = self._stack.enter_context(replacing(self._path))
        # With its index first, an mp4 plays while it is still downloading.
        layout = {"movflags": "+faststart"} if self._path.suffix.lower() in (".mp4", ".mov") else {}
        self._container: OutputContainer = self._stack.enter_context(
            av.open(str(scratch.resolve()), "w", container_options=layout)
        )
        self._container.metadata["comment"] = MARK
        stream = self._container.add_stream(codec, self._rate, options)
        assert isinstance(stream, av.VideoStream)
        self._stream, context = stream, stream.codec_context
        context.width, context.height, context.pix_fmt = width, height, "yuv420p"
        context.colorspace, context.color_range, context.thread_type = _BT601, _LIMITED_RANGE, "AUTO"
        self._stack.callback(self._encode, None)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        try:
            self._container.mux(self._stream.encode(picture))
        except av.FFmpegError as error:
            raise InputError(f"Cannot write the video {self._path}: {error.strerror}.") from error

"""Small videos whose frames show their own numbers, made without the package's writer."""

from fractions import Fraction

import av
import numpy as np

LENGTH = 90
_BITS, _STRIPE = 8, 12


def picture(number):
    """Stripes for the bits of `number`, over noise that gives each packet some size."""
    image = np.random.default_rng(number).integers(0, 256, (64, _BITS * _STRIPE, 3), np.uint8)
    image[:32] = np.repeat([255 * (number >> bit & 1) for bit in range(_BITS)], _STRIPE)[:, None]
    return image


def number_on(image):
    return sum(int(image[8:24, bit * _STRIPE + 6].mean() > 128) << bit for bit in range(_BITS))


def encode(path, codec="libx264", times=range(LENGTH), rate=30, images=None, sound=0, **options):
    """`times` are in frames at `rate`, and `sound` is in seconds. A key frame comes every 15."""
    frames = images or [av.VideoFrame.from_ndarray(picture(each), "bgr24") for each in range(len(times))]
    with av.open(str(path), "w") as container:
        steady = (
            {} if codec in ("ffv1", "libvpx") else {"sc_threshold": "0" if "x264" in codec else "999999999"}
        )
        stream = container.add_stream(codec, rate, {"g": "15"} | steady | options)
        context = stream.codec_context
        context.width, context.height = frames[0].width, frames[0].height
        context.pix_fmt = frames[0].format.name if codec == "ffv1" else "yuv420p"
        audio = container.add_stream("pcm_s16le", 8000, layout="mono") if sound else None
        for time, frame in zip(times, frames, strict=False):
            frame.pts, frame.time_base = time, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        for tenth in range(10 * sound):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 8000, 800 * tenth
            container.mux(audio.encode(silence))
    return path


def zero(path, number, size=None):
    """Wipe the packet that is stored at place `number`, or `size` bytes from the middle of it."""
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[number]
    with path.open("r+b") as file:
        file.seek(packet.pos + (packet.size // 2 if size else 0))
        file.write(bytes(size or packet.size))
    return path

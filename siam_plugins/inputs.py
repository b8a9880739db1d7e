"""Checks on the frames and boxes that users hand to a tracker."""

from typing import Any

import cv2
import numpy as np

from .boxes import Array
from .errors import InputError

MAX_FRAME_SIDE = 16384
MAX_BOX_IN_FRAMES = 4


def as_frame(frame: Any, colour: str) -> Array:
    """An (H, W, 3) uint8 array in the order `colour`, "bgr" or "rgb".

    An array is taken to be in that order already. A PIL image knows its own, and is converted.
    """
    if frame is None:
        raise InputError("The frame is None. The video may have ended, or the image could not be read.")
    if hasattr(frame, "getbands"):
        if frame.mode.startswith(("I", "F")):
            raise InputError(f"Frames must have 8 bits a channel, but this image has mode {frame.mode!r}.")
        frame = np.array(frame.convert("RGB"))
        frame = frame if colour == "rgb" else cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    if not isinstance(frame, np.ndarray):
        raise InputError(f"A frame must be a NumPy array or a PIL image, not {type(frame).__name__}.")
    if frame.dtype != np.uint8:
        raise InputError(
            f"Frames must be uint8 with values from 0 to 255, but this one is {frame.dtype}. Its range "
            "cannot be guessed: scale it yourself, e.g. (frame * 255).astype('uint8') for values from 0 to 1."
        )
    channels = frame.shape[2] if frame.ndim == 3 else 1
    if frame.ndim not in (2, 3) or channels not in (1, 3, 4) or frame.size == 0:
        raise InputError(f"A frame must be height x width with 1, 3 or 4 channels, not shape {frame.shape}.")
    if max(frame.shape[:2]) > MAX_FRAME_SIDE:
        raise InputError(f"The frame is {size_text(frame.shape)}; the limit is {MAX_FRAME_SIDE} px a side.")
    if channels == 3:
        return frame
    return cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def as_box(box: Any, frame: Array, origin: int = 0) -> Array:
    """The 0-based x, y, width, height of a box whose first pixel is numbered `origin`."""
    try:
        values = np.array(box, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (4,):
        raise InputError(f"A box must be four numbers (x, y, width, height), not {box!r}.")
    shown = ", ".join(f"{value:g}" for value in values)
    if not np.isfinite(values).all():
        raise InputError(f"The box ({shown}) holds NaN or infinity.")
    if values[2:].min() < 1:
        raise InputError(f"The box ({shown}) is empty or negative: width and height must be at least 1 px.")
    values[:2] -= origin
    if (values[:2] >= frame.shape[1::-1]).any() or (values[:2] + values[2:] <= 0).any():
        raise InputError(f"The box ({shown}) lies wholly outside the {size_text(frame.shape)} frame.")
    if values[2:].max() > MAX_BOX_IN_FRAMES * max(frame.shape[:2]):
        raise InputError(
            f"The box ({shown}) is over {MAX_BOX_IN_FRAMES} times as large as "
            f"the {size_text(frame.shape)} frame."
        )
    return values


def is_plain_box(box: Any) -> bool:
    """Whether a host can do its sums in the type of these numbers. Narrow and unsigned types overflow."""
    return all(isinstance(value, int | float | np.int32 | np.int64 | np.float32) for value in box)


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"

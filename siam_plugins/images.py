"""Views and crops of a frame, at a cost that does not depend on its size."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import Array


def crop(
    frame: Array,
    centre: Sequence[float] | Array,
    extent: Sequence[float] | Array,
    size: tuple[int, int],
    padding: Sequence[float] | None = None,
) -> Array:
    """The `extent` pixels around `centre`, resampled to `size`. Each is (x, y).

    Outside the frame is `padding`, or else the nearest edge.
    """
    windows, transform = [], np.zeros((2, 3))
    for axis, limit in enumerate((frame.shape[1] - 1, frame.shape[0] - 1)):
        step = float(extent[axis]) / size[axis]
        corner = float(centre[axis]) - step * (size[axis] - 1) / 2
        # OpenCV copies an array with odd strides whole, so hand it only the part that it will read.
        first, last = (int(min(max(edge, 0), limit)) for edge in (corner - 1, corner + step * size[axis] + 1))
        windows.append(slice(first, last + 1))
        transform[axis, axis], transform[axis, 2] = step, corner - first
    return cv2.warpAffine(
        frame[windows[1], windows[0]],
        transform,
        size,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if padding is None else cv2.BORDER_CONSTANT,
        borderValue=padding or 0,
    )


def in_colour(frame: Array, has: str, wanted: str) -> Array:
    """A view of `frame` in the other channel order, if that is the one wanted."""
    return frame if has == wanted else frame[:, :, ::-1]

"""Views and crops of a frame, at a cost that does not depend on its size."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import Array


def square_crop(
    frame: Array, centre: Array, side: float, size: int, padding: Sequence[float] | None = None
) -> Array:
    """(size, size, 3): `side` pixels around `centre` (x, y). Outside is `padding`, or the nearest edge."""
    step = side / size
    corner = centre - step * (size - 1) / 2
    # OpenCV copies an array with odd strides whole, so hand it only the part that it will read.
    limit = np.array(frame.shape[1::-1]) - 1
    left, top = np.clip(corner - 1, 0, limit).astype(int)
    right, bottom = np.clip(corner + side + 1, 0, limit).astype(int)
    return cv2.warpAffine(
        frame[top : bottom + 1, left : right + 1],
        np.array([(step, 0, corner[0] - left), (0, step, corner[1] - top)]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if padding is None else cv2.BORDER_CONSTANT,
        borderValue=padding or 0,
    )


def in_colour(frame: Array, has: str, wanted: str) -> Array:
    """A view of `frame` in the other channel order, if that is the one wanted."""
    return frame if has == wanted else frame[:, :, ::-1]

"""A cheap scan of the frame for places worth showing to the network."""

import math
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from ..boxes import Array
from ..images import crop

_TARGET_SAMPLES = 11
_MOST_SAMPLES = (320, 200)
_COLOUR_WEIGHT = 2.0
_THUMBNAIL = 16


def thumbnail(frame: Array, pose: Array) -> Array:
    """A small grey picture of a box."""
    patch = cv2.resize(crop(frame, pose[:2], pose[2:], (2 * _THUMBNAIL,) * 2), (_THUMBNAIL,) * 2)
    return patch.mean(axis=2, dtype=np.float32)


def windows(frame: Array, pose: Array) -> list[tuple[Array, Array]]:
    """Centres and extents of equal windows that cover the frame, those nearest `pose` first.

    A window has a fixed number of samples at most, so a scan costs the same at any frame size.
    """
    whole = np.array(frame.shape[1::-1], dtype=float)
    extent = np.minimum(whole, _step(pose) * np.array(_MOST_SAMPLES))
    counts = np.ceil((whole - extent) / np.maximum(extent - pose[2:], extent / 2)).astype(int) + 1
    across, down = (
        np.linspace(side / 2, total - side / 2, count)
        for side, total, count in zip(extent, whole, counts, strict=True)
    )
    centres = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2) - 0.5
    return [(centre, extent) for centre in centres[np.argsort(np.abs(centres - pose[:2]).sum(axis=1))]]


def scan(
    frame: Array,
    window: tuple[Array, Array],
    pose: Array,
    pattern: Array,
    likelihood_of: Callable[[Array], Array],
    avoid: Iterable[Array],
) -> Array | None:
    """The centre in `window` that looks most like a thumbnail at the size of `pose`, away from `avoid`."""
    (centre, extent), step = window, _step(pose)
    width, height = np.maximum(np.round(extent / step), 1).astype(int).tolist()
    columns, rows = np.clip(np.round(pose[2:] / step), 1, (width, height)).astype(int).tolist()
    if step > 2:  # sampling twice as finely first keeps texture from aliasing
        image = cv2.resize(crop(frame, centre, extent, (2 * width, 2 * height)), (width, height))
    else:
        image = crop(frame, centre, extent, (width, height))
    pattern = cv2.resize(pattern, (columns, rows), interpolation=cv2.INTER_AREA)
    grey = cv2.transform(image, np.full((1, 3), 1 / 3)).astype(np.float32)
    matches: Array = cv2.matchTemplate(grey, pattern, cv2.TM_CCOEFF_NORMED)
    likelihood = likelihood_of(image)
    inside, around = (
        cv2.blur(likelihood, (columns, rows)),
        cv2.blur(likelihood, (2 * columns + 1, 2 * rows + 1)),
    )
    matches += (
        _COLOUR_WEIGHT * (inside - around)[rows // 2 :, columns // 2 :][: len(matches), : matches.shape[1]]
    )
    spacing = extent / (width, height)
    origin = centre - spacing * (np.array(matches.shape[::-1]) - 1) / 2
    for point in avoid:
        (left, top), (right, bottom) = (
            np.ceil((point + side * pose[2:] - origin) / spacing).clip(0).astype(int) for side in (-0.7, 0.7)
        )
        matches[top:bottom, left:right] = -np.inf
    row, column = np.unravel_index(matches.argmax(), matches.shape)
    return origin + spacing * (column, row) if np.isfinite(matches[row, column]) else None


def _step(pose: Array) -> float:
    return max(math.sqrt(pose[2] * pose[3]) / _TARGET_SAMPLES, 1.0)

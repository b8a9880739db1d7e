"""Box arithmetic. A box is x, y, width, height; a pose is centre x, centre y, width, height."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def to_pose(box: ArrayLike) -> Array:
    """(..., 4) boxes to poses. The centre is a pixel index, as in every supported host."""
    box = np.asarray(box, dtype=float)
    return np.concatenate([box[..., :2] + (box[..., 2:] - 1) / 2, box[..., 2:]], axis=-1)


def to_box(pose: ArrayLike) -> Array:
    """(..., 4) poses to boxes."""
    pose = np.asarray(pose, dtype=float)
    return np.concatenate([pose[..., :2] - (pose[..., 2:] - 1) / 2, pose[..., 2:]], axis=-1)


def iou(first: ArrayLike, second: ArrayLike) -> Array:
    """Intersection over union of (..., 4) boxes."""
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    overlap = np.maximum(sides, 0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - overlap
    return np.clip(overlap / (union + np.finfo(float).eps), 0, 1)


def context_side(size: Array, context: float = 0.5) -> Any:
    """Side of the square that holds a target of this width and height plus its context."""
    margin = context * (size[0] + size[1])
    return np.sqrt((size[0] + margin) * (size[1] + margin))


def as_tuple(box: Array) -> tuple[float, float, float, float]:
    x, y, width, height = map(float, box)
    return x, y, width, height

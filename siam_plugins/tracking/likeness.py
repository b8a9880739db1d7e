"""How closely what is in a box resembles the target, in the host's features and in plain pixels."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import cv2
import numpy as np
import torch
from torch import Tensor

from ..boxes import Array
from ..images import crop
from .grid import Grid

_POINTS = np.array([-0.375, -0.125, 0.125, 0.375])
_THUMBNAIL = 16
_RATE = 0.17

Description: TypeAlias = tuple[Array, ...]


def describe(frame: Array, features: Tensor, grid: Grid, pose: Array) -> Description:
    """Two unit vectors: the features (C, H, W) at 4 by 4 points of the box, and a thumbnail of it."""
    side = features.shape[-1]
    across, down = (grid.weights(pose[axis] + _POINTS * pose[2 + axis], axis, side) for axis in (0, 1))
    # Subtracting the even weighting takes out each channel's mean.
    weights = (down[:, None, :, None] * across[None, :, None, :]).reshape(-1, side * side) - 1 / side**2
    # In torch, since NumPy would spread a product of this size over every core, whatever the user allows.
    sampled = (features.flatten(1) @ torch.from_numpy(weights.astype(np.float32)).T).numpy()
    pixels = cv2.resize(crop(frame, pose[:2], pose[2:], (2 * _THUMBNAIL,) * 2), (_THUMBNAIL,) * 2).astype(
        np.float32
    )
    return _unit(sampled.ravel()), _unit((pixels - pixels.mean()).ravel())


def _unit(vector: Array) -> Array:
    return vector / (np.sqrt(vector @ vector) + 1e-6)


class Likeness:
    def __init__(self, description: Description) -> None:
        self._first = self._recent = description

    @property
    def thumbnail(self) -> Array:
        """(16, 16, 3): the target's first and recent looks, blended."""
        return 500 * (self._first[1] + self._recent[1]).reshape(_THUMBNAIL, _THUMBNAIL, 3)

    def learn(self, description: Description) -> None:
        features, pixels = (
            (1 - _RATE) * old + _RATE * new for old, new in zip(self._recent, description, strict=True)
        )
        self._recent = features, pixels

    def is_one_of(self, others: Iterable[Description], description: Description) -> bool:
        """Whether `description` is more like one of `others` than like the target."""

        def closest(known: Iterable[Description]) -> float:
            cosines = (sum(a @ _unit(b) for a, b in zip(description, each, strict=False)) for each in known)
            return max(map(float, cosines), default=-math.inf)

        return closest(others) > closest((self._first, self._recent))

    def compare(self, description: Description) -> dict[str, float]:
        """Cosines with the first frame and with recent ones."""
        (features, pixels), first, recent = description, self._first, self._recent
        return {
            "first features": float(features @ first[0]),
            "recent features": float(features @ _unit(recent[0])),
            "first pixels": float(pixels @ first[1]),
        }

"""How closely what is in a box resembles the target, in the host's features and in plain pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from ...boxes import Array
from ...images import crop
from ..grid import Grid
from ..observation import Observation, Response
from ..part import Context, Part

_POINTS = np.array([-0.375, -0.125, 0.125, 0.375])
_THUMBNAIL = 16
_RATE = 0.17

Description: TypeAlias = tuple[Array, ...]


def describe(frame: Array, features: Array, grid: Grid, pose: Array) -> Description:
    """Two unit vectors: the features (C, H, W) at 4 by 4 points of the box, and a thumbnail of it."""
    side = features.shape[-1]
    weights = np.full((2, len(_POINTS) + 1, side), 1 / side, np.float32)  # the last gives a channel's mean
    weights[:, :-1] = grid.weights(pose[:2, None] + pose[2:, None] * _POINTS, side)
    # A channel at a time, since NumPy would spread one large product over every core.
    sampled = weights[1] @ features @ weights[0].T
    thumbnail = cv2.resize(crop(frame, pose[:2], pose[2:], (2 * _THUMBNAIL,) * 2), (_THUMBNAIL,) * 2)
    pixels = thumbnail.ravel().astype(np.float32)
    centred = sampled[:, :-1, :-1] - sampled[:, -1:, -1:]
    return _unit(centred.ravel()), _unit(pixels - pixels.sum() / pixels.size)


def _unit(vector: Array) -> Array:
    return vector / (math.sqrt(vector @ vector) + 1e-6)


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


@dataclass(frozen=True)
class Appearance(Part):
    def start(self, context: Context, observation: Observation) -> None:
        response, memory = observation.response, context.memory(self)
        memory.first_peak = float(response.scores[response.grid.around(observation.pose[:2])].max())
        memory.likeness = Likeness(
            describe(context.frame, response.features, response.grid, observation.pose)
        )
        memory.first_range = float(np.ptp(response.scores))

    def bias(self, context: Context, response: Response) -> None:
        response.cache["range"] = context.memory(self).first_range or response.spread

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        pose, response, memory = observation.pose, observation.response, context.memory(self)
        grid, scores = response.grid, response.scores
        observation.cache["description"] = description = describe(
            context.frame, response.features, grid, pose
        )
        peak, lowest, rivals = float(scores[grid.around(pose[:2])].max()), scores.min(), scores.copy()
        rivals[grid.around(pose[:2], max(2, round(pose[2:].max() / 2 / grid.step)))] = lowest
        margin = float((peak - rivals.max()) / (scores.max() - lowest + 1e-12))
        first_peak = min(max(1 + (peak - memory.first_peak) / (abs(memory.first_peak) + 1e-9), -0.5), 1.2)
        return {
            "peak": peak,
            "margin": margin,
            "first peak": first_peak,
            **memory.likeness.compare(description),
        }

    def learn(self, context: Context, observation: Observation) -> None:
        if observation.cache.get("learn"):
            context.memory(self).likeness.learn(observation.cache["description"])

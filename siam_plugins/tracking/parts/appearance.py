"""How closely a box resembles the target, in the host's own score and features."""

import math
from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation
from ..part import GIVEN_SHARE, Context, Part

_POINTS = np.array([-0.375, -0.125, 0.125, 0.375])
_RATE = 0.04


@dataclass(frozen=True)
class Appearance(Part):
    """Keeps a bank of two descriptions: that of the user's boxes, and an average of recent trusted ones.

    The recent one follows a slow drift, so profiles use it only to compare two places in one frame.
    """

    def start(self, context: Context, observation: Observation) -> None:
        memory = context.memory(self)
        memory.bank, memory.first_peak = np.tile(description(observation), (2, 1)), observation.peak

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        memory, peak = context.memory(self), observation.peak
        first, recent = (memory.bank @ description(observation)).tolist()
        return {
            "peak": min(max(1 + (peak - memory.first_peak) / (abs(memory.first_peak) + 1e-9), -0.5), 1.2),
            "margin": (peak - observation.rival()[0]) / observation.seen.spread,
            "first features": first,
            "recent features": recent,
        }

    def learn(self, context: Context, observation: Observation) -> None:
        if context.trusted:
            memory = context.memory(self)
            rates = np.array([[GIVEN_SHARE], [GIVEN_SHARE]] if context.given else [[0], [_RATE]], np.float32)
            bank = memory.bank + rates * (description(observation) - memory.bank)
            memory.bank = bank / (np.sqrt(np.einsum("ij,ij->i", bank, bank))[:, None] + 1e-6)


def description(observation: Observation) -> Array:
    """A unit vector of the features at 4 by 4 points of the box, less each channel's mean."""
    if "description" not in observation.cache:
        pose, response = observation.pose, observation.seen
        side = response.features.shape[-1]
        weights = np.full(
            (2, len(_POINTS) + 1, side), 1 / side, np.float32
        )  # the last gives a channel's mean
        weights[:, :-1] = response.grid.weights(pose[:2, None] + pose[2:, None] * _POINTS, side)
        # A channel at a time, since NumPy would spread one large product over every core.
        sampled = weights[1] @ response.features @ weights[0].T
        centred = (sampled[:, :-1, :-1] - sampled[:, -1:, -1:]).ravel()
        observation.cache["description"] = centred / (math.sqrt(centred @ centred) + 1e-6)
    return observation.cache["description"]

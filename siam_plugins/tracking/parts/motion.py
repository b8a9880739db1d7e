"""The target's motion: a cue for sudden jumps, and a search that starts ahead of the target."""

import math
from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ...status import State
from ..observation import Observation
from ..option import option
from ..part import Context, Part


@dataclass(frozen=True)
class Motion(Part):
    momentum: float = option(
        0.0, "The share of the target's velocity by which the search moves ahead.", (0, 1), search=(0, 0.7)
    )

    def predict(self, context: Context, prediction: Array) -> Array:
        if not self.momentum or context.target.state is State.LOST:
            return prediction
        return prediction + np.concatenate([self.momentum * context.target.velocity, (0, 0)])

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        """How far the box is from where its velocity would have taken it, in box sizes."""
        target, pose = context.target, observation.pose
        if not target.history:  # the velocity is not known yet
            return {}
        return {
            "jump": min(math.hypot(*((pose[:2] - target.pose[:2] - target.velocity) / pose[2:]).tolist()), 1)
        }

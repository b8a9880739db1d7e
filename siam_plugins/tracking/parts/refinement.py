"""Corrects the box that is reported. The host goes on from its own box, so no error can build up."""

import math
from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation
from ..option import option
from ..part import Context, Part
from ..state import TargetState

_LARGEST = 0.5  # of a correction, in box sizes and in log size
_SMOOTHING = 0.3
_SETTLING_FRAMES = 5  # a host's own smoothing takes this long to let its bias in
# From a proposal's x, y, log width and log height to what each of the profile's three models corrects.
COMPONENTS = {
    "centre": np.array([(1.0, 0, 0, 0), (0, 1, 0, 0)]),
    "scale": np.array([(0, 0, 0.5, 0.5)]),
    "aspect": np.array([(0, 0, 0.5, -0.5)]),
}
_PROJECTIONS = {name: np.linalg.pinv(rows) @ rows for name, rows in COMPONENTS.items()}


@dataclass(frozen=True)
class BoxCorrection(Part):
    """The base of the parts that one option switches on together."""

    steady_size: bool = option(False, "Correct the reported box for the host's bias, lag and drift.")

    @property
    def enabled(self) -> bool:
        return self.steady_size


@dataclass(frozen=True)
class Refinement(BoxCorrection):
    """Adds up all parts' proposals, and smoothed copies of them, with the profile's weights."""

    def start(self, context: Context, observation: Observation) -> None:
        """What the head fits on the user's own box is its bias for this target."""
        memory = context.memory(self)
        memory.bias, memory.since = _head_fit(observation).clip(-0.3, 0.3), context.target.frames
        self.reset(context.target)

    def reset(self, target: TargetState) -> None:
        target.memory(self).smoothed = {}

    def correct(self, context: Context, observation: Observation) -> Observation:
        memory, proposals, pose = context.memory(self), observation.proposals, observation.pose
        proposals["head"] = _head_fit(observation)
        for name, value in list(proposals.items()):
            before = memory.smoothed.get(name, 0)
            proposals[f"smoothed {name}"] = memory.smoothed[name] = before + _SMOOTHING * (value - before)
        proposals["head bias"] = (
            min((context.target.frames - memory.since + 1) / _SETTLING_FRAMES, 1) * memory.bias
        )

        change = np.zeros(4)
        for model, projection in _PROJECTIONS.items():
            weights = getattr(context.profile, model)
            if names := [name for name in weights if name in proposals]:
                change += projection @ np.dot(
                    [weights[name] for name in names], [proposals[name] for name in names]
                )
        x, y, wider, taller = change.clip(-_LARGEST, _LARGEST).tolist()
        observation.report(pose + pose[[2, 3, 2, 3]] * (x, y, math.expm1(wider), math.expm1(taller)))
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        if context.given:
            self.start(context, observation)


def _head_fit(observation: Observation) -> Array:
    """The box at the response's peak, before the host's window and smoothing, as a proposal."""
    return observation.offset_to(observation.seen.pose_at(*observation.cell))

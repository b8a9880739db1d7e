"""Corrections to a host's size, which is a random walk with almost no pull back."""

import math
from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation
from ..option import option
from ..part import Context, Part

_AREA_PULL, _SHAPE_PULL = 0.004, 0.008
_SPILL_GAIN = 0.021
_STRETCH_RATE, _STRETCH_TRUST = 0.045, 0.7
_SMALLEST = 6.0
_LEAD = 0.4  # frames; a host's smoothing makes its size trail the target's
_WOBBLE, _WOBBLE_SHARE = 0.15, 0.4  # small changes from the first size are partly the network's own
_MOST_BIAS, _BIAS_SHARE, _BIAS_FRAMES = 0.3, 0.55, 5


class SizeKeeper:
    """`spill` comes from `ColourModel.fit` and `stretch` from `Views.stretch`, where those parts are on."""

    def __init__(self, size: Array, spill: float | None, stretch: float | None) -> None:
        self._first, self._first_spill, self._first_stretch = size, spill or 0.0, stretch or 0.0

    def corrected(
        self, previous: Array, proposed: Array, spill: float | None, stretch: float | None
    ) -> Array:
        wider, taller = np.log(previous / self._first).tolist()
        grow, widen = -_AREA_PULL * (wider + taller) / 2, -_SHAPE_PULL * (wider - taller)
        if spill is not None:
            widen += _SPILL_GAIN * min(max(spill - self._first_spill, -2), 2)
        if stretch is not None:
            widen += _STRETCH_RATE * (_STRETCH_TRUST * (stretch - self._first_stretch) - (wider - taller))
        size = proposed * (math.exp(grow + widen / 2), math.exp(grow - widen / 2))
        return np.maximum(size, np.minimum(self._first, _SMALLEST))


class SizeReporter:
    """Takes a box-fitting network's own habits out of the size to report. The host goes on from its own.

    Args:
        first: the size that the user gave.
        fitted: what the network makes of that size on the same frame.
    """

    def __init__(self, first: Array, fitted: Array) -> None:
        self._first = first
        self._bias = np.log(np.fmax(fitted / first, 1e-6)).clip(-_MOST_BIAS, _MOST_BIAS)

    def reported(self, previous: Array, size: Array, frames: int) -> Array:
        change = np.log(size / self._first * (size / previous) ** _LEAD)
        # The host's smoothing takes a few frames to let the bias in.
        bias = min(frames / _BIAS_FRAMES, 1) * self._bias
        return self._first * np.exp(
            change - _WOBBLE_SHARE * change.clip(-_WOBBLE, _WOBBLE) - _BIAS_SHARE * bias
        )


@dataclass(frozen=True)
class Size(Part):
    steady_size: bool = option(False, "Correct the size of the box.")

    @property
    def enabled(self) -> bool:
        return self.steady_size

    def correct(self, context: Context, observation: Observation) -> Observation:
        memory, cues, pose, previous = (
            context.memory(self),
            observation.cues,
            observation.pose,
            context.previous,
        )
        if not hasattr(memory, "keeper") or "implausible" in observation.cache:
            return observation
        weak = observation.verdict.peak < {"linear": 0.2, "logit": 0.43}[context.locator.head]
        size = memory.keeper.corrected(previous[2:], pose[2:], cues.get("spill"), cues.get("stretch"))
        held = weak or context.target.state == "lost"
        observation.move(
            np.concatenate([pose[:2], previous[2:] if held else np.minimum(size, context.frame.shape[1::-1])])
        )
        return observation

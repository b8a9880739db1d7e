"""Keeps the box's size from running away. A host's size is a random walk with almost no pull back."""

import math

import numpy as np

from ..boxes import Array

_AREA_PULL, _SHAPE_PULL = 0.004, 0.008
_SPILL_GAIN = 0.021
_STRETCH_RATE, _STRETCH_TRUST = 0.045, 0.7
_SMALLEST = 6.0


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

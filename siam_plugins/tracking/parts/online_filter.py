"""A correlation filter, learnt online on the host's own search features.

A template knows only the target. This also learns what surrounds it, and so marks down look-alikes.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation, Response
from ..option import option
from ..part import Context, Part

_RATE = 0.087
_REGULARISER = 0.22
_WINDOW = 0.235


class _Filter:
    """Ridge regression at each spatial frequency, from features (C, H, W) to a peak on the target.

    Args:
        spread: the width of that peak, in cells.
    """

    def __init__(self, spread: float) -> None:
        self._spread = spread
        self._filter: Array | None = None

    def learn(self, features: Array, target: Array, cells: int) -> None:
        """`target` is the fractional column and row in a response of `cells` by `cells`."""
        side = features.shape[-1]
        if side < cells or (self._filter is not None and side != self._filter.shape[1]):
            return
        window = _gaussian(target + (side - cells) / 2, _WINDOW * side, side)
        spectrum = _spectrum((features - features.mean((1, 2), keepdims=True)) * window)
        conjugate = spectrum.conj()
        numerator = _spectrum(_gaussian(target, self._spread, side)) * conjugate
        energy = (spectrum * conjugate).real.sum(0)
        if self._filter is None:
            self._numerator, self._energy = numerator, energy
        else:
            self._numerator += _RATE * (numerator - self._numerator)
            self._energy += _RATE * (energy - self._energy)
        gains = 1 / (self._energy + _REGULARISER * self._energy.mean() + 1e-12)
        gains[0, 0] = 0  # the same as taking each channel's mean from the features
        self._filter = self._numerator * gains

    def respond(self, features: Array, cells: int) -> Array | None:
        """(cells, cells), or None if the host is searching a region of another size."""
        if self._filter is None or features.shape[-1] != self._filter.shape[1]:
            return None
        _, _, down, across = _fourier_matrices(features.shape[-1])
        product = (self._filter * _spectrum(features)).sum(0)
        return (down[:cells] @ product).view(np.float32) @ across[:, :cells]


def _spectrum(maps: Array) -> Array:
    """`rfft2` of (..., S, S). At these sizes, matrix products take a third of an FFT's time."""
    down, across, _, _ = _fourier_matrices(maps.shape[-1])
    return down @ (maps @ across).view(np.complex64)


@functools.cache
def _fourier_matrices(side: int) -> tuple[Array, Array, Array, Array]:
    """The transforms down and across, then their inverses. Across, each complex number is two reals."""
    identity, units = np.eye(side), np.eye(2 * (side // 2 + 1)).view(np.complex128)
    return (
        np.fft.fft(identity).astype(np.complex64),
        np.fft.rfft(identity).astype(np.complex64, order="C").view(np.float32),
        np.fft.ifft(identity).astype(np.complex64),
        np.fft.irfft(units, side).astype(np.float32),
    )


def _gaussian(centre: Array, spread: float, side: int) -> Array:
    across, down = np.exp(-0.5 * ((np.arange(side) - centre[:, None]) / spread) ** 2).astype(np.float32)
    return down[:, None] * across


@dataclass(frozen=True)
class OnlineFilter(Part):
    filter_weight: float = option(
        0.0, "How strongly an online correlation filter steers the search.", (0, 10), search=(0, 0.5)
    )

    @property
    def enabled(self) -> bool:
        return bool(self.filter_weight)

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).filter = _Filter({"linear": 1.35, "logit": 0.7}[context.locator.head])
        self._learn(context, observation)

    def bias(self, context: Context, response: Response) -> Array | None:
        response.cache["filtered"] = filtered = context.memory(self).filter.respond(
            response.features, response.grid.cells
        )
        if filtered is None:
            return None
        peak = float(filtered.max())
        return self.filter_weight / max(peak, 1e-3) * (filtered - peak)

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        response = observation.response
        if (filtered := response.cache.get("filtered")) is None:
            return {}
        return {"filter": float(filtered[response.grid.around(observation.pose[:2])].max())}

    def learn(self, context: Context, observation: Observation) -> None:
        if observation.cache.get("learn"):
            self._learn(context, observation)

    def _learn(self, context: Context, observation: Observation) -> None:
        grid = observation.response.grid
        context.memory(self).filter.learn(
            observation.response.features, grid.locate(observation.pose[:2]), grid.cells
        )

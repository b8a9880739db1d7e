"""A correlation filter, learnt online on the host's own search features.

A template knows only the target. This also learns what surrounds it, and so marks down look-alikes.
"""

import functools
from dataclasses import dataclass

import numpy as np

from ...boxes import Array, context_side
from ..observation import Observation, Response
from ..option import option
from ..part import Context, Part

_RATE = 0.1
_REGULARISER = 0.2
_WINDOW = 0.25  # of the side of the feature map
_SPREAD = 0.16  # of the target's size: the width of the peak that the filter is trained to give


@dataclass(frozen=True)
class OnlineFilter(Part):
    """Ridge regression at each spatial frequency, from features (C, H, W) to a peak on the target."""

    filter_weight: float = option(
        0.0, "How strongly an online correlation filter steers the search.", (0, 10), search=(0, 0.5)
    )

    @property
    def enabled(self) -> bool:
        return bool(self.filter_weight)

    def start(self, context: Context, observation: Observation) -> None:
        memory = context.memory(self)
        memory.numerator = memory.energy = memory.gains = None
        self._train(context, observation)

    def bias(self, context: Context, response: Response) -> Array | None:
        if (filtered := self._respond(context, response)) is None:
            return None
        peak = float(filtered.max())
        return self.filter_weight / max(peak, 1e-3) * (filtered - peak)

    def learn(self, context: Context, observation: Observation) -> None:
        if context.refresh_due:
            self._train(context, observation)

    def _train(self, context: Context, observation: Observation) -> None:
        memory, response = context.memory(self), observation.seen
        features, grid = response.features, response.grid
        side = features.shape[-1]
        if side < grid.cells or (memory.energy is not None and side != len(memory.energy)):
            return
        target = grid.locate(observation.pose[:2])
        window = _gaussian(target + (side - grid.cells) / 2, _WINDOW * side, side)
        spectrum = _spectrum((features - features.mean((1, 2), keepdims=True)) * window)
        conjugate = spectrum.conj()
        spread = _SPREAD * context_side(response.pose[2:]) / 2 / grid.step
        numerator = _spectrum(_gaussian(target, spread, side)) * conjugate
        energy = (spectrum * conjugate).real.sum(0)
        if memory.energy is not None:
            numerator = memory.numerator + _RATE * (numerator - memory.numerator)
            energy = memory.energy + _RATE * (energy - memory.energy)
        memory.numerator, memory.energy = numerator, energy
        memory.gains = 1 / (energy + _REGULARISER * energy.mean() + 1e-12)
        memory.gains[0, 0] = 0  # the same as taking each channel's mean from the features

    def _respond(self, context: Context, response: Response) -> Array | None:
        """(cells, cells), or None if the host is searching a region of another size."""
        memory, side, cells = context.memory(self), response.features.shape[-1], response.grid.cells
        if memory.energy is None or side != len(memory.energy):
            return None
        _, _, down, across = _fourier_matrices(side)
        product = (memory.numerator * _spectrum(response.features)).sum(0) * memory.gains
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

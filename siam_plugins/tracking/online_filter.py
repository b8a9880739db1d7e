"""A correlation filter, learnt online on the host's own search features.

A template knows only the target. This also learns what surrounds it, and so marks down look-alikes.
"""

import numpy as np
import torch
from torch import Tensor

from ..boxes import Array

_RATE = 0.087
_REGULARISER = 0.22
_WINDOW = 0.235


class OnlineFilter:
    """Ridge regression at each spatial frequency, from features (C, H, W) to a peak on the target.

    Args:
        spread: the width of that peak, in cells.
    """

    def __init__(self, spread: float) -> None:
        self._spread = spread
        self._numerator: Tensor | None = None
        self._filter: Tensor

    def learn(self, features: Tensor, target: Array, cells: int) -> None:
        """`target` is the fractional column and row in a response of `cells` by `cells`."""
        side = features.shape[-1]
        if side < cells or (self._numerator is not None and side != self._filter.shape[1]):
            return
        window = _gaussian(target + (side - cells) / 2, _WINDOW * side, side)
        spectrum = torch.fft.rfft2((features - features.mean((1, 2), keepdim=True)) * window)
        numerator = torch.fft.rfft2(_gaussian(target, self._spread, side)) * spectrum.conj()
        energy = (spectrum * spectrum.conj()).real.sum(0)
        if self._numerator is None:
            self._numerator, self._energy = numerator, energy
        else:
            self._numerator = self._numerator.lerp(numerator, _RATE)
            self._energy = self._energy.lerp(energy, _RATE)
        self._filter = self._numerator / (self._energy + _REGULARISER * self._energy.mean() + 1e-12)
        self._filter[:, 0, 0] = 0  # the same as taking each channel's mean from the features

    def respond(self, features: Tensor, cells: int) -> Array | None:
        """(cells, cells), or None if the host is searching a region of another size."""
        if self._numerator is None or features.shape[-1] != self._filter.shape[1]:
            return None
        product = (self._filter * torch.fft.rfft2(features)).sum(0)
        return torch.fft.irfft2(product, features.shape[1:]).numpy()[:cells, :cells]


def _gaussian(centre: Array, spread: float, side: int) -> Tensor:
    across, down = np.exp(-0.5 * ((np.arange(side) - centre[:, None]) / spread) ** 2).astype(np.float32)
    return torch.from_numpy(np.outer(down, across))

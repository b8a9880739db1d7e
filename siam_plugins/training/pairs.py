"""Training pairs, and the loss on them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Dataset

from ..images import crop
from .crops import CROP_SIDE

_MOST_FRAMES_APART = 100
_POSITIVE_CELLS = 2  # 16 pixels
_STRETCH, _SHIFT = 0.05, 4


class Pairs(Dataset[tuple[Tensor, Tensor]]):
    """A template (3, 127, 127) and a search region (3, 255, 255) of one track, as uint8 RGB.

    A pair depends only on `seed` and its index, so workers and resumed runs all draw the same.
    `recolour` shuffles each pair's channels, so that a few tracks cannot be learnt by their colours.
    """

    def __init__(self, tracks: Sequence[Path], count: int, seed: Sequence[int], recolour: bool) -> None:
        self._tracks, self._count, self._seed, self._recolour = tracks, count, seed, recolour

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        random = np.random.default_rng([*self._seed, index])
        with np.load(self._tracks[int(random.integers(len(self._tracks)))]) as track:
            numbers = track["numbers"]
            first = random.integers(len(numbers))
            second = random.choice(np.flatnonzero(np.abs(numbers - numbers[first]) <= _MOST_FRAMES_APART))
            template, search = track[str(first)], track[str(second)]
        mirrored = random.random() < 0.5
        order = random.permutation(3).tolist() if self._recolour else [0, 1, 2]
        exemplar, region = jittered(template, 127, random, mirrored), jittered(search, 255, random, mirrored)
        return exemplar[order], region[order]


def jittered(jpeg: np.ndarray, size: int, random: np.random.Generator, mirrored: bool = False) -> Tensor:
    image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    centre = (CROP_SIDE - 1) / 2 + random.uniform(-_SHIFT, _SHIFT, 2)
    image = crop(np.asarray(image), centre, size * (1 + random.uniform(-_STRETCH, _STRETCH, 2)), (size, size))
    return torch.from_numpy(cv2.cvtColor(image[:, ::-1] if mirrored else image, cv2.COLOR_BGR2RGB)).permute(
        2, 0, 1
    )


def balanced_loss(responses: Tensor) -> Tensor:
    """Logistic loss on (N, h, w), whose few central positives weigh as much as all the negatives.

    SiamFC adds a learnt bias, for which checkpoints have no place. The batch's own midpoint stands in.
    """
    offsets = torch.arange(responses.shape[-1], device=responses.device) - (responses.shape[-1] - 1) / 2
    positive = offsets.square() + offsets.square()[:, None] <= _POSITIVE_CELLS**2
    hits, misses = responses[:, positive], responses[:, ~positive]
    midpoint = (hits.mean() + misses.mean()) / 2
    return (F.softplus(midpoint - hits).mean() + F.softplus(misses - midpoint).mean()) / 2

"""Stretched, turned and mirrored views of the first template, for hosts that only correlate.

Such a host cannot change its box's shape. The stretch that matches best says how the shape has changed.
"""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..boxes import Array

_STRETCHES = np.array([0.0, -0.6, -0.3, 0.3, 0.6])  # log of width over height, the plain view first
_TURNS = (-0.4, 0.4)
_DECISIVENESS = 30


class Views:
    def __init__(self, crop: Tensor, embed: Callable[[Tensor], Tensor]) -> None:
        """`crop` is the first template's (1, 3, H, W)."""
        warps = [np.diag([np.exp(-each / 2), np.exp(each / 2)]) for each in _STRETCHES]
        warps += [np.array([(np.cos(turn), -np.sin(turn)), (np.sin(turn), np.cos(turn))]) for turn in _TURNS]
        warps.append(np.diag([-1.0, 1.0]))
        transforms = F.pad(torch.tensor(np.array(warps), dtype=torch.float32), (0, 1))
        points = F.affine_grid(transforms, [len(warps), *crop.shape[1:]], align_corners=False)
        views = F.grid_sample(crop.expand(len(warps), -1, -1, -1), points, "bicubic", "border", False)
        kernels = torch.cat([embed(view[None]) for view in views])
        # At unit length, no view wins by being louder.
        self._kernels = kernels / kernels.flatten(1).norm(dim=1).clamp(min=1e-12).view(-1, 1, 1, 1)

    def respond(self, features: Array) -> Array:
        """(C, H, W) to (views, h, w)."""
        return F.conv2d(torch.from_numpy(features[None]), self._kernels)[0].numpy()

    @staticmethod
    def advantage(responses: Array) -> Array:
        """(h, w): how far the best view beats the plain one, as a share of the plain response's range."""
        return (responses.max(axis=0) - responses[0]) / (np.ptp(responses[0]) + 1e-12)

    @staticmethod
    def stretch(near_target: Array) -> float:
        """The log of width over height, relative to the first box, from `respond`'s cells near the target."""
        peaks = near_target[: len(_STRETCHES)].max(axis=(1, 2))
        votes = np.exp(_DECISIVENESS * (peaks - peaks.max()) / (np.abs(peaks).max() + 1e-12))
        return float(votes @ _STRETCHES / votes.sum())

"""Grouping tracks by how they look, for MBST's context branches."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from ..boxes import Array
from .pairs import jittered

_FRAMES = 8


def cluster(backbone: nn.Module, tracks: Sequence[Path], count: int, seed: int) -> list[list[Path]]:
    """K-means on each track's mean response in the first two layers: colour, edges and texture."""
    looks = np.stack([_look(backbone, track) for track in tracks])
    looks = (looks - looks.mean(axis=0)) / (looks.std(axis=0) + 1e-6)
    cv2.setRNGSeed(seed)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, 100, 0.0)
    labels = cv2.kmeans(looks, count, np.empty(0), stop, 10, cv2.KMEANS_PP_CENTERS)[1].ravel()
    return [
        [track for track, label in zip(tracks, labels, strict=True) if label == each] for each in range(count)
    ]


@torch.no_grad()
def _look(backbone: nn.Module, path: Path) -> Array:
    random = np.random.default_rng(0)
    with np.load(path) as track:
        picks = np.linspace(0, len(track["numbers"]) - 1, _FRAMES).astype(int)
        crops = torch.stack([jittered(track[str(pick)], 127, random) for pick in picks])
    first = backbone.get_submodule("conv1")(crops.to(next(backbone.parameters()).device).float())
    second = backbone.get_submodule("conv2")(first)
    return torch.cat([layer.mean((0, 2, 3)) for layer in (first, second)]).cpu().numpy()

"""A colour prior: how much more common each colour is on the target than around it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...boxes import Array, context_side
from ...images import crop
from ..grid import Grid
from ..observation import Observation, Response
from ..option import option
from ..part import Context, Part

_SAMPLES = 64
_LEVELS = 16
_RATE = 0.087
_CORE, _RIM = 0.8, 1.2
_POSITIONS = np.arange(_SAMPLES) - (_SAMPLES - 1) / 2
_CORE_AND_BOX, _CORE_AND_RIM = np.array([[_CORE], [1]]), np.array([[_CORE], [_RIM]])
_BIN_OF_CHANNELS = np.array([[_LEVELS**2, _LEVELS, 1]], np.float32)


def _bins(image: Array) -> Array:
    return cv2.transform((image // (256 // _LEVELS)).astype(np.uint16), _BIN_OF_CHANNELS)


class Surroundings:
    """The colour bins of the square that a host searches around `pose`."""

    def __init__(self, frame: Array, pose: Array) -> None:
        side = 2 * context_side(pose[2:])
        self.centre, self._step = pose[:2], side / _SAMPLES
        self.bins = _bins(crop(frame, self.centre, (side, side), (_SAMPLES, _SAMPLES)))

    def bands(self, offsets: Array, widths: Array) -> Array:
        """(..., samples): how much of each row or column lies within bands of these centres and widths."""
        distances = np.abs(_POSITIONS - (offsets / self._step)[..., None])
        return np.minimum(np.maximum((widths / (2 * self._step) + 0.5)[..., None] - distances, 0), 1)


class ColourModel:
    def __init__(self) -> None:
        self._histograms: Array | None = None

    def learn(self, near: Surroundings, pose: Array) -> None:
        (core_x, core_y), (box_x, box_y) = near.bands(pose[:2] - near.centre, _CORE_AND_BOX * pose[2:])
        masks = core_y[:, None] * core_x, 1 - box_y[:, None] * box_x
        counts = np.array([np.bincount(near.bins.ravel(), mask.ravel(), _LEVELS**3) for mask in masks])
        counts = counts / (counts.sum(axis=1, keepdims=True) + 1e-6)
        first = self._histograms is None
        self._histograms = (
            counts if self._histograms is None else (1 - _RATE) * self._histograms + _RATE * counts
        )
        target, background = self._histograms + 1e-5
        self._likelihood = target / (target + background)
        if first:
            self._first_likelihood = self._likelihood / (counts[0] @ self._likelihood + 1e-6)

    def likelihood(self, image: Array) -> Array:
        """(H, W) from 0 to 1 for each pixel of an image."""
        return self._likelihood.take(_bins(image))

    def respond(self, near: Surroundings, grid: Grid, size: Array) -> Array:
        """(cells, cells): the mean likelihood in a box of `size` on each cell."""
        across, down = near.bands(grid.offsets[None], size[:, None])
        return _means(self._likelihood.take(near.bins), down, across)

    def first_share(self, near: Surroundings, pose: Array) -> float:
        """How much of the target's first colours a box holds. It was 1 in the first frame."""
        across, down = near.bands(pose[:2] - near.centre, _CORE * pose[None, 2:])[0, :, None]
        return _means(self._first_likelihood.take(near.bins), down, across).item()

    def fit(self, near: Surroundings, pose: Array) -> tuple[float, float]:
        """How far a box stands out from its surroundings, and how much more the target's colours spill
        over its left and right edges than over its top and bottom."""
        likelihood = self._likelihood.take(near.bins)
        bands = near.bands(pose[:2] - near.centre, _CORE_AND_RIM * pose[2:])
        bands[1] -= bands[0]
        (core, beside), (above, _) = _means(likelihood, bands[:, 1], bands[:, 0]).tolist()
        contrast = core - float(likelihood.sum()) / likelihood.size
        return contrast, (beside - above) / (max(contrast, 0) + 0.15)


def _means(image: Array, down: Array, across: Array) -> Array:
    """(m, n): the mean of `image` where each of m bands of rows crosses each of n bands of columns."""
    return down @ image @ across.T / (down.sum(1)[:, None] * across.sum(1) + 1e-3)


@dataclass(frozen=True)
class Colour(Part):
    colour_weight: float = option(
        0.0, "How strongly the target's colours steer the search.", (0, 10), search=(0, 1.2)
    )

    @property
    def enabled(self) -> bool:
        return bool(self.colour_weight)

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).model = model = ColourModel()
        model.learn(_near(context, observation.response), observation.pose)

    def bias(self, context: Context, response: Response) -> Array:
        coloured = context.memory(self).model.respond(
            _near(context, response), response.grid, response.pose[2:]
        )
        return self.colour_weight * (coloured - coloured.max())

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        model, near = context.memory(self).model, _near(context, observation.response)
        cues = dict(zip(("colour", "spill"), model.fit(near, observation.pose), strict=True))
        if context.locator.head == "linear":
            cues["first colours"] = model.first_share(near, observation.pose)
        return cues

    def learn(self, context: Context, observation: Observation) -> None:
        if observation.cache.get("learn"):
            context.memory(self).model.learn(_near(context, observation.response), observation.pose)


def _near(context: Context, response: Response) -> Surroundings:
    if "surroundings" not in response.cache:
        response.cache["surroundings"] = Surroundings(context.frame, response.pose)
    return response.cache["surroundings"]

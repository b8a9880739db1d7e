"""A colour model: how much more common each colour is on the target than around it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...boxes import Array, context_side
from ...images import crop
from ..observation import Observation, Response
from ..option import option
from ..part import GIVEN_SHARE, Context, Part
from .refinement import BoxCorrection

_SAMPLES = 64
_LEVELS = 16
_RATE = 0.1
_POSITIONS = np.arange(_SAMPLES) - (_SAMPLES - 1) / 2
# A signature has half as many levels, so that it survives a change of light, for each of three stripes.
_SIGNATURE_BINS, _STRIPES = (_LEVELS // 2) ** 3, 3
_COARSE_BIN = np.ravel_multi_index(np.indices((_LEVELS,) * 3).reshape(3, -1) // 2, (_LEVELS // 2,) * 3)
_BIN_OF_CHANNELS = np.array([[_LEVELS**2, _LEVELS, 1]], np.float32)
# Bands along one axis, in box sizes: the core, the whole box, and a strip across each of the two edges.
_BAND_CENTRES, _BAND_WIDTHS = np.array([[0], [0], [-0.5], [0.5]]), np.array([[0.8], [1], [0.3], [0.3]])


@dataclass(frozen=True)
class Colour(Part):
    colour_weight: float = option(
        0.0, "How strongly the target's colours steer the search.", (0, 10), search=(0, 1.2)
    )

    def start(self, context: Context, observation: Observation) -> None:
        memory = context.memory(self)
        memory.histograms = _histograms(context, observation)
        memory.likelihood = _likelihood(memory.histograms)
        memory.signature = signature(context, observation)

    def bias(self, context: Context, response: Response) -> Array | None:
        """The mean likelihood in a box on each cell."""
        if not self.colour_weight:
            return None
        step = _surroundings(context, response)[1]
        across, down = _bands(response.grid.offsets[None] / step, response.pose[2:, None] / step)
        means = _means(_likelihood_map(context, response), down, across)
        return self.colour_weight * (means - means.max())

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        """How far the box stands out from its surroundings, and how much it has of the first colours."""
        across, down = _box_bands(context, observation)[0]
        likelihood = _likelihood_map(context, observation.seen)
        inside = float(down @ likelihood @ across) / (float(across.sum() * down.sum()) + 1e-3)
        return {
            "colour contrast": inside - float(likelihood.sum()) / likelihood.size,
            "first signature": float(context.memory(self).signature @ signature(context, observation)),
        }

    def learn(self, context: Context, observation: Observation) -> None:
        if context.refresh_due:
            memory, histograms = context.memory(self), _histograms(context, observation)
            memory.histograms = memory.histograms + _RATE * (histograms - memory.histograms)
            memory.likelihood = _likelihood(memory.histograms)
        if context.given:
            memory = context.memory(self)
            shares = (1 - GIVEN_SHARE) * memory.signature**2 + GIVEN_SHARE * signature(
                context, observation
            ) ** 2
            memory.signature = np.sqrt(shares)


@dataclass(frozen=True)
class ColourOutline(BoxCorrection):
    """Proposes to move an edge of the box outwards if it has more of the target's colours than at first."""

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).edges = _edges(context, observation)

    def correct(self, context: Context, observation: Observation) -> Observation:
        left, right, top, bottom = (_edges(context, observation) - context.memory(self).edges).tolist()
        observation.proposals["colour edges"] = np.array(
            [right - left, bottom - top, left + right, top + bottom]
        )
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        if context.given:
            self.start(context, observation)


def _edges(context: Context, observation: Observation) -> Array:
    """The likelihood on the box's left, right, top and bottom edge, from 0 outside to about 1 in its core."""
    likelihood, bands = _likelihood_map(context, observation.seen), _box_bands(context, observation)
    means = _means(likelihood, bands[:, 1], bands[:, 0]) - float(likelihood.sum()) / likelihood.size
    return np.concatenate([means[0, 2:], means[2:, 0]]) / (max(float(means[0, 0]), 0) + 0.15)


def _likelihood_map(context: Context, response: Response) -> Array:
    if "colour likelihood" not in response.cache:
        bins = _surroundings(context, response)[0]
        response.cache["colour likelihood"] = context.memory(Colour).likelihood.take(bins)
    return response.cache["colour likelihood"]


def signature(context: Context, observation: Observation) -> Array:
    """The colours that set a box apart from its surroundings, in its top, middle and bottom.

    It holds the square roots of their shares, so the product of two is their Bhattacharyya coefficient.
    """
    if "signature" not in observation.cache:
        bins, step = _surroundings(context, observation.seen)
        bins, (across, down) = _COARSE_BIN.take(bins), _box_bands(context, observation)[0]
        rows = (_POSITIONS * step + observation.seen.pose[1] - observation.pose[1]) / observation.pose[3]
        stripes = (rows > -1 / 6).astype(int) + (rows > 1 / 6)
        places, mask = bins + _SIGNATURE_BINS * stripes[:, None], down[:, None] * across
        inside = np.bincount(places.ravel(), mask.ravel(), _STRIPES * _SIGNATURE_BINS).reshape(_STRIPES, -1)
        # The share of each colour that lies in the box. It is low for the background's colours.
        share = inside.sum(axis=0) / (np.bincount(bins.ravel(), minlength=_SIGNATURE_BINS) + 1)
        weighted = (inside * share).ravel().astype(np.float32)
        observation.cache["signature"] = np.sqrt(weighted / (weighted.sum() + 1e-6))
    return observation.cache["signature"]


def target_likelihood(context: Context, image: Array) -> Array:
    """(H, W) from 0 to 1: how likely each pixel of `image` is to belong to the target, by its colour."""
    return context.memory(Colour).likelihood.take(_bins(image))


def _bins(image: Array) -> Array:
    return cv2.transform((image // (256 // _LEVELS)).astype(np.uint16), _BIN_OF_CHANNELS)


def _surroundings(context: Context, response: Response) -> tuple[Array, float]:
    """The colour bins of the searched square, and the frame pixels between two of them."""
    if "colour bins" not in response.cache:
        side = 2 * context_side(response.pose[2:])
        patch = crop(context.frame, response.pose[:2], (side, side), (_SAMPLES, _SAMPLES))
        response.cache["colour bins"] = _bins(patch), side / _SAMPLES
    return response.cache["colour bins"]


def _box_bands(context: Context, observation: Observation) -> Array:
    """(bands, 2, samples): each band of the box, across and down."""
    if "colour bands" not in observation.cache:
        pose, step = observation.pose, _surroundings(context, observation.seen)[1]
        offset, size = (pose[:2] - observation.seen.pose[:2]) / step, pose[2:] / step
        observation.cache["colour bands"] = _bands(offset + _BAND_CENTRES * size, _BAND_WIDTHS * size)
    return observation.cache["colour bands"]


def _bands(centres: Array, widths: Array) -> Array:
    """(..., samples): how much of each row or column lies within bands of these centres and widths."""
    inside = (widths / 2 + 0.5)[..., None] - np.abs(_POSITIONS - centres[..., None])
    return np.minimum(np.maximum(inside, 0), 1).astype(np.float32)


def _means(image: Array, down: Array, across: Array) -> Array:
    """(m, n): the mean of `image` where each of m bands of rows crosses each of n bands of columns."""
    return down @ image @ across.T / (down.sum(1)[:, None] * across.sum(1) + 1e-3)


def _histograms(context: Context, observation: Observation) -> Array:
    """(2, bins): the colours in the core of the box, and outside the box."""
    (core_x, core_y), (box_x, box_y) = _box_bands(context, observation)[:2]
    bins = _surroundings(context, observation.seen)[0].ravel()
    masks = core_y[:, None] * core_x, 1 - box_y[:, None] * box_x
    counts = np.array([np.bincount(bins, mask.ravel(), _LEVELS**3) for mask in masks], np.float32)
    return counts / (counts.sum(axis=1, keepdims=True) + 1e-6)


def _likelihood(histograms: Array) -> Array:
    target, background = histograms + 1e-5
    return target / (target + background)

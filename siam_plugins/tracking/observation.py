"""What one look at one frame found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..boxes import Array, to_box
from .confidence import NO_MATCH
from .grid import Grid, subcell_peak


@dataclass
class Response:
    """The network's view of one search region.

    Attributes:
        pose: the pose around which it was cropped.
        scores: (cells, cells), the first template's raw response at the middle scale or the best anchor.
        spread: the highest score less the lowest, at the best scale or over all anchors.
        features: (C, H, W).
        pyramid: (scales, cells, cells), a linear head's raw response at every scale.
        decode: gives the pose that the head fits at a row and a column, where we know how it codes boxes.
        scale_bias: (scales,), what other branches add to each scale, as a share of the highest score.
        cache: what parts have computed from this response, so that their hooks can share it.
    """

    pose: Array
    grid: Grid
    scores: Array
    spread: float
    features: Array
    pyramid: Array | None = None
    decode: Callable[[int, int], Array] | None = None
    scale_bias: Array | None = None
    cache: dict[str, Any] = field(default_factory=dict)

    @property
    def flat(self) -> bool:
        return not self.spread > 1e-6 * abs(self.scores[0, 0])

    def pose_at(self, row: int, column: int) -> Array:
        """The pose that the head fits at one cell, or else the peak there with the searched size."""
        if self.decode and np.isfinite(fitted := self.decode(row, column)).all():
            fitted[2:] = np.minimum(np.maximum(fitted[2:], self.pose[2:] / 2), 2 * self.pose[2:])
            return fitted
        return np.concatenate([self.grid.point(subcell_peak(self.scores, row, column)), self.pose[2:]])

    def observe(self, row: int, column: int) -> "Observation":
        pose = self.pose_at(row, column)
        return Observation(pose, to_box(pose), self)

    def scaled(self, grid: Grid) -> Array:
        """The scores from 0 to 1, on another grid."""
        across, down = self.grid.weights(grid.centre[:, None] + grid.offsets)
        return down @ ((self.scores - self.scores.min()) / (np.ptp(self.scores) + 1e-12)) @ across.T

    def scale_peaks(self, point: Array) -> Array:
        """Each scale's peak near a point in the frame, as a share of the best. Empty without a pyramid."""
        if self.pyramid is None:
            return np.empty(0)
        rows, columns = self.grid.around(point)
        peaks = self.pyramid[:, rows, columns].max(axis=(1, 2))
        return peaks / (np.abs(peaks).max() + 1e-12)


@dataclass
class Observation:
    """A box, and what is known about it.

    Attributes:
        pose: the centre and size from which the host goes on.
        box: the 0-based box to report.
        response: None if the host answered without its network, as a fork that skips frames does.
        result: what the host returned.
        changed: whether `box` differs from the one in `result`.
        cues: the parts' measurements at `pose`.
        proposals: the parts' corrections of the box: x and y in box sizes, log width and log height.
        match: the log-odds that the box is on the target, from this frame alone.
        history, log_odds: the history of matches with this one, and the log-odds that it gives.
        jumped: whether `pose` is somewhere else than the host was following.
        recovered: whether `box` is somewhere else than was reported before.
        disputed: whether `box` belongs to a second hypothesis that is not proven yet.
        dispute: the box and the cues of this frame's second hypothesis, if there was one.
        cache: what parts have computed at `pose`, so that their hooks can share it.
    """

    pose: Array
    box: Array
    response: Response | None
    result: Any = None
    changed: bool = False
    cues: dict[str, float] = field(default_factory=dict)
    proposals: dict[str, Array] = field(default_factory=dict)
    match: float = NO_MATCH
    history: dict[str, float] = field(default_factory=dict)
    log_odds: float = NO_MATCH
    jumped: bool = False
    recovered: bool = False
    disputed: bool = False
    dispute: tuple[Array, dict[str, float]] | None = None
    cache: dict[str, Any] = field(default_factory=dict)

    @property
    def seen(self) -> Response:
        """The response. Parts are shown only observations that have one."""
        assert self.response is not None
        return self.response

    @property
    def cell(self) -> tuple[int, int]:
        """The row and column of the highest score at the box's centre."""
        if "cell" not in self.cache:
            self.cache["cell"] = self.seen.grid.best_near(self.seen.scores, self.pose[:2])
        return self.cache["cell"]

    @property
    def peak(self) -> float:
        return float(self.seen.scores[self.cell])

    def rival(self) -> tuple[float, int, int]:
        """The score, row and column of the best cell away from the box."""
        if "rival" not in self.cache:
            grid, scores = self.seen.grid, self.seen.scores.copy()
            scores[grid.around(self.pose[:2], max(2, round(self.pose[2:].max() / 2 / grid.step)))] = (
                scores.min()
            )
            row, column = divmod(int(scores.argmax()), scores.shape[1])
            self.cache["rival"] = float(scores[row, column]), row, column
        return self.cache["rival"]

    def offset_to(self, pose: Array) -> Array:
        """Another estimate of the pose, as a proposal."""
        (x, y, width, height), new = self.pose.tolist(), pose.tolist()
        return np.array(
            [(new[0] - x) / width, (new[1] - y) / height, math.log(new[2] / width), math.log(new[3] / height)]
        )

    def move(self, pose: Array) -> None:
        """Move both the reported box and the host to `pose`."""
        self.report(pose)
        self.pose = pose.copy()

    def report(self, pose: Array) -> None:
        """Move the reported box as far as `pose` is from the observation's. The host does not follow.

        The box is moved and not replaced, so that a fork's own last changes to its box remain.
        """
        new, old = pose.tolist(), self.pose.tolist()
        if new != old:
            x, y, width, height = self.box.tolist()
            wide, high = width / old[2] * new[2], height / old[3] * new[3]
            corner = x + (new[0] - old[0]) + (width - wide) / 2, y + (new[1] - old[1]) + (height - high) / 2
            self.box, self.changed = np.array([*corner, wide, high]), True

"""What one look at one frame found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..boxes import Array
from .grid import Grid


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
        cache: what parts have computed from this response, so that their hooks can share it.
    """

    pose: Array
    grid: Grid
    scores: Array
    spread: float
    features: Array
    pyramid: Array | None = None
    decode: Callable[[int, int], Array] | None = None
    cache: dict[str, Any] = field(default_factory=dict)

    @property
    def flat(self) -> bool:
        return not self.spread > 1e-6 * abs(self.scores[0, 0])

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
        recovered: whether the box has jumped to another place in this frame.
        cues: the parts' measurements at `pose`.
        log_odds: that the box is on the target.
        cache: what parts have computed at `pose`, so that their hooks can share it.
    """

    pose: Array
    box: Array
    response: Response | None
    result: Any = None
    changed: bool = False
    recovered: bool = False
    cues: dict[str, float] = field(default_factory=dict)
    log_odds: float = -6.0
    cache: dict[str, Any] = field(default_factory=dict)
    verdict: Any = None
    confidence: float = 1.0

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

"""What one look at one frame found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..boxes import Array
from .colour import Surroundings
from .confidence import Verdict
from .grid import Grid
from .likeness import Description


@dataclass
class Response:
    """The evidence in one search region. Maps are (cells, cells), and None where that part is off.

    Attributes:
        first: the first template's raw response, at the middle scale or each cell's best anchor.
        spread: its highest less its lowest value, at the best scale or over all anchors.
        features: (C, H, W).
        pyramid: (scales, cells, cells), a linear head's raw response at every scale.
    """

    grid: Grid
    first: Array
    spread: float
    features: Array
    pyramid: Array | None = None
    filtered: Array | None = None
    views: Array | None = None
    near: Surroundings | None = None

    @property
    def flat(self) -> bool:
        return not self.spread > 1e-6 * abs(self.first[0, 0])

    def scaled(self, grid: Grid) -> Array:
        """`first` from 0 to 1, on another grid."""
        across, down = self.grid.weights(grid.centre[:, None] + grid.offsets)
        return down @ ((self.first - self.first.min()) / (np.ptp(self.first) + 1e-12)) @ across.T

    def scale_peaks(self, point: Array) -> Array:
        """Each scale's peak near a point in the frame, as a share of the best. Empty without a pyramid."""
        if self.pyramid is None:
            return np.empty(0)
        rows, columns = self.grid.around(point)
        peaks = self.pyramid[:, rows, columns].max(axis=(1, 2))
        return peaks / (np.abs(peaks).max() + 1e-12)


@dataclass
class Sighting:
    """A host's answer.

    Attributes:
        result, score: what the host returned, and its own score.
        box, pose: the 0-based box to report, and where the host goes on from.
        response: None if the host answered without its network, as a fork that skips frames does.
        cues, description, spill, stretch: measurements at `pose`.
        verdict, confidence: from this frame alone, and with the frames before it.
    """

    result: Any
    score: float | None
    box: Array
    pose: Array
    response: Response | None
    moved: bool = False
    cues: dict[str, float] = field(default_factory=dict)
    description: Description = ()
    spill: float | None = None
    stretch: float | None = None
    verdict: Verdict = field(default_factory=Verdict)
    confidence: float = 1.0

    @property
    def spread(self) -> float:
        return self.response.spread if self.response else 0.0

    def move(self, pose: Array) -> None:
        """Change the pose, and the box by as much, so that a fork's last touches to its box remain."""
        new, old = pose.tolist(), self.pose.tolist()
        if new != old:
            x, y, width, height = self.box.tolist()
            wide, high = width / old[2] * new[2], height / old[3] * new[3]
            corner = x + (new[0] - old[0]) + (width - wide) / 2, y + (new[1] - old[1]) + (height - high) / 2
            self.box, self.pose, self.moved = np.array([*corner, wide, high]), pose.copy(), True

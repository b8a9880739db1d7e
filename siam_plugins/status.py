"""What a wrapper reports about its latest frame."""

from dataclasses import dataclass
from enum import Enum


class State(str, Enum):
    """Compares equal to its plain string: `state == "lost"`."""

    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Status:
    """The latest result, in the same terms for every host.

    Attributes:
        box: 0-based x, y, width, height.
        confidence: 0 to 1, how likely the box is to be on the target.
        state: tracking, uncertain or lost.
        branch: the name of the branch that produced the box.
        velocity: the target's smoothed motion along x and y, in pixels a frame.
        recovered: whether the box jumped to another place in this frame.
    """

    box: tuple[float, float, float, float]
    confidence: float
    state: State
    branch: str
    velocity: tuple[float, float] = (0.0, 0.0)
    recovered: bool = False

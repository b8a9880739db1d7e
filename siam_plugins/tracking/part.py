"""The base class of parts, and the context in which their hooks run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ..boxes import Array
from .locator import Locator
from .observation import Observation, Response
from .state import TargetState


@dataclass
class Context:
    """One frame of one target.

    Attributes:
        frame: (H, W, 3) uint8, in the host's colour order.
        previous: the target's pose before this frame.
        probe: takes an extra look around a pose and judges it. It gives None if the host allows none.
        taken: the boxes of other targets, which this one must not jump to.
        trusted: whether this frame's box is good enough to learn from. It is set before `learn`.
    """

    frame: Array
    target: TargetState
    locator: Locator
    profile: Any
    previous: Array
    probe: Callable[["Context", Array], Observation | None]
    taken: Sequence[Array] = ()
    trusted: bool = False
    call: Any = None

    def memory(self, part: "Part | type[Part]") -> SimpleNamespace:
        """Where a part keeps its values for this target: numbers, text, arrays, and lists or dicts of them."""
        name = (part if isinstance(part, type) else type(part)).__name__
        if name not in self.target.parts:
            self.target.parts[name] = SimpleNamespace()
        return self.target.parts[name]


class Part:
    """One step of the algorithm. A subclass overrides only the hooks that it needs.

    One instance serves many targets, so it holds options alone. What it learns goes in `context.memory(self)`.
    """

    @property
    def enabled(self) -> bool:
        """False if its options leave it nothing to do."""
        return True

    def start(self, context: Context, observation: Observation) -> None:
        """Meet a new target. The observation's pose is the box that the user gave."""

    def predict(self, context: Context, prediction: Array) -> Array:
        """The pose around which the host should search."""
        return prediction

    def bias(self, context: Context, response: Response) -> Array | None:
        """A (cells, cells) map to add to the response before the host reads it, as a share of its range."""
        return None

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        """Named measurements of a box. This also runs on extra looks, so it must not learn."""
        return {}

    def correct(self, context: Context, observation: Observation) -> Observation:
        """Change the box with `observation.move` or `observation.report`, or return another observation."""
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        """Take in the frame's final box. `context.trusted` says whether it is likely to be right."""

    def reset(self, context: Context) -> None:
        """The user has moved the target, or the frame size has changed. Forget positions, but not looks."""

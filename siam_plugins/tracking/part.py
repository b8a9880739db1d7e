"""The base class of parts, and the context in which their hooks run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

from ..boxes import Array
from .locator import Locator
from .observation import Observation, Response
from .profile import Profile
from .state import TargetState

GIVEN_SHARE = 0.5  # a corrected box counts for as much as all earlier boxes together
_REFRESH = 5  # frames


@dataclass
class Context:
    """One frame of one target.

    Attributes:
        frame: (H, W, 3) uint8, in the host's colour order.
        target: its pose is the previous frame's until `learn`.
        judge: fills in an observation's cues, match and log-odds.
        taken: the boxes of other targets, which this one must not jump to.
        trusted: whether this frame's box is good enough to learn from. It is set before `learn`.
        given: whether this frame's box is a correction from the user.
    """

    frame: Array
    target: TargetState
    locator: Locator
    profile: Profile
    judge: Callable[["Context", Observation], None]
    taken: Sequence[Array] = ()
    trusted: bool = False
    given: bool = False

    @property
    def refresh_due(self) -> bool:
        """Whether models that are slow to train should learn from this frame."""
        return self.given or (self.trusted and self.target.frames % _REFRESH == 0)

    def memory(self, part: "Part | type[Part]") -> SimpleNamespace:
        """See `TargetState.memory`."""
        return self.target.memory(part)

    def probe(self, pose: Array) -> Observation | None:
        """The best box near `pose`, from one more pass of the network. None if the host allows none."""
        return self.locator.probe(self.frame, pose, self.target.recent_template)


class Part:
    """One step of the algorithm. A subclass overrides only the hooks that it needs.

    One instance serves many targets, so it holds only options. It keeps the rest in `context.memory(self)`.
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
        """Take in the final box of every frame. `context.trusted` says whether it is likely to be right."""

    def reset(self, target: TargetState) -> None:
        """The target was moved, by the user or by a jump, or the frame size changed. Forget positions."""

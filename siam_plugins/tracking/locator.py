"""What the pipeline asks of a locator."""

from collections.abc import Callable
from typing import Any, Protocol

from ..boxes import Array
from .observation import Observation, Response

# From a response to the map that is added to it, as a share of its range. None leaves it unchanged.
Bias = Callable[[Response], Array | None]


class Locator(Protocol):
    """Turns a frame and a pose into an observation."""

    name: str
    head: str
    """"linear" for a plain correlation over scales, or "logit" for a head that also fits the box."""
    colour: str
    """The channel order of its frames, "bgr" or "rgb"."""

    @property
    def searching(self) -> bool:
        """Whether the host itself has given the target up and is searching for it."""

    @property
    def network_shape(self) -> tuple[Any, ...]:
        """Equal for networks of one architecture, whose responses have about the same scale."""

    def get_pose(self) -> Array: ...

    def set_pose(self, pose: Array) -> None: ...

    def get_template(self) -> Any:
        """The first template."""

    def locate(self, frame: Array, recent_template: Any, bias: Bias, call: Any) -> Observation:
        """Track one frame from the current pose. `call` holds the user's other arguments for the host."""

    def probe(self, frame: Array, pose: Array, recent_template: Any) -> Observation | None:
        """An extra look around `pose` that leaves the host untouched. None if this host allows none."""

    def result(self, frame: Array, observation: Observation, confidence: float) -> Any:
        """The observation's box in the type that the host returns."""

    def embed(self, frame: Array) -> Any:
        """A template of what is at the current pose."""

    def blend(self, start: Any, end: Any, share: float) -> Any:
        """A template that is `share` of the way from `start` to `end`."""

    def embed_warped(self, frame: Array, warps: Array) -> Array | None:
        """(n, C, k, k) kernels of the template's crop under (n, 2, 2) warps. None if it cannot be cropped."""

    def correlate(self, features: Array, kernels: Array) -> Array:
        """(C, H, W) and (n, C, k, k) to (n, h, w)."""

"""The adapter contract: everything that the core needs to know about one family of trackers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal, Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from ..boxes import Array
from ..errors import InputError
from ..files import PathLike
from .box_coding import BoxCoding
from .private import Substitutes
from .repairs import LegacyTorch

# A head's raw outputs by role. "cls" is (scales, 1, h, w) scores or logits, or (1, 2 * anchors, h, w)
# logits with the background first. "cen" and "loc" are optional, and other keys pass through.
Maps: TypeAlias = dict[str, Any]
# Whatever the host keeps of a target: a tensor, or lists and dicts of them.
Template: TypeAlias = Any


class Tap(Protocol):
    """What a seam calls in place of the host's network."""

    def embed_template(self, *inputs: Any) -> Template: ...

    def embed_search(self, crop: Tensor) -> Tensor: ...

    def respond(self, search: Any, template: Template) -> Maps: ...

    def stay_eager(self, reason: str) -> None:
        """The search step depends on something that a compiled graph would hold fixed."""


class Adapter(ABC):
    """Upstream knowledge, and no algorithm. An instance serves one tracker object."""

    name: ClassVar[str]
    looks_for: ClassVar[str]
    """What `matches` tests, in words, for the error on an unknown tracker."""
    head: ClassVar[Literal["linear", "logit"]] = "logit"
    """"linear" for a plain correlation over a scale pyramid, "logit" for a head that also fits a box."""
    colour: ClassVar[Literal["bgr", "rgb"]] = "bgr"
    origin: ClassVar[int] = 0
    """The number of the first pixel in the host's boxes."""
    step_method: ClassVar[str] = "track"
    network_attribute: ClassVar[str] = "model"
    needs_legacy_torch: ClassVar[bool] = False
    """Whether the host hard-codes `.cuda()` or calls `.ptp()`."""
    traceable_template: ClassVar[bool] = True
    """False where `embed_template` is known to need PyTorch itself."""
    embeds_apart: ClassVar[bool] = False
    """Whether the host embeds the search region and compares it in two calls."""
    target_fields: ClassVar[tuple[str, ...]] = ()
    """The host's attributes that describe its target, apart from the template. Saved states hold them."""
    other_fields: ClassVar[tuple[str, ...]] = ()
    """Attributes that the host assigns, but that a saved state needs no plain copy of."""
    cfg: Any = None
    """Where the upstream keeps its settings in a global: this adapter's snapshot of them."""

    def __init__(self, host: Any) -> None:
        self.host = host
        self.network: nn.Module = getattr(host, self.network_attribute)

    # Recognising and building a host

    @classmethod
    @abstractmethod
    def matches(cls, host: Any) -> bool:
        """Whether `host` has this family's structure. Class and module names prove nothing."""

    @classmethod
    @abstractmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        """Build the stock tracker. With `weights` None, its network is left as constructed."""

    @classmethod
    def refuse_config(cls, config: Any) -> None:
        if config is not None:
            raise InputError(f"The tracker {cls.name!r} takes no config file.")

    # The host's state

    @property
    @abstractmethod
    def initialised(self) -> bool:
        """Whether the host has a target."""

    @abstractmethod
    def get_pose(self) -> Array:
        """The target's 0-based centre x, centre y, width and height."""

    @abstractmethod
    def set_pose(self, pose: Array) -> None:
        """Move the target, and whatever the host derives from its size."""

    @property
    @abstractmethod
    def cell_size(self) -> float:
        """Frame pixels between neighbouring response cells, at the current pose."""

    @property
    def searching(self) -> bool:
        """Whether the host itself has given the target up, so that nothing may be learnt."""
        return False

    @property
    def thresholds_score(self) -> bool:
        """Whether the host compares its best score with thresholds, so that steering must not lower it."""
        return False

    def reset(self) -> None:  # noqa: B027
        """Called before each `init`. Clear what the host would wrongly carry over from its last target."""

    def get_state(self) -> dict[str, Any]:
        """The target apart from its template: arrays, numbers, text, and lists or dicts of them."""
        return {name: value for name, value in vars(self.host).items() if name in self.target_fields}

    def set_state(self, state: dict[str, Any]) -> None:
        """Take up what `get_state` gave. This host may never have been initialised."""
        vars(self.host).update(state)

    def set_frame_size(self, width: int, height: int) -> None:  # noqa: B027
        """The frames have another size from now on. Needed where the host remembers the first frame's."""

    def settings(self) -> dict[str, str]:
        """The host's tracking settings as text, for baselines and for telling results apart."""
        cfg = getattr(self.host, "cfg", {})
        values = cfg._asdict() if hasattr(cfg, "_asdict") else getattr(cfg, "__dict__", cfg)
        return {name: str(value) for name, value in values.items()}

    def step_arguments(self) -> tuple[Any, ...]:
        """What to pass after the frame when we, and not the user, call the per-frame method."""
        return ()

    @abstractmethod
    def read_result(self, result: Any) -> tuple[Array, float | None]:
        """The 0-based box in a per-frame result, and the host's own score if it has one."""

    @abstractmethod
    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        """A per-frame result for a 0-based box. Other fields come from the result `like`, if given."""

    # The seam

    @abstractmethod
    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        """Route the host's network calls through `tap`. The host is a private copy, with a private class."""

    @abstractmethod
    def get_template(self) -> Template:
        """The first template."""

    @abstractmethod
    def set_template(self, template: Template) -> None: ...

    @abstractmethod
    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        """The host's own template crop at its current pose, as arguments for `embed_template`."""

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...] | None:
        """A search crop around `pose` at one scale, as the network's arguments. It must not change the host.

        Without it there is no recovery, and confidence takes its reference from the second frame.
        """
        return None

    @property
    def box_coding(self) -> BoxCoding | None:
        """How the head's "loc" map codes boxes. Without it, an extra look finds no size."""
        return None

    def leaving_no_trace(self) -> AbstractContextManager[Any]:
        """Inside, `respond` keeps no change that the network makes to its own attributes."""
        return nullcontext()

    # Pure tensor functions, which engines compile

    @abstractmethod
    def embed_template(self, *inputs: Any) -> Template: ...

    def embed_search(self, crop: Tensor) -> Tensor:
        """Needed only with `embeds_apart`."""
        raise NotImplementedError

    @abstractmethod
    def respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        """The search features (scales, C, H, W), embedded once, and one response for each template."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def host_box(self, box: Array) -> Array:
        """A 0-based box as the host numbers it."""
        return box + self.origin * np.array((1, 1, 0, 0))

    def repairs(self) -> AbstractContextManager[Any]:
        """The context in which the host's code runs."""
        return LegacyTorch(self.device) if self.needs_legacy_torch else nullcontext()


def has(subject: Any, *paths: str) -> bool:
    """Whether `subject` has each of these dotted attributes."""
    for path in paths:
        value = subject
        for name in path.split("."):
            if not hasattr(value, name):
                return False
            value = getattr(value, name)
    return True


def method_global(host: Any, name: str) -> Any:
    """A global as the host's own methods see it, or None. Looking up by module name finds other forks."""
    for cls in type(host).__mro__:
        for member in vars(cls).values():
            namespace = getattr(getattr(member, "__wrapped__", member), "__globals__", {})
            if name in namespace and not namespace["__name__"].startswith(("siam_adapters", "siam_plugins")):
                return namespace[name]
    return None

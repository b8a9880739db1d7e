"""A private copy of the user's tracker, and the only place where its methods are called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

import cv2
import numpy as np
import torch

from ..errors import UnsupportedTrackerError
from .adapter import Tap
from .private import Substitutes, copied, private_class, rebound, repoint_helpers, subclass
from .registry import find_adapter
from .repairs import FAST_NUMPY, NUMPY, OPENCV

_MODULE_PLUMBING = frozenset(vars(torch.nn.Module()))


@dataclass(frozen=True)
class Call:
    """What the user passed to a host's method beyond the frame and the box."""

    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)


class HostCopy:
    """Shares the tracker's weights and nothing else.

    Args:
        tracker: the user's tracker, which is only read.
        front: a class to put ahead of the host's, for the copy that the user will hold.

    Attributes:
        host: the copy itself.
        gradients: whether the host's own code runs with autograd on, as a fork that learns online needs.
    """

    def __init__(self, tracker: Any, front: type | None = None) -> None:
        adapter_class = find_adapter(tracker)
        self._substitutes = substitutes = Substitutes()
        for original, substitute in ((np, FAST_NUMPY), (NUMPY, FAST_NUMPY), (cv2, OPENCV)):
            substitutes.add(original, substitute)

        state = dict(vars(tracker))
        overrides = _take_overrides(state, tracker, ("init", adapter_class.step_method))
        self.host_class: Any = subclass(private_class(type(tracker), substitutes), **overrides)
        self.host: Any = object.__new__(subclass(front, self.host_class) if front else self.host_class)
        for key, value in state.items():
            self.host.__dict__[key] = copied(rebound(value, tracker, self.host) if callable(value) else value)
        self.adapter = adapter_class(self.host)
        self.adapter.network.eval()
        self.gradients = False

    def connect(self, tap: Tap, cfg: Any) -> None:
        """Route the host's network calls through `tap`."""
        self.adapter.connect(tap, self._substitutes, cfg)
        repoint_helpers(self.host, self.adapter.network, self.view)

    @property
    def view(self) -> torch.nn.Module:
        """What the host holds in place of its network."""
        return getattr(self.host, self.adapter.network_attribute)

    def run(self, method: str, call: Call, *leading: Any) -> Any:
        with torch.set_grad_enabled(self.gradients):
            return getattr(self.host_class, method)(self.host, *leading, *call.args, **call.kwargs)

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """A copy of the host's attributes, and what it has left on its view of the network."""
        state = dict(vars(self.host))
        view = state.pop(self.adapter.network_attribute)
        return copied(state), {name: value for name, value in vars(view).items() if _is_state(name, value)}

    def restore(self, snapshot: tuple[dict[str, Any], dict[str, Any]]) -> None:
        state, name = vars(self.host), self.adapter.network_attribute
        view = state[name]
        state.clear()
        state.update(snapshot[0], **{name: view})
        for stale in [key for key, value in vars(view).items() if _is_state(key, value)]:
            del vars(view)[stale]
        vars(view).update(snapshot[1])

    def take_state(self, other: "HostCopy") -> None:
        """Become an independent twin of another copy of the same tracker."""
        self.restore(other.snapshot())
        repoint_helpers(self.host, other.view, self.view)
        if other.adapter.initialised:
            self.adapter.set_template(other.adapter.get_template())


def _is_state(name: str, value: Any) -> bool:
    return name not in _MODULE_PLUMBING and not callable(value)


def _take_overrides(state: dict[str, Any], tracker: Any, names: Sequence[str]) -> dict[str, Any]:
    """Methods that were replaced on the instance. On the class, they no longer hide the wrapper's."""
    overrides = {}
    for name in state.keys() & names:
        method = state.pop(name)
        if not (isinstance(method, MethodType) and method.__self__ is tracker):
            raise UnsupportedTrackerError(
                f"This tracker's {name} was replaced by a function that is tied to the original object. "
                "Override it in a subclass instead, or replace it after wrapping."
            )
        overrides[name] = method.__func__
    return overrides

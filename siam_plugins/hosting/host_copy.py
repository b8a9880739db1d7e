"""A private copy of the user's tracker, and the only place where its methods are called."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
        layers: every module of its network.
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
        self._assigned: set[str] = set()

    def connect(self, tap: Tap, cfg: Any) -> None:
        """Route the host's network calls through `tap`."""
        self.adapter.connect(tap, self._substitutes, cfg)
        repoint_helpers(self.host, self.adapter.network, self.view)
        self.layers = list({*self.adapter.network.modules(), *self.view.modules()})

    @property
    def view(self) -> torch.nn.Module:
        """What the host holds in place of its network."""
        return getattr(self.host, self.adapter.network_attribute)

    def run(self, method: str, call: Call, *leading: Any) -> Any:
        attributes = vars(self.host)
        before = dict(attributes)
        with torch.set_grad_enabled(self.gradients):
            result = getattr(self.host_class, method)(self.host, *leading, *call.args, **call.kwargs)
        self._assigned.update(
            name for name, value in attributes.items() if before.get(name, before) is not value
        )
        return result

    @contextmanager
    def scratch_state(self) -> Iterator[None]:
        """Inside, the host works on copies of its attributes. Afterwards it has the originals again."""
        originals, assigned = self._attributes(), set(self._assigned)
        self._replace(copied(originals[0]), originals[1])
        try:
            yield
        finally:
            self._replace(*originals)
            self._assigned = assigned

    def take_state(self, other: "HostCopy") -> None:
        """Become an independent twin of another copy of the same tracker."""
        own, on_view = other._attributes()
        self._replace(copied(own), on_view)
        self._assigned = set(other._assigned)
        repoint_helpers(self.host, other.view, self.view)
        if other.adapter.initialised:
            self.adapter.set_template(other.adapter.get_template())

    def get_state(self) -> dict[str, Any]:
        """The fields that the adapter declares, and any others that a fork's own methods have assigned."""
        known = {*self.adapter.target_fields, *self.adapter.other_fields}
        more = {name: value for name, value in vars(self.host).items() if name in self._assigned - known}
        return {"declared": self.adapter.get_state(), "attributes": more}

    def set_state(self, state: dict[str, Any]) -> None:
        self.adapter.reset()
        self.adapter.set_state(state["declared"])
        vars(self.host).update(state["attributes"])
        self._assigned.update(state["attributes"])

    def _attributes(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The host's attributes, and what it has left on its view of the network."""
        own = dict(vars(self.host))
        view = own.pop(self.adapter.network_attribute)
        return own, {name: value for name, value in vars(view).items() if _is_state(name, value)}

    def _replace(self, own: dict[str, Any], on_view: dict[str, Any]) -> None:
        view = self.view
        vars(self.host).clear()
        vars(self.host).update(own, **{self.adapter.network_attribute: view})
        for stale in [name for name, value in vars(view).items() if _is_state(name, value)]:
            del vars(view)[stale]
        vars(view).update(on_view)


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

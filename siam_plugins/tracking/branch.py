"""One host, privately copied, with its network calls routed through an engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import MethodType
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ..boxes import Array
from ..engines import Runner
from ..errors import UnsupportedTrackerError
from ..hosting.adapter import Maps, Template
from ..hosting.private import Substitutes, copied, private_class, rebound, subclass
from ..hosting.registry import find_adapter
from ..hosting.repairs import FAST_NUMPY, NUMPY, OPENCV
from ..options import Options, resolve
from .fusion import fused_outputs


@dataclass(frozen=True)
class Call:
    """What the user passed to a host's method beyond the frame and the box."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


Responder = Callable[[Any, Template], Maps]


class Branch:
    """Runs the host's own `init` and per-frame method. While it tracks, a `Responder` answers its seam.

    Args:
        tracker: the user's tracker, which is only read.
        front: a class to put ahead of the host's, for the branch that the user will hold.
    """

    def __init__(self, tracker: Any, name: str, options: dict[str, Any], cfg: Any, front: type | None) -> None:
        adapter_class = find_adapter(tracker)
        self.name = name
        self.options: Options = resolve(options, adapter_class.head)
        substitutes = Substitutes()
        for original, substitute in ((np, FAST_NUMPY), (NUMPY, FAST_NUMPY), (cv2, OPENCV)):
            substitutes.add(original, substitute)

        state = dict(vars(tracker))
        overrides = _take_overrides(state, tracker, ("init", adapter_class.step_method))
        self.host_class: Any = subclass(private_class(type(tracker), substitutes), **overrides)
        own_class = subclass(front, self.host_class) if front else self.host_class
        self.host: Any = object.__new__(own_class)
        for key, value in state.items():
            vars(self.host)[key] = copied(rebound(value, tracker, self.host) if callable(value) else value)

        self.adapter = adapter = adapter_class(self.host)
        adapter.network.eval()
        self._responder: Responder | None = None
        engine = (adapter.network, self.options.engine, self.options.precision)
        self.runners = {
            "template": Runner("The template step", adapter.embed_template, *engine),
            "embed": Runner("The search embedding", adapter.embed_search, *engine),
            "search": Runner("The search step", self.fused_search, *engine, variant=self._fusion_key()),
        }
        adapter.connect(self, substitutes, cfg)

    @property
    def main_runner(self) -> Runner:
        """The runner that does most of a frame's work."""
        return self.runners["embed" if self.runners["embed"].used else "search"]

    # What the adapter's seam calls

    def embed_template(self, *inputs: Any) -> Template:
        with torch.no_grad():
            return self.runners["template"](*inputs)

    def embed_search(self, crop: Tensor) -> Tensor:
        with torch.no_grad():
            return self.runners["embed"](crop)

    def respond(self, search: Any, template: Template) -> Maps:
        if self._responder:
            return self._responder(search, template)
        with torch.no_grad():
            return self.search(search, [template])["maps"]

    # What the algorithms call

    def search(self, search: Any, templates: Sequence[Template]) -> dict[str, Any]:
        return self.runners["search"](search, list(templates))

    def fused_search(self, search: Any, templates: Sequence[Template]) -> dict[str, Any]:
        """The pure per-frame function. Fusion is inside it, so a compiler drops what fusion never reads."""
        return fused_outputs(*self.adapter.respond(search, templates), self.options)

    def init(self, frame: Array, box: Any, call: Call | None) -> Any:
        """`box` is in the host's own convention."""
        for runner in self.runners.values():
            runner.forget()
        self.adapter.reset()
        call = call or Call((), {})
        return self.host_class.init(self.host, frame, box, *call.args, **call.kwargs)

    def step(self, frame: Array, call: Call | None, responder: Responder) -> Any:
        call = call or Call(self.adapter.step_arguments(), {})
        self._responder = responder
        try:
            return getattr(self.host_class, self.adapter.step_method)(self.host, frame, *call.args, **call.kwargs)
        finally:
            self._responder = None

    def crop_template(self, frame: Array) -> Template:
        """A template of whatever is at the host's current pose."""
        return self.embed_template(*self.adapter.template_inputs(frame))

    def snapshot(self) -> dict[str, Any]:
        """The host's state, apart from its network."""
        state = vars(self.host)
        return copied({key: state[key] for key in state if key != self.adapter.network_attribute})

    def restore(self, snapshot: dict[str, Any]) -> None:
        state = vars(self.host)
        network = state[self.adapter.network_attribute]
        state.clear()
        state.update(snapshot, **{self.adapter.network_attribute: network})

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever the host does inside leaves no trace on it."""
        before = self.snapshot()
        try:
            yield
        finally:
            self.restore(before)

    def _fusion_key(self) -> tuple[Any, ...]:
        options = self.options
        return (options.weight, options.centerness_weight, options.regression_share, options.normalise)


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

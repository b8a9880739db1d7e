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
from torch.utils._pytree import tree_map_only

from ..boxes import Array, to_box
from ..engines import Runner
from ..engines.runner import disagreement, tensors_in
from ..errors import UnsupportedTrackerError
from ..hosting.adapter import Maps, Template
from ..hosting.private import Substitutes, copied, private_class, rebound, repoint_helpers, subclass
from ..hosting.registry import find_adapter
from ..hosting.repairs import FAST_NUMPY, NUMPY, OPENCV
from ..options import Options, resolve
from .fusion import fused_outputs
from .pyramid import can_be_lean, embed_lean


@dataclass(frozen=True)
class Call:
    """What the user passed to a host's method beyond the frame and the box."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


_MODULE_PLUMBING = frozenset(vars(torch.nn.Module()))
_SAME_CROP = 0.01
Responder = Callable[[Any, Template], Maps]


class Branch:
    """Runs the host's own `init` and per-frame method. While it tracks, a `Responder` answers its seam.

    Args:
        tracker: the user's tracker, which is only read.
        front: a class to put ahead of the host's, for the branch that the user will hold.

    Attributes:
        gradients: whether the host's own code runs with autograd on, as a fork that learns online needs.
    """

    def __init__(
        self, tracker: Any, name: str, options: dict[str, Any], cfg: Any, front: type | None
    ) -> None:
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
            self.host.__dict__[key] = copied(rebound(value, tracker, self.host) if callable(value) else value)

        self.adapter = adapter = adapter_class(self.host)
        adapter.network.eval()
        self.gradients = False
        self._responder: Responder | None = None
        self._template_inputs: tuple[Any, ...] = ()
        self._lean: dict[torch.Size, bool] = {}
        self.crops_like_host, self._init_call = True, Call((), {})
        engine = (adapter.network, self.options.engine, self.options.precision)
        eager = (adapter.network, "eager", "fp32")
        self.runners = {
            "template": Runner(
                "The template step",
                adapter.embed_template,
                *(engine if adapter.traceable_template else eager),
            ),
            "embed": Runner("The search embedding", self.embed_scales, *engine),
            "search": Runner("The search step", self.fused_search, *engine, variant=self._fusion_key()),
        }
        adapter.connect(self, substitutes, cfg)
        repoint_helpers(self.host, adapter.network, self._view)

    @property
    def _view(self) -> torch.nn.Module:
        """What the host holds in place of its network."""
        return getattr(self.host, self.adapter.network_attribute)

    @property
    def main_runner(self) -> Runner:
        """The runner that does most of a frame's work."""
        return self.runners["embed" if self.runners["embed"].used else "search"]

    # What the adapter's seam calls

    def embed_template(self, *inputs: Any) -> Template:
        self._template_inputs = tree_map_only(Tensor, torch.clone, inputs)
        with torch.no_grad():
            return self.runners["template"](*inputs)

    def embed_search(self, crop: Tensor) -> Tensor:
        with torch.no_grad():
            return self.runners["embed"](crop, self.is_lean(crop))

    def respond(self, search: Any, template: Template) -> Maps:
        with torch.no_grad():
            if self._responder:
                return self._responder(search, template)
            return self.search(search, [template])["maps"]

    def stay_eager(self, reason: str) -> None:
        self.runners["search"].stay_eager(reason)

    # What the algorithms call

    def search(self, search: Any, templates: Sequence[Template]) -> dict[str, Any]:
        return self.runners["search"](search, list(templates))

    def is_lean(self, crops: Tensor) -> bool:
        """Whether to embed only the centre of all these (scales, 3, S, S) but the middle one."""
        if self.options.lean_scales and crops.shape not in self._lean:
            self._lean[crops.shape] = can_be_lean(self.adapter.embed_search, crops.shape, self.adapter.device)
        return self._lean.get(crops.shape, False)

    def embed_scales(self, crops: Tensor, lean: bool) -> Tensor:
        return embed_lean(self.adapter.embed_search, crops) if lean else self.adapter.embed_search(crops)

    def fused_search(self, search: Any, templates: Sequence[Template]) -> dict[str, Any]:
        """The pure per-frame function. Fusion is inside it, so a compiler drops what fusion never reads."""
        return fused_outputs(*self.adapter.respond(search, templates), self.options)

    def init(self, frame: Array, box: Any, call: Call | None) -> Any:
        """`box` is in the host's own convention."""
        for runner in self.runners.values():
            runner.forget()
        self.adapter.reset()
        self._init_call = call or Call((), {})
        result = self._host_init(frame, box)
        hosts, ours = tensors_in(self._template_inputs), tensors_in(self.adapter.template_inputs(frame))
        self.crops_like_host = disagreement([each.cpu() for each in hosts], ours) < _SAME_CROP
        return result

    def step(self, frame: Array, call: Call | None, responder: Responder) -> Any:
        call = call or Call(self.adapter.step_arguments(), {})
        self._responder = responder
        try:
            return self._run_host(self.adapter.step_method, call, frame)
        finally:
            self._responder = None

    def crop_template(self, frame: Array) -> Template:
        """A template of whatever is at the host's current pose."""
        if self.crops_like_host:
            return self.embed_template(*self.adapter.template_inputs(frame))
        # A fork prepares its template in a way of its own, so let its `init` do that, and undo the rest.
        box = self.adapter.host_box(to_box(self.adapter.get_pose()))
        with self.trial():
            self._host_init(frame, box)
            return self.adapter.get_template()

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The host's state, and what it has left on its view of the network."""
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

    def take_state(self, other: "Branch") -> None:
        self.restore(other.snapshot())
        repoint_helpers(self.host, other._view, self._view)
        self.crops_like_host, self._init_call = other.crops_like_host, other._init_call
        if other.adapter.initialised:
            self.adapter.set_template(other.adapter.get_template())

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Whatever the host does inside leaves no trace on it."""
        before = self.snapshot()
        try:
            yield
        finally:
            self.restore(before)

    def _host_init(self, frame: Array, box: Any) -> Any:
        return self._run_host("init", self._init_call, frame, box)

    def _run_host(self, method: str, call: Call, *leading: Any) -> Any:
        with torch.set_grad_enabled(self.gradients):
            return getattr(self.host_class, method)(self.host, *leading, *call.args, **call.kwargs)

    def _fusion_key(self) -> tuple[Any, ...]:
        options = self.options
        return (options.weight, options.centerness_weight, options.regression_share, options.normalise)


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

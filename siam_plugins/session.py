"""What stands behind a wrapper: its branches, its checks on input, and its place in the sequence."""

import copy
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import torch

from .boxes import Array, as_tuple
from .errors import InputError, NotInitialisedError
from .hosting.host_copy import Call, HostCopy
from .images import in_colour
from .inputs import as_box, as_frame, size_text
from .locators.host import HostLocator
from .options import resolve
from .status import State, Status
from .tracking.pipeline import Pipeline
from .tracking.rules import SelectionOptions
from .tracking.selection import Selector


@dataclass(frozen=True)
class Recipe:
    """Everything that a wrapper was made from."""

    unwrapped: Any
    hosts: Sequence[Any]
    names: Sequence[str]
    options: dict[str, Any]
    selection: SelectionOptions | None = None
    cfgs: Sequence[Any] = field(default_factory=tuple)

    @property
    def fingerprint(self) -> str:
        """Empty for the default options, and otherwise a suffix that tells recipes apart."""
        if not self.options and not self.selection:
            return ""
        return f"_{zlib.crc32(repr((self.names, sorted(self.options.items()), self.selection)).encode()):08x}"


class Session:
    """The first branch's host is the object that the user holds."""

    def __init__(self, recipe: Recipe, front: type) -> None:
        self.recipe, self.front = recipe, front
        cfgs = recipe.cfgs or [None] * len(recipe.hosts)
        copies = [HostCopy(host, None if index else front) for index, host in enumerate(recipe.hosts)]
        self.branches = [
            HostLocator(each, name, resolve(recipe.options, each.adapter.head), cfg)
            for each, name, cfg in zip(copies, recipe.names, cfgs, strict=True)
        ]
        followers = [Pipeline(branch, branch.options) for branch in self.branches]
        self.core = Selector(followers, recipe.selection) if recipe.selection else followers[0]
        self.adapter = self.branches[0].adapter
        self.busy = False
        self._status: Status | None = None
        self._shape: tuple[int, ...] | None = None

    @property
    def status(self) -> Status:
        if self._status is None:
            raise NotInitialisedError("There is no status yet: call init(frame, box) first.")
        return self._status

    def init(self, frame: Any, box: Any, call: Call | None = None) -> Any:
        frame = as_frame(frame, self.adapter.colour)
        checked = as_box(box, frame, self.adapter.origin)
        # Floats and integers go to the host as they came, since their type can change its last bit.
        native = all(isinstance(value, Real) and not isinstance(value, np.unsignedinteger) for value in box)
        with self._running():
            results = []
            for branch in self.branches:
                own_box = branch.adapter.host_box(checked)
                own_frame = in_colour(frame, self.adapter.colour, branch.adapter.colour)
                same_family = type(branch.adapter) is type(self.adapter)
                own_call = call if same_family else None
                results.append(branch.init(own_frame, box if native and same_family else own_box, own_call))
            self.core.start(frame)
        self._shape = frame.shape
        self._status = Status(as_tuple(checked), 1.0, State.TRACKING, self.branches[0].name)
        return results[0]

    def step(self, frame: Any, call: Call | None) -> Any:
        if not all(branch.adapter.initialised for branch in self.branches):
            raise NotInitialisedError(f"Call init(frame, box) before {self.adapter.step_method}(frame).")
        frame = as_frame(frame, self.adapter.colour)
        self.check_size(frame)
        with self._running():
            if self._shape is None:  # the host had its target before it was wrapped
                self.core.start(None)
                self._shape = frame.shape
            result = self.core.step(frame, call)
        self._status = self.core.status
        return result

    def check_size(self, frame: Array) -> None:
        if self._shape not in (None, frame.shape):
            raise InputError(
                f"This frame is {size_text(frame.shape)}, but the sequence began at "
                f"{size_text(self._shape or ())}. Resize it, or call init(frame, box) to start again."
            )

    def with_snapshots(self) -> Recipe:
        """The recipe, holding each host's settings as they were when it was wrapped."""
        return replace(self.recipe, cfgs=[branch.adapter.cfg for branch in self.branches])

    def take_state(self, other: "Session") -> None:
        """Carry on from where a session of the same recipe has got to."""
        for mine, theirs in zip(self.branches, other.branches, strict=True):
            mine.take_state(theirs)
        twins = {id(theirs): mine for mine, theirs in zip(self.branches, other.branches, strict=True)}
        self.core = copy.deepcopy(other.core, twins)
        self._status, self._shape = other._status, other._shape

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.busy = True
        try:
            with ExitStack() as stack:
                for branch in self.branches:
                    branch.copy.gradients = torch.is_grad_enabled()
                    stack.enter_context(branch.adapter.repairs())
                stack.enter_context(torch.no_grad())
                yield
        finally:
            self.busy = False

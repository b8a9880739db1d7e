"""What stands behind a wrapper. It checks the user's input and hands it to the pipelines."""

import copy
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .boxes import Array, as_tuple, to_pose
from .errors import NotInitialisedError, OptionWarning
from .hosting.host_copy import Call, HostCopy
from .hosting.modes import tracking_modes
from .hosting.template_mark import TemplateMark
from .images import in_colour
from .inputs import as_box, as_frame, is_plain_box
from .locators.host import HostLocator
from .options import resolve
from .recipe import Recipe
from .status import State, Status
from .tracking.selection import SelectionState, Selector
from .tracking.state import TargetState

_TARGETS_KEPT = 16


@dataclass
class SessionState:
    """One target: its state in each branch, the state of selection, and the frames' width and height."""

    targets: list[TargetState]
    selection: SelectionState | None
    frame_size: tuple[int, ...] | None


class Session:
    """The first locator's host is the object that the user holds.

    Attributes:
        busy: whether one of the wrapper's own calls is under way.
        taken: the boxes of the other targets of a `MultiTarget`.
    """

    def __init__(self, recipe: Recipe, front: type) -> None:
        self.recipe, self.front = recipe, front
        self._copies = [HostCopy(host, None if index else front) for index, host in enumerate(recipe.hosts)]
        cfgs = recipe.cfgs or [None] * len(recipe.hosts)
        self.locators = [
            HostLocator(each, name, resolve(recipe.options, each.adapter.head), cfg)
            for each, name, cfg in zip(self._copies, recipe.names, cfgs, strict=True)
        ]
        self.pipelines = [recipe.pipeline(locator) for locator in self.locators]
        self.selector = Selector(self.pipelines, recipe.selection) if recipe.selection else None
        self.adapter = self.locators[0].adapter
        self.busy = False
        self.taken: Sequence[Array] = ()
        self._state: SessionState | None = None
        self._template = TemplateMark(None)
        # Some programs follow several targets with one tracker, and swap its template and box by hand.
        self._earlier: deque[tuple[TemplateMark, SessionState]] = deque(maxlen=_TARGETS_KEPT)

    @property
    def target(self) -> TargetState:
        """The state of the branch that is running."""
        return (self.selector.leader if self.selector else self.pipelines[0]).target

    @property
    def status(self) -> Status:
        if self._state is None or self.target.status is None:
            raise NotInitialisedError("There is no status yet: call init(frame, box) first.")
        return self.target.status

    def init(self, frame: Any, box: Any, call: Call | None = None) -> Any:
        frame = as_frame(frame, self.adapter.colour)
        checked = as_box(box, frame, self.adapter.origin)
        with self.running():
            results = []
            for locator, own_call in zip(self.locators, self._calls(call), strict=True):
                # The user's own numbers go to the host, since their type can change its last bit.
                same = type(locator.adapter) is type(self.adapter) and is_plain_box(box)
                own_box = box if same else locator.adapter.host_box(checked)
                results.append(locator.init(self._coloured(frame, locator), own_box, own_call))
            self._start(frame)
        self._report_given(checked)
        if self.recipe.options.get("centerness_weight") and all(
            each.has_centerness is False for each in self.locators
        ):
            message = "The option centerness_weight has no effect on this tracker: it has no centerness map."
            warnings.warn(message, OptionWarning, stacklevel=3)
        return results[0]

    def step(self, frame: Any, call: Call | None) -> Any:
        self._require_target(f"{self.adapter.step_method}(frame)")
        frame = as_frame(frame, self.adapter.colour)
        with self.running():
            self._take_edits(frame)
            try:
                if self.selector is None:
                    return self.pipelines[0].step(frame, call, self.taken)
                result = self.selector.step(frame, self._calls(call), self.taken)
                return self._as_first_would(result, self.locators[self.selector.state.leader], frame)
            finally:
                self._template = TemplateMark(self.adapter.get_template())  # a fork may have updated it

    def correct(self, frame: Any, box: Any) -> None:
        self._require_target("correct(frame, box)")
        frame = as_frame(frame, self.adapter.colour)
        checked = as_box(box, frame, self.adapter.origin)
        with self.running():
            self._take_edits(frame)
            empty = self.target.empty
            for pipeline, locator in [] if empty else zip(self.pipelines, self.locators, strict=True):
                learns = pipeline.target is self.target
                pipeline.move(to_pose(checked), self._coloured(frame, locator) if learns else None)
        if empty:  # nothing was learnt, and the template is of nothing
            self.init(frame, box, self.locators[0].init_call)
        else:
            self._report_given(checked)

    def get_state(self) -> SessionState:
        """The live state, with whatever the user has written into the host."""
        self._require_target("state_dict()")
        with self.running():
            return self._take_edits(None)

    def set_state(self, state: SessionState) -> None:
        """Take up a state. The hosts must already be at its pose."""
        for pipeline, target in zip(self.pipelines, state.targets, strict=True):
            pipeline.target = target
        if self.selector and state.selection:
            self.selector.state = state.selection
        self._state, self._template = state, TemplateMark(self.adapter.get_template())

    def take_state(self, other: "Session") -> None:
        """Carry on from where a session of the same recipe has got to."""
        state = other._state and copy.deepcopy(other.get_state())
        for mine, theirs in zip(self.locators, other.locators, strict=True):
            mine.take_state(theirs)
        if state:
            self.set_state(state)

    def with_snapshots(self) -> Recipe:
        """The recipe, holding each host's settings as they were when it was wrapped."""
        return replace(self.recipe, cfgs=[locator.adapter.cfg for locator in self.locators])

    @contextmanager
    def running(self) -> Iterator[None]:
        self.busy = True
        try:
            with tracking_modes(self._copies):
                yield
        finally:
            self.busy = False

    def _start(self, frame: Array | None) -> SessionState:
        """Start on the hosts' targets. `frame` is None if their first frame is not known."""
        self._set_aside()
        responses = [
            pipeline.start(None if frame is None else self._coloured(frame, locator))
            for pipeline, locator in zip(self.pipelines, self.locators, strict=True)
        ]
        if self.selector:
            self.selector.start(responses)
        targets, size = (
            [each.target for each in self.pipelines],
            None if frame is None else frame.shape[1::-1],
        )
        self.set_state(state := SessionState(targets, self.selector.state if self.selector else None, size))
        return state

    def _take_edits(self, frame: Array | None) -> SessionState:
        """Follow what has changed since the last call: the host's template or pose, or the frame size."""
        state, pose = self._state or self._start(None), self.adapter.get_pose()
        if not self._template.is_of(self.adapter.get_template()):
            state = self._take_template(state, pose)
        size = None if frame is None else frame.shape[1::-1]
        if size and state.frame_size not in (None, size):
            factors = np.divide(size, state.frame_size)
            set_by_user = not np.array_equal(pose, state.targets[0].pose)
            for pipeline, locator in zip(self.pipelines, self.locators, strict=True):
                locator.adapter.set_frame_size(*size)
                pipeline.rescale(factors)
            pose = pose if set_by_user else state.targets[0].pose
        state.frame_size = size or state.frame_size
        if not np.array_equal(pose, state.targets[0].pose):
            for pipeline in self.pipelines:
                pipeline.move(pose)
        return state

    def _take_template(self, state: SessionState, pose: Array) -> SessionState:
        """The user has written the host's template."""
        template = self.adapter.get_template()
        for index, (mark, earlier) in enumerate(self._earlier):
            if mark.has_values_of(template):
                del self._earlier[index]
                self._set_aside()
                for locator, target in zip(self.locators[1:], earlier.targets[1:], strict=True):
                    locator.adapter.set_template(target.first_template)
                    locator.set_pose(target.pose)
                self.set_state(earlier)
                return earlier
        if np.array_equal(pose, state.targets[0].pose) or self._template.has_values_of(template):
            state.targets[0].first_template = template  # the same target, seen anew
            self.set_state(state)
            return state
        for locator in self.locators[1:]:
            locator.set_pose(pose)
        return self._start(None)

    def _set_aside(self) -> None:
        if self._state:
            self._earlier.append((self._template, self._state))

    def _report_given(self, box: Array) -> None:
        target = self.target
        target.state = State.LOST if target.empty else State.TRACKING
        name = self.locators[self.selector.state.leader if self.selector else 0].name
        target.status = Status(as_tuple(box), float(not target.empty), target.state, name)

    def _require_target(self, before: str) -> None:
        if not all(locator.adapter.initialised for locator in self.locators):
            raise NotInitialisedError(f"Call init(frame, box) before {before}.")

    def _calls(self, call: Call | None) -> list[Call | None]:
        """The user's other arguments mean something only to hosts of the first one's family."""
        return [call if type(each.adapter) is type(self.adapter) else None for each in self.locators]

    def _coloured(self, frame: Array, locator: HostLocator) -> Array:
        return in_colour(frame, self.adapter.colour, locator.colour)

    def _as_first_would(self, result: Any, leader: HostLocator, frame: Array) -> Any:
        same_class = leader.copy.host_class.__name__ == self._copies[0].host_class.__name__
        if same_class and type(leader.adapter) is type(self.adapter):
            return result
        score = leader.adapter.read_result(result)[1]
        confidence = self.status.confidence if score is None else score
        return self.adapter.make_result(np.array(self.status.box), confidence, frame)

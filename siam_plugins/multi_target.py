"""Many targets on one shared network."""

import copy
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from . import saved_state
from .boxes import iou
from .errors import InputError
from .inputs import as_frame
from .serialising import pack, unpack
from .status import State, Status
from .wrappers import TripletWrapper, Wrapper

MAX_TARGETS = 1000
_SHARED_BOX = 0.5  # IoU
_KIND = "a MultiTarget"


class MultiTarget:
    """Follows any number of targets.

    Args:
        tracker: a wrapper to take as the pattern, or a stock tracker, which gets the default
            `TripletWrapper`. Frames and first boxes follow its host's conventions.
        exclusive: no target is recovered on to another's box, and of two that share a box only one is
            "tracking". Without it, each target gets exactly the results that it would get alone.
    """

    def __init__(self, tracker: Any, exclusive: bool = True) -> None:
        self._pattern = copy.copy(tracker) if isinstance(tracker, Wrapper) else TripletWrapper(tracker)
        self._exclusive, self._next_number = exclusive, 0
        self.trackers: dict[Hashable, Any] = {}

    @property
    def statuses(self) -> dict[Any, Status]:
        return {target: tracker.status for target, tracker in self.trackers.items()}

    def add(self, frame: Any, box: Any, target: Hashable | None = None) -> Any:
        """Start following `box`. Returns its id: `target`, or else the next unused number from 0."""
        if target in self.trackers:
            raise InputError(f"There is already a target {target!r}. Remove it first.")
        if len(self.trackers) >= MAX_TARGETS:
            raise InputError(f"The limit is {MAX_TARGETS} targets.")
        tracker = copy.copy(self._pattern)
        tracker.init(frame, box)
        if target is None:
            target = next(number for number in count(self._next_number) if number not in self.trackers)
            self._next_number = target + 1
        self.trackers[target] = tracker
        return target

    def remove(self, target: Hashable) -> None:
        self._tracker(target)
        del self.trackers[target]

    def correct(self, target: Hashable, frame: Any, box: Any) -> None:
        """Give one target a detector's or an operator's box for the latest frame."""
        self._tracker(target).correct(frame, box)

    def update(self, frame: Any, *args: Any, **kwargs: Any) -> dict[Any, Status]:
        """Track every target in `frame`. Other arguments go to the host's per-frame method."""
        adapter = self._pattern._session.adapter
        frame = as_frame(frame, adapter.colour)
        trackers = list(self.trackers.values())
        boxes = np.array([_claimed_box(tracker.status) for tracker in trackers])
        for index, tracker in enumerate(trackers):
            tracker._session.taken = np.delete(boxes, index, axis=0) if self._exclusive else ()
            getattr(tracker, adapter.step_method)(frame, *args, **kwargs)
            boxes[index] = _claimed_box(tracker.status)
        if self._exclusive:
            _demote_shared(trackers)
        return self.statuses

    def state_dict(self) -> dict[str, Any]:
        """Every target's id and state. See `TripletWrapper.state_dict`."""
        targets = [
            {"id": pack(target, "a target's id"), "state": saved_state.save_target(tracker._session)}
            for target, tracker in self.trackers.items()
        ]
        content = {"targets": targets, "next_number": self._next_number, "exclusive": self._exclusive}
        return saved_state.with_header(self._pattern._session, _KIND, content)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace all targets with those of a `state_dict()`."""
        content = saved_state.checked_content(state, self._pattern._session, _KIND)
        if content["exclusive"] != self._exclusive:
            raise InputError(
                f"This state was saved with exclusive={content['exclusive']}, unlike this MultiTarget."
            )
        trackers = {}
        for each in content["targets"]:
            target = unpack(each["id"])
            trackers[target] = copy.copy(self._pattern)
            saved_state.load_target(trackers[target]._session, each["state"])
        self.trackers, self._next_number = trackers, content["next_number"]

    def __len__(self) -> int:
        return len(self.trackers)

    def _tracker(self, target: Hashable) -> Any:
        if target not in self.trackers:
            raise InputError(f"There is no target {target!r}.")
        return self.trackers[target]


def _claimed_box(status: Status) -> tuple[float, ...]:
    """A lost target's box is only a guess, so it keeps no other target away."""
    return (0.0,) * 4 if status.state is State.LOST else status.box


def _demote_shared(trackers: list[Any]) -> None:
    """Of targets that share a box, only the most confident stays "tracking"."""
    tracking = [tracker for tracker in trackers if tracker.status.state is State.TRACKING]
    tracking.sort(key=lambda tracker: -tracker.status.confidence)
    boxes = np.array([tracker.status.box for tracker in tracking]).reshape(-1, 4)
    shared = np.tril(iou(boxes[:, None], boxes) > _SHARED_BOX, -1).any(axis=1)
    for tracker in (tracking[index] for index in np.flatnonzero(shared)):
        # At most one of two can be right.
        confidence = min(tracker.status.confidence, 0.5)
        tracker._session.target.status = replace(tracker.status, state=State.UNCERTAIN, confidence=confidence)

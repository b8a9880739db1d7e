"""Many targets on one shared network."""

import copy
from collections.abc import Hashable
from itertools import count
from typing import Any

from .errors import InputError
from .inputs import as_frame
from .status import Status
from .wrappers import TripletWrapper, Wrapper

MAX_TARGETS = 1000


class MultiTarget:
    """Follows any number of targets. Each gets exactly the boxes that it would get alone.

    Args:
        tracker: a wrapper to take as the pattern, or a stock tracker, which gets the default
            `TripletWrapper`. Frames and first boxes follow its host's conventions.
    """

    def __init__(self, tracker: Any) -> None:
        self._pattern = copy.copy(tracker) if isinstance(tracker, Wrapper) else TripletWrapper(tracker)
        self._numbers = count()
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
            target = next(number for number in self._numbers if number not in self.trackers)
        self.trackers[target] = tracker
        return target

    def remove(self, target: Hashable) -> None:
        if self.trackers.pop(target, None) is None:
            raise InputError(f"There is no target {target!r}.")

    def update(self, frame: Any, *args: Any, **kwargs: Any) -> dict[Any, Status]:
        """Track every target in `frame`. Other arguments go to the host's per-frame method."""
        adapter = self._pattern._session.adapter
        frame = as_frame(frame, adapter.colour)
        for tracker in self.trackers.values():  # a refused frame must move none of them
            tracker._session.check_size(frame)
        for tracker in self.trackers.values():
            getattr(tracker, adapter.step_method)(frame, *args, **kwargs)
        return self.statuses

    def __len__(self) -> int:
        return len(self.trackers)

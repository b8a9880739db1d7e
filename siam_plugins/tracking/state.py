"""Everything that is known about one target, as plain data."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..boxes import Array
from ..status import State, Status


@dataclass
class TargetState:
    """Parts and locators keep nothing about a target, so saving or copying this saves or copies it all.

    Attributes:
        pose: the centre x, centre y, width and height from which the host goes on.
        given_size: the width and height of the latest box that the user gave.
        first_template, recent_template: the host's templates. Only the locator looks inside them.
        velocity: pixels a frame, along x and y.
        frames: how many frames have been tracked.
        history: how well the boxes have matched the target so far. Confidence comes from this.
        status: what was reported for the latest frame.
        started: whether the parts have seen the target. They have not if the host was wrapped midway.
        empty: whether the first box held nothing, so that there is no target to find.
        parts: each part's own values, by the part's name.
    """

    pose: Array
    given_size: Array
    first_template: Any
    recent_template: Any
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    frames: int = 0
    history: dict[str, float] = field(default_factory=dict)
    status: Status | None = None
    state: State = State.TRACKING
    started: bool = False
    empty: bool = False
    parts: dict[str, SimpleNamespace] = field(default_factory=dict)

    def memory(self, part: object) -> SimpleNamespace:
        """Where a part keeps numbers, text, arrays, and lists or dicts of them. `part` may be its class."""
        name = (part if isinstance(part, type) else type(part)).__name__
        if name not in self.parts:
            self.parts[name] = SimpleNamespace()
        return self.parts[name]

"""One way to run any supported tracker, stock or wrapped: BGR frames in, 0-based boxes out."""

from typing import Any

import cv2
import torch

from .boxes import Array
from .hosting.registry import find_adapter
from .inputs import as_box, as_frame
from .wrappers import Wrapper


class Driver:
    """Hides a host's colour order, pixel numbering, method names and result type.

    Attributes:
        score: the host's own score for the latest frame, if it gives one.
    """

    def __init__(self, tracker: Any) -> None:
        self.tracker = tracker
        self.wrapped = isinstance(tracker, Wrapper)
        self.adapter = tracker._session.adapter if self.wrapped else find_adapter(tracker)(tracker)
        self.score: float | None = None
        self._arguments = self.adapter.step_arguments()

    def in_host_colour(self, frame: Any) -> Array:
        frame = as_frame(frame, "bgr")
        return frame if self.adapter.colour == "bgr" else cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def host_box(self, box: Any, frame: Array) -> Array:
        return self.adapter.host_box(as_box(box, frame))

    def init(self, frame: Any, box: Any) -> None:
        frame = self.in_host_colour(frame)
        own_box = self.host_box(box, frame)
        self.adapter.reset()
        with torch.no_grad():
            self.tracker.init(frame, own_box)

    def update(self, frame: Any) -> Array:
        return self.step(self.in_host_colour(frame))

    def step(self, frame: Array) -> Array:
        """`update` for a frame that is in the host's colour order already."""
        with torch.no_grad():
            result = getattr(self.tracker, self.adapter.step_method)(frame, *self._arguments)
        box, self.score = self.adapter.read_result(result)
        return box

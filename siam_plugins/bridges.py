"""Any wrapped tracker behind the interface of another toolkit."""

import hashlib
import time
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from .boxes import Array
from .driver import Driver
from .errors import InputError
from .evaluation.columns import polygon_box
from .multi_target import MultiTarget
from .setups import Setup
from .status import State, Status
from .video import read_image
from .wrappers import TripletWrapper, Wrapper


def _driver(tracker: Any) -> Driver:
    return Driver(tracker if isinstance(tracker, Wrapper) else TripletWrapper(tracker))


class OpenCVTracker:
    """Like `cv2.Tracker`: BGR frames, whole-pixel boxes, and `ok` false while the target is lost."""

    def __init__(self, tracker: Any) -> None:
        self._driver = _driver(tracker)

    def init(self, image: Array, box: Sequence[float]) -> None:
        self._driver.init(image, box)

    def update(self, image: Array) -> tuple[bool, tuple[int, ...]]:
        x, y, width, height = (round(value) for value in self._driver.update(image).tolist())
        return self._driver.tracker.status.state is not State.LOST, (x, y, max(width, 1), max(height, 1))

    def getTrackingScore(self) -> float:
        return self._driver.tracker.status.confidence


class Got10kTracker:
    """What got10k's experiments ask of a `Tracker`. Boxes pass to and from the host as they are.

    Args:
        name: got10k files results under it, and skips a sequence whose result is already there.
    """

    is_deterministic = True

    def __init__(self, tracker: Any, name: str) -> None:
        self._driver, self.name = _driver(tracker), name
        self._shift = self._driver.adapter.host_box(np.zeros(4))

    def init(self, image: Any, box: Sequence[float]) -> None:
        self._driver.init(image, box - self._shift)

    def update(self, image: Any) -> Array:
        return self._driver.update(image) + self._shift

    def track(
        self, img_files: Sequence[str], box: Sequence[float], visualize: bool = False
    ) -> tuple[Array, Array]:
        if visualize:
            raise InputError("This bridge shows no window. Use `siam-plugins track --show`.")
        boxes, seconds = np.tile(np.asarray(box, float), (len(img_files), 1)), np.zeros(len(img_files))
        for index, file in enumerate(img_files):
            image = read_image(Path(file))
            began = time.perf_counter()
            if index:
                boxes[index] = self.update(image)
            else:
                self.init(image, box)
            seconds[index] = time.perf_counter() - began
        return boxes, seconds


class VotTracker:
    """For vot-toolkit's `protocol = python`. `arg_settings` in trackers.ini names a settings file."""

    multiobject = True

    def __init__(self, settings: str | None = None, tracker: Any = None) -> None:
        self._driver = _driver(tracker or (Setup.from_file(settings) if settings else Setup()).build())

    def init(self, frame: str, new: Any) -> list[tuple[Any, dict[str, float]]]:
        self._targets = MultiTarget(self._driver.tracker)
        return self.update(frame, new)

    def update(self, frame: str, new: Any) -> list[tuple[Any, dict[str, float]]]:
        """`new` holds the region and properties of each target that starts in this frame."""
        image = self._driver.in_host_colour(read_image(Path(frame)))
        self._targets.update(image)
        for region, _ in new if isinstance(new, list) else [new]:
            numbers = np.array(region, dtype=float)
            if numbers.shape not in ((4,), (4, 2)):
                raise InputError("The target must be a box. Add `convert = rectangle` to trackers.ini.")
            box = numbers if numbers.ndim == 1 else polygon_box(numbers)
            self._targets.add(image, self._driver.host_box(box, image))
        return [(each.box, {"confidence": each.confidence}) for each in self._targets.statuses.values()]


def to_detections(statuses: Status | Mapping[Any, Status]) -> Any:
    """supervision's `Detections` of the targets that are not lost, from a status or `MultiTarget.update`.

    supervision needs whole numbers as `tracker_id`. Any other id gets a number that is the same on every
    frame. `data["target"]` holds each id as text.
    """
    import supervision  # whoever wants its Detections has it

    by_id = statuses if isinstance(statuses, Mapping) else {0: statuses}
    seen = {target: status for target, status in by_id.items() if status.state is not State.LOST}
    boxes = np.array([status.box for status in seen.values()], np.float32).reshape(-1, 4)
    return supervision.Detections(
        xyxy=np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
        confidence=np.array([status.confidence for status in seen.values()], np.float32),
        class_id=np.zeros(len(seen), int),
        tracker_id=np.array([_tracker_id(target) for target in seen], np.int64),
        data={"target": np.array([str(target) for target in seen], str)},
    )


def _tracker_id(target: Hashable) -> int:
    if isinstance(target, Integral) and int(target) >= 0:
        return int(target)
    return int.from_bytes(hashlib.blake2b(repr(target).encode(), digest_size=6).digest(), "big")

"""Finding a lost target: one scan and one look with the network a frame, and a jump only once verified."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from ..boxes import Array, iou
from .observer import Observer
from .scanner import scan, windows
from .sighting import Sighting

_REJECTS_KEPT = 10
_ENOUGH, _BEYOND_DOUBT = 0.8, 3.0
_LEAD = 2.0
_FAR_PENALTY = 1.2
_SIZE_RATE = 0.1


class Recovery:
    """Evidence is in log-odds, as `Confidence` gives it."""

    def __init__(self, pose: Array) -> None:
        self._trusted = pose.copy()
        self._rejects: deque[Array] = deque(maxlen=_REJECTS_KEPT)
        self._pending: Array | None = None
        self._frames = 0

    def trust(self, pose: Array) -> None:
        """The target is here for sure."""
        size = self._trusted[2:] + _SIZE_RATE * (pose[2:] - self._trusted[2:])
        self._trusted = np.concatenate([pose[:2], size])
        self._rejects.clear()
        self._pending, self._frames = None, 0

    def search(self, frame: Array, here: Sighting, observer: Observer, look: Callable[[Array], Sighting]) -> Sighting | None:
        """A verified sighting elsewhere, if there is one. `look` tries a pose and leaves the host as it was."""
        self._frames += 1
        pending, self._pending = self._pending, None
        pose = self._next_place(frame, here, observer) if pending is None else pending
        if pose is None:
            return None
        found = look(pose)
        needed = max(_ENOUGH + self._far_penalty(found.pose), here.evidence + _LEAD)
        if found.evidence < needed or iou(found.box, here.box) > 0.5:
            self._rejects.append(pose[:2])
        elif pending is not None or found.evidence > _BEYOND_DOUBT:
            return found
        else:
            self._pending = found.pose  # it must hold up in the next frame too
        return None

    def _next_place(self, frame: Array, here: Sighting, observer: Observer) -> Array | None:
        if observer.likeness is None:
            return None
        # The window where the target was last seen gets every third turn.
        nearest, *others = windows(frame, self._trusted)
        window = others[(2 * self._frames // 3 - 1) % len(others)] if others and self._frames % 3 != 1 else nearest
        avoid = [here.pose[:2], *self._rejects]
        centre = scan(frame, window, self._trusted, observer.likeness.thumbnail, observer.colour, avoid)
        return None if centre is None else np.concatenate([centre, self._trusted[2:]])

    def _far_penalty(self, pose: Array) -> float:
        """A match further off than the target could have moved is more likely a look-alike."""
        sizes_away = math.dist(pose[:2], self._trusted[:2]) / math.sqrt(self._trusted[2:].prod())
        return _FAR_PENALTY * min(sizes_away / (3 + self._frames), 1)

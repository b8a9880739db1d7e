"""Finding a lost target: one scan and one look with the network a frame, and a jump only once verified."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...boxes import Array, iou, to_box
from ..observation import Observation
from ..option import option
from ..part import Context, Part
from ..scanner import scan, windows
from .appearance import Appearance, Description
from .colour import Colour

# Evidence is in log-odds, as `Confidence` gives it.
_SEARCH_BELOW, _TRUST_ABOVE = 0.0, 0.7
_ENOUGH, _BEYOND_DOUBT = -0.7, 3.0
_LEAD, _LEAD_ON_PROBATION = 2.4, 1.2
_LEAD_OVER_UNBROKEN = {"logit": 1.8, "linear": 4.5}  # a plain correlation tells look-alikes apart less well
_NOTHING_TO_LOSE_AFTER, _SWEEPING_LEAD, _LEAST = 15, 3.5, -2.0
_FAR_PENALTY = 1.0
_SECOND_LOOK_SLACK = 0.8
_OVER_IMPOSTORS, _HIGHEST_BAR, _IMPOSTORS_KEPT = 0.5, 2.5, 12
_IMPOSTOR_FADE, _IMPOSTOR_FADE_IN_DOUBT, _BAR_FRAMES = 0.01, 0.03, 8
_SURVEY_EVERY, _FIRST_SURVEYS = 40, 3
_PROBATION_FRAMES, _PATIENCE = 20, 60
_REJECTS_KEPT = 10
_SIZE_RATE = 0.1

# Tries a pose, and leaves the host as it was.
Look = Callable[[Array], Observation]


class Search:
    """Notes the scene's impostors while the target is sure. A match must beat them, and not be one."""

    def __init__(self, pose: Array, head: str) -> None:
        self._head = head
        self._trusted = pose.copy()
        self._rejects: deque[Array] = deque(maxlen=_REJECTS_KEPT)
        self._pending: Array | None = None
        self._impostor = -math.inf
        self._impostors: deque[Description] = deque(maxlen=_IMPOSTORS_KEPT)
        self._frames = self._doubtful_frames = self._scans = self._probation = 0

    @property
    def on_probation(self) -> bool:
        """After a jump, nothing is learnt and the search goes on for a while, in case it was wrong."""
        return self._probation > 0

    def survey(
        self, frame: Array, target: Observation, observer: Any, look: Look, places: int = _FIRST_SURVEYS
    ) -> None:
        for _ in range(places):
            self._scans = 0
            if (pose := self._next_place(frame, target, observer)) is not None:
                found = look(pose)
                self._rejects.append(pose[:2])
                # What is more like the first frame than the followed box may be the target itself.
                apart = iou(to_box(found.pose), to_box(target.pose)) < 0.1
                if apart and _LEAST < found.verdict.evidence < target.verdict.evidence:
                    self._impostor = min(max(self._impostor, found.verdict.match), _HIGHEST_BAR)
                    self._impostors.append(found.cache.get("description", ()))
        self._rejects.clear()
        self._scans = 0

    def step(
        self, frame: Array, here: Observation, evidence: float, observer: Any, look: Look
    ) -> Observation | None:
        """A verified sighting elsewhere, if `evidence` for `here` is weak and there is one."""
        self._frames += 1
        self._impostor -= _IMPOSTOR_FADE
        self._probation = max(self._probation - 1, 0)
        if evidence < _SEARCH_BELOW or self.on_probation:
            return self._search(frame, here, observer, look)
        self._pending = None
        if evidence > _TRUST_ABOVE:
            size = self._trusted[2:] + _SIZE_RATE * (here.pose[2:] - self._trusted[2:])
            self._trusted = np.concatenate([here.pose[:2], size])
            self._doubtful_frames = self._scans = 0
            self._rejects.clear()
            if self._frames % _SURVEY_EVERY == 0:
                self.survey(frame, here, observer, look, 1)
        return None

    def _search(self, frame: Array, here: Observation, observer: Any, look: Look) -> Observation | None:
        self._doubtful_frames += 1
        self._impostor -= _IMPOSTOR_FADE_IN_DOUBT
        pending, self._pending = self._pending, None
        if pending is None and self._doubtful_frames > _PATIENCE and self._doubtful_frames % 2:
            return None  # a long search goes on at half the cost
        pose = self._next_place(frame, here, observer) if pending is None else pending
        if pose is None:
            return None
        found = look(pose)
        needed = self._needed(here, found) - (0 if pending is None else _SECOND_LOOK_SLACK)
        known = observer.likeness and observer.likeness.is_one_of(
            self._impostors, found.cache.get("description", ())
        )
        if known or found.verdict.match < needed or iou(found.box, here.box) > 0.5:
            self._rejects.append(pose[:2])
        elif pending is not None or found.verdict.match > max(_BEYOND_DOUBT, needed + 1):
            self._probation = _PROBATION_FRAMES
            return found
        else:
            self._pending = found.pose  # it must hold up in the next frame too
        return None

    def _next_place(self, frame: Array, here: Observation, observer: Any) -> Array | None:
        if observer.likeness is None:
            return None
        # The window where the target was last seen gets every third turn.
        nearest, *others = windows(frame, self._trusted)
        turn, self._scans = self._scans, self._scans + 1
        window = others[(turn - turn // 3 - 1) % len(others)] if others and turn % 3 else nearest
        avoid = [here.pose[:2], *self._rejects]
        centre = scan(frame, window, self._trusted, observer.likeness.thumbnail, observer.colour, avoid)
        return None if centre is None else np.concatenate([centre, self._trusted[2:]])

    def _needed(self, here: Observation, found: Observation) -> float:
        """The match that `found` must reach."""
        # A place further off than the target could have moved is more likely a look-alike.
        sizes_away = math.dist(found.pose[:2], self._trusted[:2]) / math.sqrt(self._trusted[2:].prod())
        enough = _ENOUGH + _FAR_PENALTY * min(sizes_away / (3 + self._doubtful_frames), 1)
        if self._doubtful_frames > _NOTHING_TO_LOSE_AFTER:
            enough = min(enough, max(here.verdict.match + _SWEEPING_LEAD, _LEAST))
        if self.on_probation:
            lead = _LEAD_ON_PROBATION
        else:
            lead = _LEAD_OVER_UNBROKEN[self._head] if here.verdict.unbroken else _LEAD
        # A target that has been gone for long may come back looking worse than the best impostor did.
        bar = self._impostor + _OVER_IMPOSTORS if self._doubtful_frames <= _BAR_FRAMES else -math.inf
        return max(enough, bar, here.verdict.match + lead)


@dataclass(frozen=True)
class Recovery(Part):
    recovery: bool = option(False, "Search the whole frame for a lost target.")

    @property
    def enabled(self) -> bool:
        return self.recovery

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).search = Search(context.previous, context.locator.head)

    def correct(self, context: Context, observation: Observation) -> Observation:
        if not observation.response or context.locator.searching:
            return observation
        confidence = context.target.parts["confidence"]
        evidence = confidence.smoothed(observation.verdict.evidence)
        found = context.memory(self).search.step(
            context.frame, observation, evidence, models(context), partial(context.probe, context)
        )
        if found:
            found.recovered = True
            confidence.restart()
        return found or observation


def models(context: Context) -> Any:
    return SimpleNamespace(
        likeness=context.memory(Appearance).likeness, colour=getattr(context.memory(Colour), "model", None)
    )

"""How likely a box is to be on the target, judged against the sequence's own history."""

import math

from ..status import State

# A logistic regression of "on the target" on the cues. docs/results.md says how it was fitted.
_WEIGHTS = {
    "recent features": 3.4,
    "filter": 2.6,
    "peak": 1.5,
    "colour": 2.6,
    "recent pixels": 1.4,
    "margin": 1.5,
    "first features": 1.6,
}
_INTERCEPT = -7.8
_RELATIVE = ("recent features", "filter", "peak")
_USUAL_COLOUR = 0.35
_HISTORY_RATE = 0.04
_SMOOTHING = 0.5
_TRACKING_ABOVE, _LOST_BELOW, _FOUND_ABOVE = 0.7, -1.2, 0.0


class Confidence:
    """Evidence is log-odds. `usual` holds the recent values of the cues that are judged against them."""

    def __init__(self) -> None:
        self._usual: dict[str, float] = {}
        self._frames = 0
        self.evidence: float | None = None
        self.state = State.TRACKING

    def relative(self, cues: dict[str, float], name: str) -> float:
        usual = self._usual.get(name, cues[name])
        return min(max(cues[name] / usual, -0.3), 1.1) if usual > 1e-6 else 1.0

    def weigh(self, cues: dict[str, float]) -> float:
        """The evidence of one frame."""
        values = cues | {name: self.relative(cues, name) for name in _RELATIVE if name in cues}
        # Where a part is off, the nearest cue speaks for it.
        values.setdefault("filter", values["recent features"])
        values.setdefault("colour", _USUAL_COLOUR * values["recent features"])
        return _INTERCEPT + sum(weight * values[name] for name, weight in _WEIGHTS.items())

    def smoothed(self, evidence: float) -> float:
        return evidence if self.evidence is None else _SMOOTHING * self.evidence + (1 - _SMOOTHING) * evidence

    def update(self, evidence: float, cues: dict[str, float]) -> None:
        self.evidence = self.smoothed(evidence)
        if self.evidence < (_FOUND_ABOVE if self.state is State.LOST else _LOST_BELOW):
            self.state = State.LOST
        else:
            self.state = State.TRACKING if self.evidence > _TRACKING_ABOVE else State.UNCERTAIN
        if self.state is not State.LOST:
            self._frames += 1
            rate = max(1 / self._frames, _HISTORY_RATE)
            for name in cues.keys() & _RELATIVE:
                usual = self._usual.get(name, cues[name])
                self._usual[name] = usual + rate * (cues[name] - usual)

    def restart(self) -> None:
        """The box has jumped, so earlier frames say nothing about it."""
        self.evidence = None


def probability(evidence: float) -> float:
    return 1 / (1 + math.exp(-evidence))

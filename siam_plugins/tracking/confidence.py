"""How likely a box is to be on the target, judged against the sequence's own history."""

import math
from dataclasses import dataclass

from ..status import State

# Logistic regressions of "on the target" on the cues; docs/results.md says how they were fitted. What
# was learnt lately also fits a look-alike that has taken over, so most weight is on the first frame.
_CUES = ("first features", "first pixels", "first peak", "margin", "colour", "recent features", "filter")
_WEIGHTS = {"logit": (3.8, 1.8, 2.0, 2.7, 1.7, 1.9, 0.9), "linear": (1.4, 2.2, 1.7, 1.0, 3.1, 1.7, 0.9)}
_INTERCEPT = {"logit": -7.2, "linear": -5.7}
_COLOUR_PER_LIKENESS = 0.5
# These cues count as a share of what has been usual for this target.
_RELATIVE = ("recent features", "filter", "peak")
_HISTORY_RATE = 0.04
_UNBROKEN_PEAK, _UNBROKEN_LIKENESS = 0.5, 0.75
_RECENT_WEIGHT, _RECENT_PAR = 2.5, 0.8
_SMOOTHING = 0.5
_TRACKING_ABOVE, _LOST_BELOW, _HOPELESS_BELOW, _FOUND_ABOVE = 0.7, -1.0, -3.0, 0.0


@dataclass(frozen=True)
class Verdict:
    """What one frame says about one box.

    Attributes:
        evidence: the log-odds that it is on the target.
        match: the same with more weight on recent looks, for comparing places in one frame.
        peak: the first template's response there, as a share of its usual value.
        unbroken: whether it looks like what was followed in the last few frames.
    """

    evidence: float = -6.0
    match: float = -6.0
    peak: float = 0.0
    unbroken: bool = False


class Confidence:
    def __init__(self, head: str) -> None:
        self._head = head
        self._usual: dict[str, float] = {}
        self._frames = 0
        self.evidence: float | None = None
        self.state = State.TRACKING

    def weigh(self, cues: dict[str, float]) -> Verdict:
        values = dict(cues)
        for name in cues.keys() & _RELATIVE:
            usual = self._usual.get(name, cues[name])
            values[name] = min(max(cues[name] / usual, -0.3), 1.1) if usual > 1e-6 else 1.0
        # Where a part is off, the nearest cue speaks for it.
        values.setdefault("filter", values["recent features"])
        values.setdefault("colour", _COLOUR_PER_LIKENESS * values["first features"])
        weighted = zip(_CUES, _WEIGHTS[self._head], strict=True)
        evidence = _INTERCEPT[self._head] + sum(weight * values[name] for name, weight in weighted)
        recent = values["recent features"] + values["filter"] - 2 * _RECENT_PAR
        unbroken = values["peak"] > _UNBROKEN_PEAK and values["recent features"] > _UNBROKEN_LIKENESS
        return Verdict(evidence, evidence + _RECENT_WEIGHT * recent, values["peak"], unbroken)

    def smoothed(self, evidence: float) -> float:
        return evidence if self.evidence is None else _SMOOTHING * self.evidence + (1 - _SMOOTHING) * evidence

    def update(self, verdict: Verdict, cues: dict[str, float]) -> None:
        self.evidence = self.smoothed(verdict.evidence)
        lost_below = _HOPELESS_BELOW if verdict.unbroken else _LOST_BELOW
        if self.evidence < (_FOUND_ABOVE if self.state is State.LOST else lost_below):
            self.state = State.LOST
        else:
            self.state = State.TRACKING if self.evidence > _TRACKING_ABOVE else State.UNCERTAIN
        if self.state is not State.LOST:
            self._frames += 1
            rate = max(1 / self._frames, _HISTORY_RATE)
            for name in cues.keys() & _RELATIVE:
                usual = self._usual.get(name, cues[name])
                self._usual[name] = usual + rate * (cues[name] - usual)

    @property
    def reported(self) -> State:
        """`state` stays lost until there is proof, so that nothing wrong is learnt. Users hear sooner."""
        improving = self.state is State.LOST and self.evidence is not None and self.evidence > _LOST_BELOW
        return State.UNCERTAIN if improving else self.state

    def restart(self) -> None:
        """The box has jumped, so earlier frames say nothing about it."""
        self.evidence, self.state = None, State.UNCERTAIN


def probability(evidence: float) -> float:
    return 1 / (1 + math.exp(-evidence))

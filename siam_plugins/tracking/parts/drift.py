"""A second opinion on a linear host's confidence, for the user alone. Tracking does not act on it.

Such a host can slide off its target so slowly that no frame looks wrong. What gives that away is a box
without the first frame's colours, or a spell of doubt in the last few seconds.
"""

import math

from ...status import State

# A logistic regression, like that of `confidence`.
_EVIDENCE_WEIGHT, _COLOURS_WEIGHT, _DOUBT_WEIGHT, _INTERCEPT = 0.65, 2.6, -2.5, 0.45
_COLOURS_RATE, _MOST_COLOURS = 0.5, 1.1
_DOUBT_KEPT, _MOST_DOUBT_A_FRAME, _MUCH_DOUBT = 0.99, 2.0, 5.0


class DriftWatch:
    def __init__(self) -> None:
        self._colours, self._doubt = 1.0, 0.0

    def revised(self, evidence: float, state: State, first_colours: float) -> tuple[float, State]:
        """The log-odds and state to report. `first_colours` comes from `ColourModel.first_share`."""
        self._colours += _COLOURS_RATE * (min(first_colours, _MOST_COLOURS) - self._colours)
        self._doubt = _DOUBT_KEPT * self._doubt + min(max(-evidence, 0), _MOST_DOUBT_A_FRAME)
        revised = (
            _INTERCEPT
            + _EVIDENCE_WEIGHT * evidence
            + _COLOURS_WEIGHT * self._colours
            + _DOUBT_WEIGHT * (1 - math.exp(-self._doubt / _MUCH_DOUBT))
        )
        if state is State.LOST:
            return min(revised, evidence), state
        return revised, state if revised > 0 else State.UNCERTAIN

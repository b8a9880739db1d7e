"""From each frame's match to a confidence and a state.

A look-alike that has taken over can match well in every later frame. What gives it away is how it took over:
with a sudden jump, or after it had been close by. So confidence also depends on the history of those.
"""

import math

from ..status import State
from .profile import Profile, Weights

NO_MATCH = -6.0  # log-odds
_FAST_RATE, _SLOW_RATE, _KEPT = 0.5, 0.05, 0.99
_CLEAR_MARGIN = 0.4  # of the response's range


def extended(history: Weights, match: float, cues: Weights) -> Weights:
    """The history after one more frame. It starts as an empty dict.

    "largest jump" is a recent maximum that fades. "crowding" is how near rival peaks have been.
    """
    fast, crowding = history.get("fast match", match), history.get("crowding", 0.0)
    fast += _FAST_RATE * (match - fast)
    nearness = min(max(1 - cues.get("margin", _CLEAR_MARGIN) / _CLEAR_MARGIN, 0), 1)
    return {
        "fast match": fast,
        "largest jump": max(_KEPT * history.get("largest jump", 0.0), cues.get("jump", 0.0)),
        "crowding": crowding + _SLOW_RATE * (nearness - crowding),
    }


def state_of(log_odds: float, profile: Profile) -> State:
    if log_odds > profile.thresholds["tracking"]:
        return State.TRACKING
    return State.LOST if log_odds < profile.thresholds["lost"] else State.UNCERTAIN


def probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2

"""Rules that choose a branch, and the options of selection."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..errors import InputError, unknown
from ..options import check_number

_SWITCH_MARGIN = 0.4


@dataclass(frozen=True)
class Candidate:
    """One branch at a selection.

    Attributes:
        score: MBST's measure, the branch's weight times the range of its raw response.
        box: 0-based x, y, width, height.
    """

    name: str
    score: float
    confidence: float
    box: tuple[float, float, float, float]


# From the candidates and the index of the branch that has been running, to the index of the next.
Rule = Callable[[Sequence[Candidate], int], int]


def highest_score(candidates: Sequence[Candidate], leader: int) -> int:
    """The paper's rule. A tie goes to the earliest branch."""
    return max(range(len(candidates)), key=lambda index: candidates[index].score)


def clearly_more_confident(candidates: Sequence[Candidate], leader: int) -> int:
    """The first branch leads unless another is far surer, and takes over again as soon as it is as sure."""
    best = max(range(len(candidates)), key=lambda index: candidates[index].confidence)
    return best if candidates[best].confidence > candidates[0].confidence + _SWITCH_MARGIN else 0


RULES: dict[str, Rule] = {"paper": highest_score, "confidence": clearly_more_confident}
_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"rule": "paper", "on_demand": False, "fusion": 0.0},
    "off": {"rule": "paper", "on_demand": False, "fusion": 0.0, "interval": 0},
}


@dataclass(frozen=True)
class SelectionOptions:
    """docs/api.md explains each."""

    preset: str = "default"
    interval: int = 7
    weights: Sequence[float] | None = None
    rule: str | Rule = "confidence"
    on_demand: bool = True
    fusion: float = 0.5

    @classmethod
    def names(cls) -> set[str]:
        return {each.name for each in fields(cls)}

    @classmethod
    def checked(cls, given: Mapping[str, Any], branches: int) -> "SelectionOptions":
        for name in given.keys() - cls.names():
            raise unknown("option", name, {*cls.names(), "engine", "precision"})
        if (preset := given.get("preset", "default")) not in _PRESETS:
            raise unknown("preset", preset, _PRESETS)
        options = cls(**{**_PRESETS[preset], **given})
        check_number("interval", options.interval, 0, whole=True)
        check_number("fusion", options.fusion, 0, 1)
        if not isinstance(options.on_demand, bool):
            raise InputError(f"The option on_demand must be true or false, not {options.on_demand!r}.")
        if not callable(options.rule) and options.rule not in RULES:
            raise unknown("rule", options.rule, RULES)
        if options.weights is not None:
            if not hasattr(options.weights, "__len__") or len(options.weights) != branches:
                raise InputError(
                    f"`weights` needs a number for each of the {branches} branches, not {options.weights!r}."
                )
            for weight in options.weights:
                check_number("weights", weight, 0, math.inf)
        return options

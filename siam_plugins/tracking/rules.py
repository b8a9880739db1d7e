"""Rules that choose a branch, and the options of selection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from .option import check, check_number, declared, option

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
    preset: str = option("default", "The values of all options that are not given.", choices=tuple(_PRESETS))
    interval: int = option(7, "The number of frames between selections. 0 selects only on demand.")
    weights: Sequence[float] | None = option(None, "One factor for each branch's score.")
    rule: str | Rule = option("confidence", "How a branch is chosen.", choices=tuple(RULES))
    on_demand: bool = option(True, "Also select after a frame that raised doubt.")
    fusion: float = option(0.5, "The other branches' share in the leader's response at a selection.", (0, 1))

    @classmethod
    def checked(cls, given: Mapping[str, Any], branches: int) -> "SelectionOptions":
        check(
            {name: value for name, value in given.items() if name != "rule" or not callable(value)},
            SELECTION_OPTIONS,
        )
        options = cls(**{**_PRESETS[given.get("preset", "default")], **given})
        if options.weights is not None:
            if not hasattr(options.weights, "__len__") or len(options.weights) != branches:
                raise InputError(
                    f"`weights` needs a number for each of the {branches} branches, not {options.weights!r}."
                )
            for weight in options.weights:
                check_number("weights", weight, 0)
        return options


SELECTION_OPTIONS = declared(SelectionOptions)

"""Look-alikes that were seen beside the target. What was visible at the same time cannot be the target."""

from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation
from ..option import option
from ..part import Context, Part
from .appearance import description
from .colour import signature

_KEPT = 8


@dataclass(frozen=True)
class RecoveryOption(Part):
    """The base of the parts that one option switches on together."""

    recovery: bool = option(False, "Search the whole frame for a lost target.")

    @property
    def enabled(self) -> bool:
        return self.recovery


@dataclass(frozen=True)
class Distractors(RecoveryOption):
    """Keeps those that matched best. `Recovery` finds them."""

    def start(self, context: Context, observation: Observation) -> None:
        memory = context.memory(self)
        memory.looks = np.zeros((_KEPT, len(_looks(context, observation))), np.float32)
        memory.matches = np.full(_KEPT, -np.inf)

    def cues(self, context: Context, observation: Observation) -> dict[str, float]:
        """How much more a box is like a distractor than like the target."""
        cues, closest = (
            observation.cues,
            float((context.memory(self).looks @ _looks(context, observation)).max()),
        )
        own = max(cues["first features"], cues["recent features"]) + cues["first signature"]
        return {"distractor": max(closest - own, 0.0)}

    @classmethod
    def note(cls, context: Context, other: Observation) -> None:
        """Older ones fade, so that the bank follows the scene."""
        memory = context.memory(cls)
        memory.matches = memory.matches - 1 / _KEPT
        if other.match > memory.matches[slot := memory.matches.argmin()]:
            memory.looks[slot], memory.matches[slot] = _looks(context, other), other.match


def _looks(context: Context, observation: Observation) -> Array:
    return np.concatenate([description(observation), signature(context, observation)])

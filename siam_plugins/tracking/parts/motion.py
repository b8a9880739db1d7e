"""Starts the search ahead of a moving target."""

from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ...status import State
from ..option import option
from ..part import Context, Part


@dataclass(frozen=True)
class Motion(Part):
    momentum: float = option(
        0.0, "The share of the target's velocity by which the search moves ahead.", (0, 1), search=(0, 0.7)
    )

    @property
    def enabled(self) -> bool:
        return bool(self.momentum)

    def predict(self, context: Context, prediction: Array) -> Array:
        if context.target.state is State.LOST:
            return prediction
        return prediction + np.concatenate([self.momentum * context.target.velocity, (0, 0)])

"""Stretched, turned and mirrored views of the first template, for hosts that only correlate."""

from dataclasses import dataclass

import numpy as np

from ...boxes import Array
from ..observation import Observation, Response
from ..option import option
from ..part import Context, Part

_STRETCHES = np.array([0.0, -0.6, -0.3, 0.3, 0.6])  # log of width over height, the plain view first
_TURNS = (-0.4, 0.4)
_WARPS = np.array(
    [np.diag([np.exp(-each / 2), np.exp(each / 2)]) for each in _STRETCHES]
    + [np.array([(np.cos(turn), -np.sin(turn)), (np.sin(turn), np.cos(turn))]) for turn in _TURNS]
    + [np.diag([-1.0, 1.0])]
)


@dataclass(frozen=True)
class Views(Part):
    views_weight: float = option(
        0.0,
        "How strongly stretched, turned and mirrored views of the first template steer the search.",
        (0, 1),
        head="linear",
        search=(0, 0.7),
    )

    @property
    def enabled(self) -> bool:
        return bool(self.views_weight)

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).kernels = context.locator.embed_warped(context.frame, _WARPS)

    def bias(self, context: Context, response: Response) -> Array | None:
        """How far the best view beats the plain one."""
        if (views := self._responses(context, response)) is None:
            return None
        return self.views_weight * ((views.max(axis=0) - views[0]) / (np.ptp(views[0]) + 1e-12))

    def _responses(self, context: Context, response: Response) -> Array | None:
        """(views, cells, cells)."""
        kernels = context.memory(self).kernels
        if "views" not in response.cache and kernels is not None:
            response.cache["views"] = context.locator.correlate(response.features, kernels)
        return response.cache.get("views")

"""Measures how far the host's box has slipped, by optical flow between crops of the box.

If the box had followed the target exactly, the crops would be the same picture. Whatever moves between them
is the box's error. One flow goes back to the user's box, and counts while the target still looks as it did
there. The other goes back one frame.
"""

import math
import threading
from dataclasses import dataclass

import cv2
import numpy as np

from ...boxes import Array
from ...images import crop
from ..observation import Observation
from ..part import Context
from ..state import TargetState
from .refinement import BoxCorrection

_SIDE, _BOX = 48, 24  # pixels of a crop, and of the box in its middle
_INNER = slice(11, 38, 2)  # where the flow is read
_OFFSETS = ((np.arange(_SIDE) - (_SIDE - 1) / 2) / _BOX)[_INNER]
_X, _Y = (each.ravel() for each in np.meshgrid(_OFFSETS, _OFFSETS))
_TERMS = np.array([np.ones_like(_X), _X, _Y, _X**2, _Y**2], np.float32)
_WEIGHTS = np.exp(-((_X / 0.45) ** 4 + (_Y / 0.45) ** 4), dtype=np.float32)  # corners are mostly background
_LEAST_LIKENESS = 0.3  # below this, its cube leaves nothing of the alignment
_NOISE = 0.02  # box sizes
_KEPT = 0.7  # of the earlier frames' slips
_thread = threading.local()


@dataclass(frozen=True)
class Alignment(BoxCorrection):
    """Its proposals are for `Refinement`."""

    def start(self, context: Context, observation: Observation) -> None:
        self.reset(context.target)
        memory = context.memory(self)
        memory.given = memory.previous = _patch(context.frame, observation.pose)

    def reset(self, target: TargetState) -> None:
        memory = target.memory(self)
        memory.previous, memory.slip = None, np.zeros(4)

    def correct(self, context: Context, observation: Observation) -> Observation:
        memory, patch = context.memory(self), _patch(context.frame, observation.pose)
        box = memory.given[_BOX // 2 : -_BOX // 2, _BOX // 2 : -_BOX // 2]
        likeness = max(float(cv2.matchTemplate(patch[9:-9, 9:-9], box, cv2.TM_CCOEFF_NORMED).max()), 0.0)
        motion = _motion(memory.given, patch)[0] if likeness > _LEAST_LIKENESS else np.zeros(4)
        observation.proposals["alignment"] = likeness**3 * motion
        # A target that looks as it did has kept its shape too.
        change = np.log(context.target.given_size / observation.pose[2:])
        observation.proposals["given size"] = np.concatenate([(0, 0), likeness**3 * change])

        if memory.previous is not None:
            slip, error = _motion(memory.previous, patch)
            memory.slip = _KEPT * memory.slip + slip / (1 + (error * _BOX) ** 2)
        observation.proposals["recent slip"] = memory.slip
        memory.previous = patch
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        if context.given:
            self.start(context, observation)


def _patch(frame: Array, pose: Array) -> Array:
    """A grey crop of twice the box. Sampling twice as finely first keeps texture from aliasing."""
    fine = crop(frame, pose[:2], pose[2:] * _SIDE / _BOX, (2 * _SIDE, 2 * _SIDE))
    return cv2.resize(cv2.cvtColor(fine, cv2.COLOR_BGR2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)


def _motion(before: Array, after: Array) -> tuple[Array, float]:
    """The shift and the log stretch along x and y that best explain the flow, and the flow's mean misfit."""
    if not hasattr(_thread, "flow"):
        _thread.flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        _thread.flow.setFinestScale(0)
        _thread.flow.setGradientDescentIterations(8)
    flow = _thread.flow.calc(before, after, None)[_INNER, _INNER].reshape(-1, 2).T / _BOX
    weights = _WEIGHTS
    for _ in range(3):  # reweighting takes the fit away from what moves differently, such as background
        total, x, y, xx, yy = (_TERMS @ weights).tolist()
        (across, across_x, _), (down, _, down_y) = ((flow * weights) @ _TERMS[:3].T).tolist()
        (right, wider), (lower, taller) = (
            _line(total, x, xx, across, across_x),
            _line(total, y, yy, down, down_y),
        )
        residual = flow - np.array([(right, wider, 0), (lower, 0, taller)], np.float32) @ _TERMS[:3]
        misfit = residual[0] ** 2 + residual[1] ** 2
        weights = _WEIGHTS / (misfit + _NOISE**2)
    stretches = (math.log1p(min(max(each, -0.3), 0.4)) for each in (wider, taller))
    return np.array([right, lower, *stretches]), math.sqrt(weights @ misfit / weights.sum())


def _line(total: float, x: float, xx: float, value: float, value_x: float) -> tuple[float, float]:
    """The intercept and slope of a straight line, from weighted sums of each argument."""
    slope = (value_x - x * value / total) / (xx - x**2 / total + 1e-4 * total)
    return (value - slope * x) / total, slope

"""The wrappers' keyword arguments, for type checkers. A test holds them equal to the declared options."""

from collections.abc import Sequence
from typing import TypedDict

from .files import PathLike
from .tracking.rules import Rule


class TripletKeywords(TypedDict, total=False):
    preset: str
    engine: str
    precision: str
    profile: PathLike
    sharpness: float
    lean_scales: bool
    momentum: float
    views_weight: float
    colour_weight: float
    filter_weight: float
    steady_size: bool
    recovery: bool
    weight: float
    centerness_weight: float
    regression_share: float
    normalise: bool
    refresh: int
    memory_rate: float
    anchor: float
    gated: bool


class SelectionKeywords(TypedDict, total=False):
    preset: str
    interval: int
    weights: Sequence[float] | None
    rule: str | Rule
    on_demand: bool
    fusion: float

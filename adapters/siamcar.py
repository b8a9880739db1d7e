"""ohhhyeahhh/SiamCAR."""

import inspect
from typing import Any

import numpy as np

from siam_plugins.boxes import Array
from siam_plugins.hosting.adapter import Tap, has
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.private import Substitutes, subclass

from .pysot_family import PysotFamilyAdapter


class SiamCARAdapter(PysotFamilyAdapter):
    name = "siamcar"
    looks_for = "get_subwindow, and model.template, model.track, model.down and model.car_head"
    head_attribute = "car_head"
    fits_distances = True
    tracker_class = "tracker.siamcar_tracker:SiamCARTracker"
    stride_setting = "TRACK"
    has_score = False
    needs_legacy_torch = True

    @classmethod
    def matches(cls, host: Any) -> bool:
        return super().matches(host) and has(host, "model.down")

    def step_arguments(self) -> tuple[Any, ...]:
        definitions = (vars(cls)["track"] for cls in type(self.host).__mro__ if "track" in vars(cls))
        if not any("hp" in inspect.signature(track).parameters for track in definitions):
            return ()  # some copies read these settings from cfg.TRACK
        return (dict(zip(("lr", "penalty_k", "window_lr"), self.cfg.HP_SEARCH.OTB100, strict=True)),)

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        super().connect(tap, substitutes, cfg)
        _mend_last_row(type(self.host))

    @classmethod
    def build_tracker(cls, checkout: Checkout, model: Any, cfg: Any) -> Any:
        mended: Any = subclass(checkout.module("pysot.tracker.siamcar_tracker").SiamCARTracker)
        _mend_last_row(mended)
        return mended(model, cfg.TRACK)


def _mend_last_row(cls: Any) -> None:
    """Upstream rounds a peak in the last row or column to one cell past the map. Repeat that edge."""
    if locate := getattr(cls, "coarse_location", None):

        def coarse_location(self: Any, windowed: Array, score: Array, scale: float, sides: Array) -> Any:
            return locate(self, windowed, score, scale, np.pad(sides, ((0, 1), (0, 1), (0, 0)), "edge"))

        cls.coarse_location = coarse_location

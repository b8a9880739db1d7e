"""ohhhyeahhh/SiamGAT, with its GoogLeNet model."""

from typing import Any

import torch

from siam_plugins.boxes import Array
from siam_plugins.hosting.adapter import has

from .pysot_family import PysotFamilyAdapter


class SiamGATAdapter(PysotFamilyAdapter):
    name = "siamgat"
    looks_for = "get_subwindow, and model.template, model.track, model.attention and model.car_head"
    head_attribute = "car_head"
    fits_distances = True
    tracker_class = "tracker.siamgat_tracker:SiamGATTracker"
    model_module = "models.model_builder_gat"
    stride_setting = "TRACK"
    has_score = False
    needs_legacy_torch = True
    traceable_template = False  # it slices by the values of the box

    @classmethod
    def matches(cls, host: Any) -> bool:
        return super().matches(host) and has(host, "model.attention")

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        """The crop, and the corners of the box within it."""
        size = self.cfg.TRACK.EXEMPLAR_SIZE
        middle, half = (size - 1) / 2, self.host.size * size / round(self.template_side) / 2
        return (*super().template_inputs(frame), torch.tensor([[*(middle - half), *(middle + half)]]))

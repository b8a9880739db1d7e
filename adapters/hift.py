"""vision4robotics/HiFT."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from siam_plugins.hosting.adapter import Maps, Template

from .pysot_family import PysotFamilyAdapter

_ROLES = {"cls1": "cls", "cls2": "cen"}


class HiFTAdapter(PysotFamilyAdapter):
    name = "hift"
    looks_for = "get_subwindow, and model.template, model.track and model.grader, but no model.new"
    head_attribute = "grader"
    tracker_class = "tracker.hift_tracker:HiFTTracker"
    stride_setting = "ANCHOR"
    needs_legacy_torch = True
    target_fields = (*PysotFamilyAdapter.target_fields, "scaleaa")
    other_fields = ("image", "template")  # it keeps the first frame and its crop, and never reads them

    @classmethod
    def matches(cls, host: Any) -> bool:
        # SiamAPN has a grader too, but its anchors depend on the template, so its maps cannot be fused.
        return super().matches(host) and not hasattr(host.model, "new")

    def to_maps(self, outputs: Any) -> Maps:
        return {_ROLES.get(name, name): value for name, value in outputs.items()}

    def from_maps(self, maps: Maps) -> Any:
        return maps | {name: maps[role] for name, role in _ROLES.items()}

    def respond(self, search: Any, templates: Sequence[Template]) -> tuple[Tensor, list[Maps]]:
        features, responses = super().respond(search, templates)
        return F.avg_pool2d(features, 2), responses  # the response has twice the backbone's stride

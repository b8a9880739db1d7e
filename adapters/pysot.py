"""STVIR/pysot: SiamRPN, SiamRPN++, its long-term variant and SiamMask."""

from typing import Any

import cv2
import numpy as np

from siam_plugins.boxes import Array
from siam_plugins.hosting.adapter import has
from siam_plugins.hosting.box_coding import BoxCoding, anchor_sizes
from siam_plugins.hosting.checkout import Checkout

from .pysot_family import PysotFamilyAdapter


class PysotAdapter(PysotFamilyAdapter):
    name = "pysot"
    looks_for = "get_subwindow, and model.template, model.track and model.rpn_head"
    head_attribute = "rpn_head"
    tracker_class = "tracker.siamrpn_tracker:SiamRPNTracker"
    stride_setting = "ANCHOR"
    side_outputs = ("xf", "mask_corr_feature")

    @property
    def searching(self) -> bool:
        return bool(getattr(self.host, "longterm_state", False))

    @property
    def thresholds_score(self) -> bool:
        return hasattr(self.host, "longterm_state")

    @property
    def box_coding(self) -> BoxCoding | None:
        if not has(self.host, "anchors", "anchor_num"):
            return None
        return BoxCoding(self.cfg.ANCHOR.STRIDE, anchor_sizes(self.host.anchors, self.host.anchor_num))

    def reset(self) -> None:
        super().reset()
        if hasattr(self.host, "longterm_state"):
            self.host.longterm_state = False

    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        result = super().make_result(box, score, frame, like)
        if like is None and hasattr(self.network, "refine_head"):
            # Another branch found this box, so the box is all that is known of the mask.
            corners = box[:2] + box[2:] * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
            mask = np.zeros(frame.shape[:2], np.float32)
            cv2.fillConvexPoly(mask, corners.round().astype(np.int32), (1.0,))
            result |= {"mask": mask, "polygon": corners.flatten().tolist()}
        return result

    @classmethod
    def mend_config(cls, settings: Any) -> None:
        # The long-term config still has three keys that the code dropped.
        for section, key in (("BACKBONE", "CHANNELS"), ("ADJUST", "ADJUST_CHANNEL"), ("RPN", "WEIGHTED")):
            settings.get(section, {}).pop(key, None)

    @classmethod
    def build_tracker(cls, checkout: Checkout, model: Any, cfg: Any) -> Any:
        return checkout.module("pysot.tracker.tracker_builder").build_tracker(model)

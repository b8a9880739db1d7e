"""Upstreams that are functions over a state dict. `load` puts a small class in front of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from siam_plugins.boxes import Array, context_side
from siam_plugins.checkpoints import load_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.box_coding import BoxCoding, anchor_sizes
from siam_plugins.hosting.repairs import LegacyTorch

from .pysot_family import DictResultAdapter


class StateTracker:
    """pysot's interface, `init(img, bbox)` and `track(img)`, over an upstream's own functions.

    Args:
        start: from a frame, centre, size and network to a state.
        step: from a state and a frame to the next state.
        crop: the upstream's `get_subwindow_tracking`, giving a (3, H, W) tensor.
    """

    def __init__(
        self,
        upstream: str,
        model: nn.Module,
        start: Callable[..., Any],
        step: Callable[..., Any],
        crop: Callable[..., Any],
    ) -> None:
        self.upstream, self.model = upstream, model
        self.start, self.step, self.crop = start, step, crop

    def init(self, img: Array, bbox: Any) -> None:
        size = np.array(bbox[2:], dtype=float)
        self.first = [list(img.shape), [float(each) for each in bbox]]
        self.center_pos, self.size = np.array(bbox[:2]) + size / 2, size
        with self._repairs():
            self.state = self.start(img, self.center_pos, self.size, self.model)

    def track(self, img: Array) -> dict[str, Any]:
        self.state |= {"net": self.model, "target_pos": self.center_pos, "target_sz": self.size}
        with self._repairs():
            self.state = state = self.step(self.state, img)
        self.center_pos, self.size = state["target_pos"], state["target_sz"]
        result = {"bbox": [*(self.center_pos - self.size / 2), *self.size], "best_score": state["score"]}
        if "mask" in state:
            result |= {"mask": state.pop("mask"), "polygon": np.ravel(state["ploygon"]).tolist()}
        return result

    def _repairs(self) -> LegacyTorch:
        return LegacyTorch(next(self.model.parameters()).device)


class StateFamilyAdapter(DictResultAdapter):
    looks_for = "the tracker that load() returns for it, since the upstream has no tracker object"
    other_fields = ("state", "first")

    @classmethod
    def matches(cls, host: Any) -> bool:
        return isinstance(host, StateTracker) and host.upstream == cls.name

    @classmethod
    def facade(
        cls, model: nn.Module, weights: PathLike | None, device: torch.device, *functions: Any
    ) -> StateTracker:
        if weights is not None:
            load_weights(model, weights)
        return StateTracker(cls.name, model.to(device).eval(), *functions)

    @property
    def cell_size(self) -> float:
        settings = self.host.state["p"]
        return float(
            settings.total_stride
            * context_side(self.host.size, settings.context_amount)
            / settings.exemplar_size
        )

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        host, settings = self.host, self.host.state["p"]
        side = round(context_side(host.size, settings.context_amount))
        return (
            host.crop(frame, host.center_pos, settings.exemplar_size, side, host.state["avg_chans"])[None],
        )

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...]:
        host, settings = self.host, self.host.state["p"]
        side = (
            context_side(pose[2:], settings.context_amount) * settings.instance_size / settings.exemplar_size
        )
        return (
            host.crop(frame, pose[:2], settings.instance_size, round(side), host.state["avg_chans"])[None],
        )

    @property
    def box_coding(self) -> BoxCoding:
        settings = self.host.state["p"]
        anchors = anchor_sizes(settings.anchor, settings.anchor_num) if hasattr(settings, "anchor") else None
        return BoxCoding(settings.total_stride, anchors)

    def get_state(self) -> dict[str, Any]:
        values = {name: self.host.state[name] for name in ("avg_chans", "im_w", "im_h")}
        return {"fields": super().get_state(), "first": self.host.first, "values": values}

    def set_state(self, state: dict[str, Any]) -> None:
        if getattr(self.host, "first", None) != state["first"]:
            # The upstream's settings objects depend on the first box, and only its `init` builds them.
            shape, box = state["first"]
            StateTracker.init(self.host, np.zeros(shape, np.uint8), box)
        super().set_state(state["fields"])
        self.host.state.update(state["values"])

    def set_frame_size(self, width: int, height: int) -> None:
        self.host.state.update(im_w=width, im_h=height)

"""A host locator that keeps what passes through its network, for checks and for export."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..boxes import Array
from ..hosting.adapter import Template
from ..hosting.host_copy import HostCopy
from ..hosting.private import copied
from ..images import in_colour
from ..options import resolve
from .host import HostLocator
from .network import Network


class _RecordingNetwork(Network):
    seen: dict[str, Any]

    def embed_template(self, *inputs: Any) -> Template:
        self.seen = {"crop": copied(inputs)}
        self.seen["features"] = template = super().embed_template(*inputs)
        return template

    def embed_search(self, crop: Tensor) -> Tensor:
        self.seen["crop"] = crop.clone()
        return super().embed_search(crop)

    def search(self, search: Any, first: Template, recent: Template = None) -> dict[str, Any]:
        self.seen.setdefault("crop", copied(search))
        outputs = super().search(search, first, recent)
        # Copied, because hosts decode in place.
        self.seen |= copied({"features": outputs["features"], "response": outputs["maps"]})
        return outputs


class Recorder(HostLocator):
    """Runs the host's own algorithm, on PyTorch.

    Frames are BGR and boxes are 0-based.
    """

    network_class = _RecordingNetwork
    network: _RecordingNetwork

    def __init__(self, tracker: Any, options: Mapping[str, Any]) -> None:
        copy = HostCopy(tracker)
        super().__init__(
            copy, "", resolve({**options, "engine": "eager", "precision": "fp32"}, copy.adapter.head)
        )
        self.network.seen = {}

    @property
    def seen(self) -> dict[str, Any]:
        """The latest "crop", "features" and "response", each as nested tensors."""
        return self.network.seen

    def start(self, frame: Array, box: Array) -> None:
        with torch.no_grad(), self.adapter.repairs():
            self.init(self._own_colour(frame), self.adapter.host_box(box))

    def advance(self, frame: Array) -> Array:
        """One frame. The first template also stands in for the recent one."""
        self.network.seen = {}
        with torch.no_grad(), self.adapter.repairs():
            return self.locate(self._own_colour(frame), self.get_template(), lambda _: None, None).box

    def _own_colour(self, frame: Array) -> Array:
        return np.ascontiguousarray(in_colour(frame, "bgr", self.colour))

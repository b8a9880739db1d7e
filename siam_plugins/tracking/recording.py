"""A branch that keeps what passes through its seam, for baselines and for export."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..boxes import Array
from ..hosting.adapter import Maps, Template
from ..hosting.private import copied
from ..images import in_colour
from .branch import Branch


class RecordingBranch(Branch):
    """`seen` holds the latest "crop", "features" and "response", each as nested tensors."""

    def __init__(self, tracker: Any, options: dict[str, Any]) -> None:
        super().__init__(tracker, "", options | {"engine": "eager", "precision": "fp32"}, None, None)
        self.seen: dict[str, Any] = {}

    def embed_template(self, *inputs: Any) -> Template:
        self.seen = {"crop": copied(inputs)}
        self.seen["features"] = template = super().embed_template(*inputs)
        return template

    def embed_search(self, crop: Tensor) -> Tensor:
        self.seen["crop"] = crop.clone()
        return super().embed_search(crop)

    def start(self, frame: Array, box: Array) -> None:
        """`frame` is BGR and `box` is 0-based, here and below."""
        with torch.no_grad(), self.adapter.repairs():
            self.init(self._own(frame), self.adapter.host_box(box), None)

    def advance(self, frame: Array) -> Array:
        """One frame of the host's own algorithm."""

        def respond(search: Any, template: Template) -> Maps:
            self.seen.setdefault("crop", copied(search))
            outputs = self.search(search, [template])
            # Copied, because hosts decode in place.
            self.seen |= copied({"features": outputs["features"], "response": outputs["maps"]})
            return outputs["maps"]

        self.seen = {}
        with torch.no_grad(), self.adapter.repairs():
            return self.adapter.read_result(self.step(self._own(frame), None, respond))[0]

    def _own(self, frame: Array) -> Array:
        return np.ascontiguousarray(in_colour(frame, "bgr", self.adapter.colour))

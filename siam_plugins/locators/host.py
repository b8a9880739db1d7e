"""The host locator: the host's own code crops and decodes, and its network runs through our engines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..boxes import Array, to_box
from ..engines.runner import disagreement, tensors_in
from ..hosting.adapter import Maps, Template
from ..hosting.host_copy import Call, HostCopy
from ..options import NetworkOptions
from ..tracking.grid import Grid
from ..tracking.locator import Bias
from ..tracking.observation import Observation, Response
from ..tracking.option import configured
from ..tracking.parts.recent_template import RecentTemplate
from .network import Network
from .steering import steered_logits, steered_pyramid

_SAME_CROP = 0.01


class HostLocator:
    """A `Locator` that works for any fork. `options` are resolved ones.

    Attributes:
        crops_like_host: whether the adapter's template crop is the one that the host's `init` made.
    """

    network_class = Network

    def __init__(self, copy: HostCopy, name: str, options: Mapping[str, Any], cfg: Any = None) -> None:
        self.copy, self.adapter, self.name, self.options = copy, copy.adapter, name, options
        self.head: str = self.adapter.head
        self.colour: str = self.adapter.colour
        self._own = configured(NetworkOptions, options)
        self.network = self.network_class(self.adapter, self._own, configured(RecentTemplate, options))
        self.crops_like_host, self._init_call = True, Call()
        copy.connect(self.network, cfg)

    def init(self, frame: Array, box: Any, call: Call | None = None) -> Any:
        """Run the host's `init`. `box` is in the host's own convention."""
        for runner in self.network.runners.values():
            runner.forget()
        self.adapter.reset()
        self._init_call = call or Call()
        result = self.copy.run("init", self._init_call, frame, box)
        hosts, ours = (
            tensors_in(self.network.template_inputs),
            tensors_in(self.adapter.template_inputs(frame)),
        )
        self.crops_like_host = disagreement([each.cpu() for each in hosts], ours) < _SAME_CROP
        return result

    def take_state(self, other: "HostLocator") -> None:
        self.copy.take_state(other.copy)
        self.crops_like_host, self._init_call = other.crops_like_host, other._init_call

    @property
    def searching(self) -> bool:
        return self.adapter.searching

    @property
    def network_shape(self) -> tuple[Any, ...]:
        return (self.adapter.name, *(weight.shape for weight in self.adapter.network.parameters()))

    def get_pose(self) -> Array:
        return self.adapter.get_pose()

    def set_pose(self, pose: Array) -> None:
        self.adapter.set_pose(pose)

    def get_template(self) -> Template:
        return self.adapter.get_template()

    def crop_rounding(self) -> Array:
        return self.adapter.crop_rounding()

    def locate(self, frame: Array, recent_template: Template, bias: Bias, call: Call | None) -> Observation:
        adapter = self.adapter
        pose, step = adapter.get_pose(), adapter.cell_size
        response = None

        def respond(search: Any, template: Template) -> Maps:
            nonlocal response
            outputs = self.network.search(search, template, recent_template)
            if response:  # a fork's second look is somewhere that we know nothing about
                return outputs["maps"]
            response = self._response(outputs, pose, step)
            return self._steered(outputs["maps"], response, bias(response))

        self.network.responder = respond
        try:
            result = self.copy.run(adapter.step_method, call or Call(adapter.step_arguments()), frame)
        finally:
            self.network.responder = None
        return Observation(adapter.get_pose(), adapter.read_result(result)[0], response, result)

    def result(self, frame: Array, observation: Observation) -> Any:
        if not observation.changed:
            return observation.result
        return self.adapter.make_result(observation.box, observation.confidence, frame, observation.result)

    def embed(self, frame: Array) -> Template:
        if self.crops_like_host:
            return self.network.embed_template(*self.adapter.template_inputs(frame))
        # A fork prepares its template in a way of its own, so let its `init` do that, and undo the rest.
        box, before = self.adapter.host_box(to_box(self.get_pose())), self.copy.snapshot()
        try:
            self.copy.run("init", self._init_call, frame, box)
            return self.get_template()
        finally:
            self.copy.restore(before)

    def blend(self, start: Template, end: Template, share: float) -> Template:
        if share in (0, 1):
            return end if share else start
        (starts, layout), (ends, _) = tree_flatten(start), tree_flatten(end)
        pairs = zip(starts, ends, strict=True)
        mixed = [a.lerp(b, share) if torch.is_tensor(a) and a.is_floating_point() else b for a, b in pairs]
        return tree_unflatten(mixed, layout)

    def embed_warped(self, frame: Array, warps: Array) -> Array | None:
        if not self.crops_like_host:
            return None
        crop = self.adapter.template_inputs(frame)[0]
        transforms = F.pad(torch.tensor(warps, dtype=torch.float32), (0, 1))
        points = F.affine_grid(transforms, [len(warps), *crop.shape[1:]], align_corners=False)
        views = F.grid_sample(crop.expand(len(warps), -1, -1, -1), points, "bicubic", "border", False)
        kernels = torch.cat([self.network.embed_template(view[None]) for view in views])
        # At unit length, no view wins by being larger.
        return (kernels / kernels.flatten(1).norm(dim=1).clamp(min=1e-12).view(-1, 1, 1, 1)).numpy()

    def correlate(self, features: Array, kernels: Array) -> Array:
        return F.conv2d(torch.from_numpy(features[None]), torch.from_numpy(kernels))[0].numpy()

    def _response(self, outputs: dict[str, Any], pose: Array, step: float) -> Response:
        scores, features = outputs["first"].numpy(), outputs["features"].numpy()
        grid = Grid(pose[:2], step, scores.shape[1])
        if self.head == "linear":
            spread = float(np.ptp(scores[scores.max(axis=(1, 2)).argmax()]))
            return Response(pose, grid, scores[len(scores) // 2], spread, features, pyramid=scores)
        return Response(pose, grid, scores.max(axis=0), float(scores.max() - scores.min()), features)

    def _steered(self, maps: Maps, response: Response, bias: Array | None) -> Maps:
        sharpness = self._own.sharpness
        if response.flat or (bias is None and sharpness == 1):
            return maps
        bias = np.zeros_like(response.scores) if bias is None else bias
        if self.head == "linear":
            cls = steered_pyramid(maps["cls"].numpy(), bias, sharpness, response.cache.get("scale bias"))
        else:
            cls = steered_logits(maps["cls"].numpy(), response.cache.get("range", response.spread) * bias)
        return maps | {"cls": torch.from_numpy(cls)}

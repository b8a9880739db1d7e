"""The host locator: the host's own code crops and decodes, and its network runs through our engines."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..boxes import Array, context_side, to_box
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
_PROBE_WINDOW = 0.3


class HostLocator:
    """A `Locator` that works for any fork. `options` are resolved ones.

    Attributes:
        crops_like_host: whether the adapter's template crop is the one that the host's `init` made.
        has_centerness: whether the head gives such a map. None until it has been run.
    """

    network_class = Network

    def __init__(self, copy: HostCopy, name: str, options: Mapping[str, Any], cfg: Any = None) -> None:
        self.copy, self.adapter, self.name, self.options = copy, copy.adapter, name, options
        self.head: str = self.adapter.head
        self.colour: str = self.adapter.colour
        self._own = configured(NetworkOptions, options)
        self.network = self.network_class(self.adapter, self._own, configured(RecentTemplate, options))
        self.crops_like_host, self.init_call = True, Call()
        self.has_centerness: bool | None = None
        copy.connect(self.network, cfg)

    def init(self, frame: Array, box: Any, call: Call | None = None) -> Any:
        """Run the host's `init`. `box` is in the host's own convention."""
        for runner in self.network.runners.values():
            runner.forget()
        self.adapter.reset()
        self.init_call = call or Call()
        result = self.copy.run("init", self.init_call, frame, box)
        hosts, ours = (
            tensors_in(self.network.template_inputs),
            tensors_in(self.adapter.template_inputs(frame)),
        )
        self.crops_like_host = disagreement([each.cpu() for each in hosts], ours) < _SAME_CROP
        return result

    def take_state(self, other: "HostLocator") -> None:
        self.copy.take_state(other.copy)
        self.crops_like_host, self.init_call = other.crops_like_host, other.init_call

    def get_state(self) -> dict[str, Any]:
        """What the host knows of its target, apart from the template."""
        return {**self.copy.get_state(), "crops_like_host": self.crops_like_host}

    def set_state(self, state: dict[str, Any], template: Template) -> None:
        self.copy.set_state(state)
        self.adapter.set_template(template)
        self.crops_like_host = state["crops_like_host"]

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

        result = self.run_host(frame, respond, call)
        return Observation(adapter.get_pose(), adapter.read_result(result)[0], response, result)

    def run_host(self, frame: Array, respond: Callable[[Any, Template], Maps], call: Call | None) -> Any:
        """Run the host's per-frame method, with `respond` answering for its network."""
        self.network.responder = respond
        try:
            return self.copy.run(self.adapter.step_method, call or Call(self.adapter.step_arguments()), frame)
        finally:
            self.network.responder = None

    def probe(self, frame: Array, pose: Array, recent_template: Template) -> Observation | None:
        adapter = self.adapter
        inputs = adapter.search_inputs(frame, pose) if self.crops_like_host else None
        if inputs is None:
            return None
        search = self.network.embed_search(*inputs) if adapter.embeds_apart else inputs
        step = adapter.cell_size * context_side(pose[2:]) / context_side(adapter.get_pose()[2:])
        with adapter.leaving_no_trace():
            outputs = self.network.search(search, self.get_template(), recent_template)
        response = self._response(outputs, pose, step)
        if response.flat:
            return None
        # Of two similar peaks, the nearer one is more likely to be what was asked for.
        window = np.hanning(response.grid.cells + 2)[1:-1]
        ranked = response.scores + _PROBE_WINDOW * response.spread * window[:, None] * window
        return response.observe(*divmod(int(ranked.argmax()), len(window)))

    def result(self, frame: Array, observation: Observation, confidence: float) -> Any:
        if not observation.changed:
            return observation.result
        return self.adapter.make_result(observation.box, confidence, frame, observation.result)

    def embed(self, frame: Array) -> Template:
        if self.crops_like_host:
            return self.network.embed_template(*self.adapter.template_inputs(frame))
        # A fork prepares its template in a way of its own, so let its `init` do that, and undo the rest.
        box = self.adapter.host_box(to_box(self.get_pose()))
        with self.copy.scratch_state():
            self.copy.run("init", self.init_call, frame, box)
            return self.get_template()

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
        response = Response(pose, grid, scores.max(axis=0), float(scores.max() - scores.min()), features)
        self.has_centerness = "cen" in outputs["maps"]
        if coding := self.adapter.box_coding:
            loc = outputs["maps"]["loc"][0].numpy().copy()  # hosts decode in place

            def decode(row: int, column: int) -> Array:
                fitted = step * coding.decode(loc, int(scores[:, row, column].argmax()), row, column)
                fitted[:2] += grid.point((column, row))
                return fitted

            response.decode = decode
        return response

    def _steered(self, maps: Maps, response: Response, bias: Array | None) -> Maps:
        sharpness = self._own.sharpness
        if response.flat or (bias is None and sharpness == 1):
            return maps
        bias = np.zeros_like(response.scores) if bias is None else bias
        if self.head == "linear":
            cls = steered_pyramid(maps["cls"].numpy(), bias, sharpness, response.scale_bias)
        else:
            if self.adapter.thresholds_score:
                bias = bias - bias.flat[np.argmax(response.scores + response.spread * bias)]
            cls = steered_logits(maps["cls"].numpy(), response.spread * bias)
        return maps | {"cls": torch.from_numpy(cls)}

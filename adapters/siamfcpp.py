"""SiamFC++, from MegviiDetection/video_analyst."""

import collections.abc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from siam_plugins.boxes import Array, context_side
from siam_plugins.checkpoints import load_weights
from siam_plugins.errors import InputError, require
from siam_plugins.files import PathLike, read_text
from siam_plugins.hosting.adapter import Maps, Tap, Template, has, method_global
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.model_seam import StatelessSeamAdapter
from siam_plugins.hosting.private import Substitutes
from siam_plugins.hosting.repairs import stand_in

_SATURATED = 1e-3  # nearer to 0 or 1, a logit would only magnify rounding


class SiamFCppAdapter(StatelessSeamAdapter):
    name = "siamfcpp"
    looks_for = "init, update, feature, _hyper_params, _model.basemodel and _model.c_x"
    step_method = "update"
    network_attribute = "_model"
    search_method = "forward"
    search_layers = ("basemodel", "[cr]_x")
    side_outputs = ("cf",)

    @classmethod
    def matches(cls, host: Any) -> bool:
        return has(host, "init", "update", "feature", "_hyper_params", "_model.basemodel", "_model.c_x")

    @property
    def initialised(self) -> bool:
        return "features" in self.host._state

    def get_pose(self) -> Array:
        return np.concatenate(self.host._state["state"], dtype=float)

    def set_pose(self, pose: Array) -> None:
        self.host._state["state"] = (np.float32(pose[:2]), np.float32(pose[2:]))

    @property
    def cell_size(self) -> float:
        settings = self.host._hyper_params
        return float(
            settings["total_stride"]
            * context_side(self.get_pose()[2:], settings["context_amount"])
            / settings["z_size"]
        )

    def get_state(self) -> dict[str, Any]:
        return {name: self.host._state[name] for name in ("state", "avg_chans", "window", "im_w", "im_h")}

    def set_state(self, state: dict[str, Any]) -> None:
        self.host._state.update(state)

    def set_frame_size(self, width: int, height: int) -> None:
        self.host._state.update(im_w=width, im_h=height)

    def settings(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.host._hyper_params.items()}

    def read_result(self, result: Any) -> tuple[Array, float | None]:
        return np.array(result, dtype=float), self.host._state.get("pscore")

    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        return box.astype(np.float32)

    def get_template(self) -> Template:
        return self.host._state["features"]

    def set_template(self, template: Template) -> None:
        self.host._state["features"] = template

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        centre, size = self.host._state["state"]
        return self._crop(frame, centre, size, None)

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...]:
        return self._crop(frame, pose[:2], pose[2:], self.host._hyper_params["x_size"])

    def _crop(self, frame: Array, centre: Array, size: Array, search_side: int | None) -> tuple[Any, ...]:
        host, settings = self.host, self.host._hyper_params
        get_crop, subwindow, as_tensor = (
            method_global(host, name) for name in ("get_crop", "get_subwindow_tracking", "imarray_to_tensor")
        )
        crop, _ = get_crop(
            frame,
            centre,
            size,
            settings["z_size"],
            x_size=search_side,
            avg_chans=host._state["avg_chans"],
            context_amount=settings["context_amount"],
            func_get_subwindow=subwindow,
        )
        return (as_tensor(crop),)

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        self.host.device = torch.device("cpu")  # crops stay on the CPU until an engine moves them
        super().connect(tap, substitutes, cfg)

    def seam(self, tap: Tap) -> dict[str, Callable[..., Any]]:
        """One method does both jobs, and is handed kernels only to search."""
        search = super().seam(tap)["forward"]
        return {
            "forward": lambda *inputs, phase: search(*inputs) if inputs[1:] else tap.embed_template(*inputs)
        }

    def embed_template(self, *inputs: Any) -> Template:
        return self.call("forward", *inputs, phase=self.host._hyper_params["phase_init"])[0]

    def run_search(self, inputs: Sequence[Any], template: Template) -> tuple[Any, dict[str, Any]]:
        return self.call("forward", *inputs, *template, phase=self.host._hyper_params["phase_track"])

    def to_maps(self, outputs: Any) -> Maps:
        """The network's flat probabilities are kept too, since a round trip changes their last bit."""
        side = self.host._hyper_params["score_size"]
        chances = [each.clamp(_SATURATED, 1 - _SATURATED).reshape(1, 1, side, side) for each in outputs[2:4]]
        cls, cen = ((each / (1 - each)).log() for each in chances)
        return {
            "cls": cls,
            "cen": cen,
            "loc": outputs[1],
            ".unfused": torch.cat([cls, cen]),
            ".outputs": outputs,
        }

    def from_maps(self, maps: Maps) -> Any:
        score, _, cls, cen, extra = maps[".outputs"]
        if not torch.equal(torch.cat([maps["cls"], maps["cen"]]), maps[".unfused"]):
            cls, cen = (maps[role].sigmoid().reshape(cls.shape) for role in ("cls", "cen"))
            score = cls * cen
        return score, maps["loc"], cls, cen, extra

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        moved = {
            "collections": stand_in(
                collections, Iterable=collections.abc.Iterable, Mapping=collections.abc.Mapping
            )
        }
        checkout = Checkout(repo, "videoanalyst/pipeline/builder.py", stand_ins=moved)
        if config is None:
            raise InputError(
                "The tracker 'siamfcpp' needs `config`: a YAML file of experiments/siamfcpp/test."
            )
        builders = {part: checkout.module(f"videoanalyst.{part}.builder") for part in ("model", "pipeline")}
        cfg = {part: builder.get_config(["track", "vos"])["track"] for part, builder in builders.items()}
        text = read_text(config, "config")
        try:
            given = require("yacs.config", "upstreams").CfgNode.load_cfg(text).test.track
            for part in cfg:
                cfg[part].merge_from_other_cfg(given[part])
        except Exception as error:  # yaml and yacs raise assertions and several unrelated types
            raise InputError(f"{config} is not a test config of siamfcpp: {error!r}") from error
        for part in (cfg["model"].task_model, cfg["model"].backbone):
            part[part.name].pretrain_model_path = ""  # upstream would unpickle these freely
        model = builders["model"].build("track", cfg["model"])
        if weights is not None:
            load_weights(model, weights)
        host = builders["pipeline"].build("track", cfg["pipeline"], model)
        host.set_device(device)
        return host

"""researchmm/LightTrack: its mobile network, with its VOT2019 settings."""

import collections.abc
from types import SimpleNamespace
from typing import Any

import torch

from siam_plugins.boxes import Array
from siam_plugins.files import PathLike
from siam_plugins.hosting.checkout import Checkout

from .state_family import StateFamilyAdapter

_MOBILE_ARCHITECTURE = "back_04502514044521042540+cls_211000022+reg_100000111_ops_32"
_STRIDE = 16


class LightTrackAdapter(StateFamilyAdapter):
    name = "lighttrack"
    colour = "rgb"
    search_layers = ("features",)
    output_names = ("cls", "loc")

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        cls.refuse_config(config)
        removed = {"torch._six": SimpleNamespace(container_abcs=collections.abc)}
        checkout = Checkout(repo, "lib/tracker/lighttrack.py", stand_ins=removed)
        run = checkout.module("lib.tracker.lighttrack")
        model = checkout.module("lib.models.models").LightTrackM_Subnet(_MOBILE_ARCHITECTURE, stride=_STRIDE)

        def new_tracker() -> Any:
            return run.Lighttrack(SimpleNamespace(dataset="VOT2019", stride=_STRIDE))

        def start(*arguments: Any) -> dict[str, Any]:
            tracker = new_tracker()  # it keeps a grid that depends on the target
            return tracker.init(*arguments) | {"tracker": tracker}

        def step(state: dict[str, Any], frame: Array) -> dict[str, Any]:
            state = state["tracker"].track(state, frame)
            return state | {"score": state["cls_score"].max()}

        def crop(*arguments: Any) -> torch.Tensor:
            return new_tracker().normalize(run.get_subwindow_tracking(*arguments)[0])

        return cls.facade(model, weights, device, start, step, crop)

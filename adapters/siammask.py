"""foolwood/SiamMask, with its refined masks."""

import json
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

from siam_plugins.errors import InputError
from siam_plugins.files import PathLike, read_text
from siam_plugins.hosting.checkout import Checkout

from .state_family import StateFamilyAdapter

# tools/test.py imports these for its benchmarks. One needs compiling, and tracking uses neither.
_UNUSED = {
    "utils.pyvotkit.region": SimpleNamespace(vot_overlap=None, vot_float2str=None),
    "utils.benchmark_helper": SimpleNamespace(load_dataset=None, dataset_zoo=[]),
}


class SiamMaskAdapter(StateFamilyAdapter):
    name = "siammask"
    search_method = "track_mask"
    side_outputs = ("feature", "search", "corr_feature")
    search_layers = ("features", "*.conv_search")
    search_layer_methods = ("__call__", "forward_all")
    output_names = ("cls", "loc", "mask")

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        checkout = Checkout(
            repo,
            "experiments/siammask_sharp/custom.py",
            also_in=["experiments/siammask_sharp"],
            stand_ins=_UNUSED,
        )
        if config is None:
            raise InputError(
                "The tracker 'siammask' needs `config`: a JSON file of experiments/siammask_sharp."
            )
        try:
            settings = json.loads(read_text(config, "config"))
            anchors, tracking = settings["anchors"], settings["hp"]
        except (json.JSONDecodeError, KeyError) as error:
            raise InputError(f"{config} is not a config of siammask: {error!r}") from error
        run, model = checkout.module("tools.test"), checkout.module("custom").Custom(anchors=anchors)
        start = partial(run.siamese_init, hp=tracking, device=device)
        step = partial(run.siamese_track, mask_enable=True, refine_enable=True, device=device)
        return cls.facade(model, weights, device, start, step, run.get_subwindow_tracking)

"""foolwood/DaSiamRPN."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from siam_plugins.boxes import Array
from siam_plugins.checkpoints import mismatches, read_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.checkout import Checkout

from .state_family import StateFamilyAdapter


class DaSiamRPNAdapter(StateFamilyAdapter):
    name = "dasiamrpn"
    template_method, search_method = "temple", "forward"
    template_attributes = ("r1_kernel", "cls1_kernel")
    search_layers = ("featureExtract", "conv_*2")
    output_names = ("loc", "cls")

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        cls.refuse_config(config)
        checkout = Checkout(repo, "run_SiamRPN.py", "code")
        run, nets = checkout.module("run_SiamRPN"), checkout.module("net")
        # The OTB and VOT networks differ only in their settings, so only the file's name tells them apart.
        model = nets.SiamRPNotb() if weights and "otb" in Path(weights).name.lower() else nets.SiamRPNvot()
        if weights and mismatches(model, read_weights(weights)):
            model = nets.SiamRPNBIG()
        anchors = run.generate_anchor

        def centred_anchors(stride: int, scales: Any, ratios: Any, cells: int) -> Array:
            """Upstream halves `cells` as Python 2 did. On Python 3, every anchor is half a cell off."""
            return anchors(stride, scales, ratios, cells) + np.array([1, 1, 0, 0], np.float32) * (
                cells % 2 * stride / 2
            )

        run.generate_anchor = centred_anchors
        return cls.facade(
            model, weights, device, run.SiamRPN_init, run.SiamRPN_track, run.get_subwindow_tracking
        )

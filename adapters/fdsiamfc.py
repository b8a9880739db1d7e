"""conquerhuang/FDSiamFC, a fork of siamfc-pytorch with narrower layers."""

from typing import Any

import torch

from siam_plugins.checkpoints import read_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.adapter import method_global
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.repairs import stand_in
from siam_plugins.siamfc.backbones import AlexNet

from .siamfc_pytorch import SiamFCPytorchAdapter


class FDSiamFCAdapter(SiamFCPytorchAdapter):
    name = "fdsiamfc"
    looks_for = "what siamfc-pytorch has, in a module that uses FDAlexNetLite"

    @classmethod
    def matches(cls, host: Any) -> bool:
        return super().matches(host) and method_global(host, "FDAlexNetLite") is not None

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        # Its modules set the whole process to one thread as they are imported.
        quiet_torch = stand_in(torch, set_num_threads=lambda count: None)
        module = Checkout(repo, "siamfc/fdsiamfc.py", stand_ins={"torch": quiet_torch}).module(
            "siamfc.fdsiamfc"
        )
        widths = (
            AlexNet.shaped_like(read_weights(weights), weights).widths if weights else AlexNet.PAPER_WIDTHS
        )
        # Upstream rounds each width down from its rate, so aim just above.
        rates = [(width + 0.5) / full for width, full in zip(widths, AlexNet.PAPER_WIDTHS, strict=True)]
        return cls.finish(module.TrackerFDSiamFC(squeeze_rate=rates), config, weights, device)

"""huanglianghua/siamfc-pytorch."""

from typing import Any

import torch

from siam_plugins.boxes import Array
from siam_plugins.checkpoints import read_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.adapter import Tap, has, method_global
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.kernel_seam import KernelSeamAdapter
from siam_plugins.hosting.local_crop import local_crop
from siam_plugins.hosting.private import Substitutes
from siam_plugins.hosting.repairs import stand_in
from siam_plugins.siamfc.backbones import AlexNet

from .got10k_family import Got10kFamilyAdapter


class SiamFCPytorchAdapter(Got10kFamilyAdapter, KernelSeamAdapter):
    name = "siamfc-pytorch"
    looks_for = "init, update, cfg.scale_num, net.backbone and net.head, and ops.crop_and_resize"

    @classmethod
    def matches(cls, host: Any) -> bool:
        parts = ("init", "update", "cfg.scale_num", "net.backbone", "net.head")
        return has(host, *parts) and has(method_global(host, "ops"), "crop_and_resize")

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        ops = method_global(self.host, "ops")
        self._crop = local_crop(ops.crop_and_resize, side_at=2, centre_order="yx")
        substitutes.add(ops, stand_in(ops, crop_and_resize=self._crop))
        super().connect(tap, substitutes, cfg)

    def crop(self, frame: Array, centre: Array, side: float, size: int) -> Array:
        return self._crop(frame, centre, side, size, border_value=self.host.avg_color)

    @classmethod
    def load(
        cls, repo: PathLike | None, config: PathLike | None, weights: PathLike | None, device: torch.device
    ) -> Any:
        host = Checkout(repo, "siamfc/siamfc.py").module("siamfc.siamfc").TrackerSiamFC()
        if weights is not None:
            # Pruned and retrained checkpoints have the same layers at other widths.
            fitted = AlexNet.shaped_like(read_weights(weights), weights)
            if fitted.widths != AlexNet.PAPER_WIDTHS or fitted.groups != AlexNet.PAPER_GROUPS:
                host.net.backbone = fitted
        return cls.finish(host, config, weights, device)

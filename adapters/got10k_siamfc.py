"""got-10k/siamfc."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from siam_plugins.files import PathLike
from siam_plugins.hosting.adapter import Tap, has
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.kernel_seam import KernelSeamAdapter
from siam_plugins.hosting.private import Substitutes
from siam_plugins.hosting.repairs import stand_in

from .got10k_family import Got10kFamilyAdapter


class Got10kSiamFCAdapter(Got10kFamilyAdapter, KernelSeamAdapter):
    name = "got10k-siamfc"
    looks_for = "init, update, _crop_and_resize, cfg.scale_num and net.feature"
    backbone_attribute = "feature"

    @classmethod
    def matches(cls, host: Any) -> bool:
        return has(host, "init", "update", "_crop_and_resize", "cfg.scale_num", "net.feature")

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        def conv2d(features: Tensor, kernel: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            if kernel is self.host.kernel and not args and not kwargs:
                return tap.respond(features, kernel)["cls"]
            return F.conv2d(features, kernel, *args, **kwargs)

        # There is no head: `update` convolves with the kernel itself.
        substitutes.add(F, stand_in(F, conv2d=conv2d))
        super().connect(tap, substitutes, cfg)

    def correlate(self, kernel: Tensor, features: Tensor) -> Tensor:
        return F.conv2d(features, kernel)

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        return cls.finish(
            Checkout(repo, "siamfc.py").module("siamfc").TrackerSiamFC(), config, weights, device
        )

"""huanglianghua/siamrpn-pytorch."""

from typing import Any

import torch

from siam_plugins.files import PathLike
from siam_plugins.hosting.adapter import Template, has
from siam_plugins.hosting.box_coding import BoxCoding, anchor_sizes
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.model_seam import StatelessSeamAdapter

from .got10k_family import Got10kFamilyAdapter


class SiamRPNPytorchAdapter(Got10kFamilyAdapter, StatelessSeamAdapter):
    name = "siamrpn-pytorch"
    looks_for = "init, update, _crop_and_resize, net.learn and net.inference"
    template_method, search_method = "learn", "inference"
    search_layers = ("feature", "conv_*_x")
    output_names = ("loc", "cls")
    other_fields = ("cfg", "kernel_reg", "kernel_cls")

    def __init__(self, host: Any) -> None:
        super().__init__(host)
        self._search_side = host.cfg.instance_sz

    @classmethod
    def matches(cls, host: Any) -> bool:
        return has(host, "init", "update", "_crop_and_resize", "net.learn", "net.inference")

    @property
    def initialised(self) -> bool:
        return hasattr(self.host, "kernel_cls")

    def reset(self) -> None:
        super().reset()
        # After one small target, upstream keeps the wider search for every later one.
        self.host.cfg = self.host.cfg._replace(instance_sz=self._search_side)

    def get_state(self) -> dict[str, Any]:
        return {"fields": super().get_state(), "search_side": self.host.cfg.instance_sz}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state["fields"])
        self.host.cfg = self.host.cfg._replace(instance_sz=state["search_side"])

    def settings(self) -> dict[str, str]:
        return super().settings() | {"instance_sz": str(self._search_side)}

    @property
    def box_coding(self) -> BoxCoding:
        cfg = self.host.cfg
        return BoxCoding(cfg.total_stride, anchor_sizes(self.host.anchors, len(cfg.ratios) * len(cfg.scales)))

    def get_template(self) -> Template:
        return [self.host.kernel_reg, self.host.kernel_cls]

    def set_template(self, template: Template) -> None:
        self.host.kernel_reg, self.host.kernel_cls = template

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        return cls.finish(
            Checkout(repo, "siamrpn.py").module("siamrpn").TrackerSiamRPN(), config, weights, device
        )

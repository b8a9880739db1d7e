"""The adapter for the built-in tracker."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..boxes import Array, context_side
from ..checkpoints import load_weights, read_weights
from ..errors import InputError, unknown
from ..files import PathLike, read_toml
from ..hosting.adapter import Tap
from ..hosting.kernel_seam import KernelSeamAdapter
from ..hosting.private import Substitutes
from .backbones import AlexNet, Network
from .classifiers import classifier_network
from .tracker import Settings, SiamFC


class BuiltinAdapter(KernelSeamAdapter):
    name = "builtin"
    looks_for = "an instance of siam_plugins.siamfc.SiamFC"
    target_fields = ("pose", "first_size", "padding", "window")

    @classmethod
    def matches(cls, host: Any) -> bool:
        return isinstance(host, SiamFC)

    @classmethod
    def load(cls, repo: PathLike | None, config: Any, weights: PathLike | None, device: torch.device) -> Any:
        """`config` is a TOML file or a dict of `Settings`, and may name a classifier as `backbone`."""
        if repo is not None:
            raise InputError("The built-in tracker takes no `repo`. Did you mean to name another tracker?")
        settings = dict(config or {}) if isinstance(config, Mapping | None) else read_toml(config, "config")
        backbone = settings.pop("backbone", "resnet18" if weights is None else None)
        valid = [field.name for field in fields(Settings)]
        for name in settings.keys() - valid:
            raise unknown("setting", name, [*valid, "backbone"])
        if backbone is None and weights is not None:
            net = Network(AlexNet.shaped_like(read_weights(weights), weights))
            load_weights(net, weights)
        else:
            net = classifier_network(backbone, weights)
        return SiamFC(net.to(device), Settings(**settings), name=backbone or Path(str(weights)).stem)

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        self.host.device = torch.device("cpu")  # crops stay on the CPU until an engine moves them
        super().connect(tap, substitutes, cfg)

    def get_pose(self) -> Array:
        return self.host.pose.copy()

    def set_pose(self, pose: Array) -> None:
        self.host.pose = pose.copy()

    @property
    def cell_size(self) -> float:
        return float(self.host.cfg.stride * self.host.side / self.host.cfg.exemplar_sz)

    def read_result(self, result: Any) -> tuple[Array, float | None]:
        return np.array(result, dtype=float), None

    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        return box.copy()

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        return (self.host.template_crop(frame),)

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...]:
        cfg = self.host.cfg
        side = context_side(pose[2:], cfg.context) * cfg.instance_sz / cfg.exemplar_sz
        return (self.host.crops(frame, pose[:2], [side], cfg.instance_sz),)

"""What the trackers written against the got10k toolkit have in common."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from siam_plugins.boxes import Array, context_side
from siam_plugins.checkpoints import load_weights
from siam_plugins.files import PathLike
from siam_plugins.hosting.adapter import Adapter, Tap
from siam_plugins.hosting.local_crop import local_crop
from siam_plugins.hosting.private import Substitutes


class Got10kFamilyAdapter(Adapter):
    """RGB frames, 1-based boxes, and state in (y, x) order."""

    colour = "rgb"
    origin = 1
    step_method = "update"
    network_attribute = "net"
    target_fields = (
        *("center", "target_sz", "z_sz", "x_sz", "avg_color"),
        *("hann_window", "upscale_sz", "scale_factors", "response_sz", "anchors"),
    )

    def connect(self, tap: Tap, substitutes: Substitutes, cfg: Any) -> None:
        self.host.device = torch.device("cpu")  # crops stay on the CPU until an engine moves them
        if crop := getattr(self.host, "_crop_and_resize", None):
            type(self.host)._crop_and_resize = staticmethod(local_crop(crop, side_at=2, centre_order="yx"))
        super().connect(tap, substitutes, cfg)  # type: ignore[safe-super]

    def crop(self, frame: Array, centre: Array, side: float, size: int) -> Array:
        """The host's own crop around a (y, x) centre."""
        return self.host._crop_and_resize(frame, centre, side, size, self.host.avg_color)

    def template_inputs(self, frame: Array) -> tuple[Any, ...]:
        host = self.host
        return (self.as_input(self.crop(frame, host.center, host.z_sz, host.cfg.exemplar_sz)),)

    def search_inputs(self, frame: Array, pose: Array) -> tuple[Any, ...]:
        cfg = self.host.cfg
        side = context_side(pose[2:], cfg.context) * cfg.instance_sz / cfg.exemplar_sz
        return (self.as_input(self.crop(frame, pose[1::-1], side, cfg.instance_sz)),)

    def get_pose(self) -> Array:
        return np.array([*self.host.center[::-1], *self.host.target_sz[::-1]], dtype=float)

    def set_pose(self, pose: Array) -> None:
        host = self.host
        host.center, host.target_sz = np.float32(pose[1::-1]), np.float32(pose[:1:-1])
        host.z_sz = context_side(host.target_sz, host.cfg.context)
        host.x_sz = host.z_sz * host.cfg.instance_sz / host.cfg.exemplar_sz

    @property
    def cell_size(self) -> float:
        return float(self.host.cfg.total_stride * self.host.z_sz / self.host.cfg.exemplar_sz)

    def read_result(self, result: Any) -> tuple[Array, float | None]:
        return np.array(result, dtype=float) - (1, 1, 0, 0), None

    def make_result(self, box: Array, score: float, frame: Array, like: Any = None) -> Any:
        return self.host_box(box).astype(np.float32 if like is None else like.dtype)

    @staticmethod
    def as_input(crop: Array) -> Tensor:
        return torch.from_numpy(crop).permute(2, 0, 1).unsqueeze(0).float()

    @classmethod
    def finish(
        cls, host: Any, config: PathLike | None, weights: PathLike | None, device: torch.device
    ) -> Any:
        """Give a newly built host its weights and device."""
        cls.refuse_config(config)
        if weights is not None:
            load_weights(host.net, weights)
        host.cuda, host.device = device.type == "cuda", device
        host.net.to(device).eval()
        return host

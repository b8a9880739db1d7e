"""SiamFC, from Bertinetto et al., "Fully-Convolutional Siamese Networks for Object Tracking" (2016)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ..boxes import Array, context_side, to_box, to_pose
from ..errors import NotInitialisedError
from ..images import crop
from ..inputs import as_box, as_frame
from .backbones import Network

_SIZE_LIMITS = (0.2, 5.0)


@dataclass(frozen=True)
class Settings:
    """The defaults are those of SiamFC's three-scale variant. TripFC uses exponents (-2, -0.5, 1)."""

    exemplar_sz: int = 127
    instance_sz: int = 255
    context: float = 0.5
    stride: int = 8
    scale_step: float = 1.0375
    scale_exponents: tuple[float, ...] = (-1.0, 0.0, 1.0)
    scale_penalty: float = 0.9745
    scale_rate: float = 0.59
    window_influence: float = 0.176
    upsampling: int = 16


class SiamFC:
    """Takes BGR frames, as OpenCV reads them, and 0-based x, y, width, height boxes."""

    is_deterministic = True

    def __init__(self, net: Network, cfg: Settings | None = None, name: str = "SiamFC") -> None:
        self.net, self.cfg, self.name = net.eval(), cfg or Settings(), name
        self.device = next(net.parameters()).device
        self.kernel: Tensor | None = None

    @torch.no_grad()
    def init(self, frame: Any, box: Any) -> None:
        frame = as_frame(frame, "bgr")
        self.pose = to_pose(as_box(box, frame))
        self.first_size = self.pose[2:].copy()
        self.padding = cv2.mean(frame)[:3]
        self.kernel = self.net.backbone(self.template_crop(frame))
        cells = (self.cfg.instance_sz - self.cfg.exemplar_sz) // self.cfg.stride + 1
        taper = np.hanning(cells * self.cfg.upsampling).astype(np.float32)
        self.window = np.outer(taper, taper) / taper.sum() ** 2

    @torch.no_grad()
    def update(self, frame: Any) -> Array:
        if self.kernel is None:
            raise NotInitialisedError("Call init(frame, box) before update(frame).")
        frame, cfg = as_frame(frame, "bgr"), self.cfg
        scales = cfg.scale_step ** np.array(cfg.scale_exponents)
        sides = self.side * scales * cfg.instance_sz / cfg.exemplar_sz
        features = self.net.backbone(self.crops(frame, self.pose[:2], sides, cfg.instance_sz))
        coarse = self.net.head(self.kernel, features)[:, 0].cpu().numpy()
        fine = [cv2.resize(each, self.window.shape, interpolation=cv2.INTER_CUBIC) for each in coarse]

        peaks = np.array([each.max() for each in fine])
        off_middle = np.arange(len(scales)) != len(scales) // 2
        best = int(np.argmax(peaks - np.abs(peaks) * (1 - cfg.scale_penalty) * off_middle))
        response = fine[best] - fine[best].min()
        response *= (1 - cfg.window_influence) / (response.sum() + 1e-16)
        peak = np.array(cv2.minMaxLoc(response + cfg.window_influence * self.window)[3])

        shift = (peak - (len(response) - 1) / 2) * cfg.stride / cfg.upsampling * sides[best] / cfg.instance_sz
        centre = np.clip(self.pose[:2] + shift, 0, np.array(frame.shape[1::-1]) - 1)
        size = self.pose[2:] * (1 + cfg.scale_rate * (scales[best] - 1))
        growth = np.sqrt(size.prod() / self.first_size.prod())
        self.pose = np.array([*centre, *size * np.clip(growth, *_SIZE_LIMITS) / growth])
        return to_box(self.pose)

    @property
    def side(self) -> float:
        """Frame pixels that the template's crop spans."""
        return float(context_side(self.pose[2:], self.cfg.context))

    def template_crop(self, frame: Array) -> Tensor:
        return self.crops(frame, self.pose[:2], [self.side], self.cfg.exemplar_sz)

    def crops(self, frame: Array, centre: Array, sides: Iterable[float], size: int) -> Tensor:
        """(len(sides), 3, size, size) RGB."""
        crops = [crop(frame, centre, (side, side), (size, size), self.padding) for side in sides]
        rgb = np.stack([cv2.cvtColor(each, cv2.COLOR_BGR2RGB) for each in crops])
        return torch.from_numpy(rgb).to(self.device).permute(0, 3, 1, 2).float()

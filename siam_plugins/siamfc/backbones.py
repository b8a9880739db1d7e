"""SiamFC's own network. It maps raw RGB crops (N, 3, 127 or 255, same) to (N, C, 6 or 22, same)."""

from collections.abc import Mapping, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..files import PathLike


class AlexNet(nn.Sequential):
    """Five convolutions without padding, under the names that siamfc-pytorch's checkpoints use."""

    PAPER_WIDTHS = (96, 256, 384, 384, 256)
    PAPER_GROUPS = (1, 2, 1, 2, 2)
    _KERNELS = (11, 5, 3, 3, 3)

    def __init__(self, widths: Sequence[int] = PAPER_WIDTHS, groups: Sequence[int] = PAPER_GROUPS) -> None:
        super().__init__()
        self.widths, self.groups = tuple(widths), tuple(groups)
        for index, (inputs, outputs) in enumerate(zip((3, *widths), widths, strict=False)):
            stride = 2 if index == 0 else 1
            layers = nn.Sequential(
                nn.Conv2d(inputs, outputs, self._KERNELS[index], stride, groups=groups[index])
            )
            if index < 4:
                layers.extend([nn.BatchNorm2d(outputs, eps=1e-6, momentum=0.05), nn.ReLU(inplace=True)])
            if index < 2:
                layers.append(nn.MaxPool2d(3, 2))
            self.add_module(f"conv{index + 1}", layers)

    @classmethod
    def at_width(cls, fraction: float) -> "AlexNet":
        return cls([max(2, int(width * fraction / 2) * 2) for width in cls.PAPER_WIDTHS])

    @classmethod
    def shaped_like(cls, weights: Mapping[str, Tensor], path: PathLike) -> "AlexNet":
        """An untrained network with the widths of a checkpoint."""
        names = [f"backbone.conv{number}.0.weight" for number in range(1, 6)]
        if missing := [name for name in names if name not in weights]:
            raise InputError(
                f"{path} is not a checkpoint in siamfc-pytorch's format: it has no {missing[0]}."
            )
        widths = [weights[name].shape[0] for name in names]
        groups = [inputs // weights[name].shape[1] for inputs, name in zip((3, *widths), names, strict=False)]
        return cls(widths, groups)


class Correlation(nn.Module):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, kernel: Tensor, features: Tensor) -> Tensor:
        """(1, C, k, k) over (N, C, H, W) gives (N, 1, H - k + 1, W - k + 1)."""
        return F.conv2d(features, kernel) * self.scale


class Network(nn.Module):
    """A backbone and a correlation. The default scale is the one that SiamFC is trained with."""

    def __init__(self, backbone: nn.Module, scale: float = 1e-3) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = Correlation(scale)

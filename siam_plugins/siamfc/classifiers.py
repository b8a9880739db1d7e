"""ImageNet classifiers as SiamFC backbones, with no further training."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..checkpoints import mismatches, read_weights
from ..errors import InputError, require, unknown
from ..files import PathLike, existing_file
from .backbones import Network

RESNET_REPOSITORY = "timm/resnet18.a1_in1k"
RESNET_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
_TEMPLATE_SIDE, _TEMPLATE_CELLS, _STRIDE = 127, 6, 8


class ClassifierFeatures(nn.Module):
    """Raw RGB crops (N, 3, 127 or 255, same) to unit vectors (N, C, 6 or 22, same), from a stride-8 trunk."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        trunk: nn.Module,
        mean: tuple[float, ...] = (0.485, 0.456, 0.406),
        spread: tuple[float, ...] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(spread).view(1, 3, 1, 1))

    def forward(self, crops: Tensor) -> Tensor:
        features = self.trunk((crops - self.mean) / self.spread)
        features = features[0] if isinstance(features, list) else features
        # Rectified features all point one way, so everything would match everything without centring.
        features = F.normalize(features - features.mean((2, 3), keepdim=True), dim=1)
        cells = _TEMPLATE_CELLS + (int(crops.shape[-1]) - _TEMPLATE_SIDE) // _STRIDE
        border = (int(features.shape[-1]) - cells) // 2
        return features[:, :, border : border + cells, border : border + cells]


class _ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class _ResNet18(nn.Sequential):
    """ResNet-18 up to its second stage. Written out, so that the default tracker needs no torchvision."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.relu, self.pool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(_ResidualBlock(64, 64), _ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(_ResidualBlock(64, 128), _ResidualBlock(128, 128))


class _ImageNetAlexNet(nn.Sequential):
    """torchvision's AlexNet as MBST changes it: first stride 2, no padding, no last pooling."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 64, 11, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(64, 192, 5), nn.ReLU(), nn.MaxPool2d(3, 2)),
            *(nn.Conv2d(192, 384, 3), nn.ReLU()),
            *(nn.Conv2d(384, 256, 3), nn.ReLU()),
            *(nn.Conv2d(256, 256, 3), nn.ReLU()),
        )


def classifier_network(name: str, weights: PathLike | None) -> Network:
    """A network on "resnet18", "alexnet" or "timm:NAME", with weights from a file or its public source."""
    if name.startswith("timm:"):
        backbone = _from_timm(name.removeprefix("timm:"), weights)
    elif name == "resnet18":
        backbone = _loaded(_ResNet18(), weights or _resnet_file())
    elif name == "alexnet":
        backbone = _loaded(_ImageNetAlexNet(), weights or _alexnet_file())
    else:
        raise unknown("backbone", name, ["resnet18", "alexnet", "timm:NAME"])
    return Network(backbone, scale=1 / _TEMPLATE_CELLS**2)


def _loaded(trunk: nn.Module, path: PathLike) -> ClassifierFeatures:
    wanted = trunk.state_dict()
    state = {name: value for name, value in read_weights(path).items() if name in wanted}
    if problems := mismatches(trunk, state):
        raise InputError(f"{path} does not hold this classifier's weights. First: {problems[0]}.")
    trunk.load_state_dict(state, strict=False)
    return ClassifierFeatures(trunk)


def _resnet_file() -> str:
    hub = require("huggingface_hub", "hub")
    try:
        # With a commit as the revision, a machine that has the file stays off the network.
        return hub.hf_hub_download(RESNET_REPOSITORY, "model.safetensors", revision=RESNET_REVISION)
    except Exception as error:  # the hub's HTTP client has its own error types
        raise InputError(f"Cannot download {RESNET_REPOSITORY}: {error} Give `weights` instead.") from error


def _alexnet_file() -> Path:
    file = Path(torch.hub.get_dir(), "checkpoints", ALEXNET_URL.rpartition("/")[2])
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(ALEXNET_URL, str(file), hash_prefix=file.stem.rpartition("-")[2])
        except OSError as error:
            raise InputError(f"Cannot download {ALEXNET_URL}: {error}. Give `weights` instead.") from error
    return file


def _from_timm(name: str, weights: PathLike | None) -> ClassifierFeatures:
    timm = require("timm", "timm")
    try:
        strides = timm.create_model(name, features_only=True).feature_info.reduction()
    except RuntimeError as error:
        raise InputError(f"timm cannot give feature maps of {name!r}: {error}") from error
    if _STRIDE not in strides:
        raise InputError(f"timm's {name!r} has no feature map of stride {_STRIDE}, only {strides}.")
    source = {"pretrained_cfg_overlay": {"file": str(existing_file(weights, "weights"))}} if weights else {}
    trunk = timm.create_model(
        name, pretrained=True, features_only=True, out_indices=[strides.index(_STRIDE)], **source
    )
    return ClassifierFeatures(trunk, trunk.pretrained_cfg["mean"], trunk.pretrained_cfg["std"])

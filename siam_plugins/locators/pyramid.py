"""A scale pyramid at about half its cost. The scale is judged at the target, which is near the centre."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engines.runner import disagreement

_TRIM = 56  # pixels off each edge: a 255 px crop keeps one response cell each side of the centre
_SAME_FEATURES = 0.02

Embed = Callable[[Tensor], Tensor]


def embed_lean(embed: Embed, crops: Tensor) -> Tensor:
    """(scales, 3, S, S) to (scales, C, H, W). Away from the centre, all have the middle scale's features."""
    index = int(crops.shape[0]) // 2
    middle, trimmed = embed(crops[index : index + 1]), _inner(crops, _TRIM)
    centres = embed(torch.cat([trimmed[:index], trimmed[index + 1 :]]))
    border = (int(middle.shape[-1]) - int(centres.shape[-1])) // 2
    others = middle + F.pad(centres - _inner(middle, border), [border] * 4)
    return torch.cat([others[:index], middle, others[index:]])


def can_be_lean(embed: Embed, shape: torch.Size, device: torch.device) -> bool:
    """Whether a crop's centre has the same features by itself. Padding or normalising would change them."""
    if shape[0] < 2 or min(shape[2:]) < 255:
        return False
    noise = 255 * torch.rand((1, *shape[1:]), generator=torch.Generator().manual_seed(0))
    crops = noise.to(device).expand(2, -1, -1, -1)
    try:
        trimmed, whole = embed_lean(embed, crops)
    except Exception:  # a fork's network may take one size only
        return False
    return disagreement([whole], [trimmed]) < _SAME_FEATURES


def _inner(images: Tensor, border: int) -> Tensor:
    return images[..., border:-border, border:-border]

"""The Triplet paper's fusion of the first template's response with the recent template's."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..hosting.adapter import Maps
from ..tracking.parts.recent_template import RecentTemplate

_MOST_CHANNELS = 96


def fused_outputs(features: Tensor, responses: Sequence[Maps], options: RecentTemplate) -> dict[str, Any]:
    """What a frame needs from the network.

    Returns:
        "maps" for the host to decode, "first" (n, h, w) from the first template alone, and
        "features" (C, H, W) of the middle scale.
    """
    first, *recent = responses
    maps = fuse(first, recent[0], options) if recent else first
    middle = features[int(features.shape[0]) // 2]
    # Only a plain correlation needs every channel afterwards. Of a wide network's, averages will do.
    if "loc" in first and (group := -(-int(middle.shape[0]) // _MOST_CHANNELS)) > 1:
        middle = middle[: int(middle.shape[0]) // group * group].reshape(-1, group, *middle.shape[1:]).mean(1)
    return {"maps": maps, "first": foreground(first["cls"]), "features": middle}


def fuse(first: Maps, recent: Maps, options: RecentTemplate) -> Maps:
    """Weighted sums of raw head outputs. Regression is always averaged, since a sum would inflate boxes."""
    fused = dict(first)
    for role, weight in (("cls", options.weight), ("cen", options.centerness_weight)):
        if weight and role in first:
            total = first[role] + weight * recent[role]
            fused[role] = total / (1 + weight) if options.normalise else total
    if (share := options.regression_share) and "loc" in first:
        fused["loc"] = recent["loc"] if share == 1 else (1 - share) * first["loc"] + share * recent["loc"]
    return fused


def foreground(cls: Tensor) -> Tensor:
    """(scales or anchors, h, w): how much more each cell looks like the target than like background."""
    if cls.shape[1] == 1:
        return cls[:, 0].clone()
    background, target = cls[0].chunk(2)
    return target - background

"""Embedding only the centre of a pyramid's outer scales."""

import numpy as np
import pytest
import torch
from hosts import boxes, build, cases

from siam_plugins import TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.locators.pyramid import can_be_lean, embed_lean

CPU, SHAPE = torch.device("cpu"), torch.Size((3, 3, 255, 255))


@pytest.mark.parametrize("scales", [2, 3, 5])
def test_responses_at_the_centre_and_the_middle_scale_are_the_hosts(scales, tiny):
    crops, embed = 255 * torch.rand(scales, 3, 255, 255), tiny.net.backbone.eval()
    with torch.no_grad():
        kernel = embed(crops[:1, :, 64:-64, 64:-64])
        lean, whole = (tiny.net.head(kernel, each) for each in (embed_lean(embed, crops), embed(crops)))
        assert can_be_lean(embed, crops.shape, CPU)
    torch.testing.assert_close(lean[..., 7:10, 7:10], whole[..., 7:10, 7:10])
    torch.testing.assert_close(lean[scales // 2], whole[scales // 2])


@pytest.mark.parametrize(
    "embed",
    [
        torch.nn.AvgPool2d(33, 8, padding=16, count_include_pad=True),
        lambda crops: torch.nn.functional.avg_pool2d(crops, 8).flatten(2).softmax(2).unflatten(2, (31, 31)),
        lambda crops: crops / crops.sum((2, 3), keepdim=True),
    ],
    ids=["pads", "takes one size", "normalises"],
)
def test_a_network_that_sees_the_crops_edges_keeps_whole_scales(embed):
    assert not can_be_lean(embed, SHAPE, CPU)


@pytest.mark.parametrize("name", cases("builtin", "siamfc-pytorch"))
def test_boxes_stay_close_to_those_of_whole_scales(name, real):
    frames, box = real[0][:12], real[1]
    lean, whole = (
        boxes(TripletWrapper(build(name), lean_scales=each), frames, box) for each in (True, False)
    )
    assert np.min(iou(lean, whole)) > 0.8

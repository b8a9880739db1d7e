"""Preset "paper" against the Triplet paper's equations, written out slowly on the stock trackers."""

import numpy as np
import pytest
import torch
from hosts import HOSTS, boxes, build, cases, footage, rgb

from siam_plugins import TripletWrapper
from siam_plugins.driver import Driver
from siam_plugins.hosting.adapter import method_global
from siam_plugins.tracking.parts import RecentTemplate


def trip_fc(host, frames, box, previous):
    """R = φ(Z) ⋆ φ(X) + 0.2 φ(P) ⋆ φ(X). Returns each frame's response and 0-based box."""
    crop, phi, star = method_global(host, "ops").crop_and_resize, host.net.backbone, host.net.head
    frames, responses, found = rgb(frames), [], []

    class Fused(torch.nn.Module):
        def forward(self, z, x):
            responses.append(star(z, x) + (previous != "ignored") * 0.2 * star(p, x))
            return responses[-1].clone()

    host.init(frames[0], np.add(box, (1, 1, 0, 0)))
    p, host.net.head = host.kernel, Fused()
    for frame in frames[1:]:
        found.append(host.update(frame) - (1, 1, 0, 0))
        if previous == "fresh":
            patch = crop(frame, host.center, host.z_sz, 127, border_value=host.avg_color)
            p = phi(torch.from_numpy(patch).permute(2, 0, 1)[None].float())
    return responses, found


def trip_car(host, frames, box, previous):
    """cls = cls(Z) + 0.3 cls(P), cen = cen(Z) + 0.3 cen(P), and regression from Z alone."""
    model, track, responses, found = host.model, host.model.track, [], []

    def fused(x):
        model.zf = p
        recent = track(x)
        model.zf = z
        outputs = track(x)
        for key in {"cls", "cen"} & outputs.keys():
            outputs[key] = outputs[key] + (previous != "ignored") * 0.3 * recent[key]
        responses.append(outputs["cls"].clone())
        return outputs

    driver = Driver(host)
    driver.init(frames[0], box)
    z = p = model.zf
    model.track = fused
    for frame in frames[1:]:
        found.append(driver.update(frame))
        if previous == "fresh":
            width, height = host.size
            side = round(np.sqrt((width + (width + height) / 2) * (height + (width + height) / 2)))
            model.template(host.get_subwindow(frame, host.center_pos, 127, side, host.channel_average))
            p = model.zf
    return responses, found


@pytest.mark.parametrize(
    "name", cases("toy", "siamfc-pytorch", "nanotrack-v2", "nanotrack-v3", "pysot-resnet", "siamcar")
)
@torch.no_grad()
def test_paper_preset_is_the_papers_equations(name, monkeypatch):
    video = footage(name)
    frames, box = video[0][::3][: HOSTS[name].frames + 1], video[1]
    equations = trip_fc if name == "siamfc-pytorch" else trip_car
    expected, expected_boxes = equations(build(name), frames, box, "fresh")

    def error(responses):
        return max(float((a - b).abs().max() / a.std()) for a, b in zip(expected, responses, strict=False))

    for engine in ("eager", "auto"):
        wrapper = TripletWrapper(build(name), preset="paper", engine=engine)
        branch, responses = wrapper._session.locators[0].network, []

        def spy(*arguments, search=branch.search, responses=responses):
            outputs = search(*arguments)
            responses.append(outputs["maps"]["cls"].clone())
            return outputs

        monkeypatch.setattr(branch, "search", spy)
        count = len(frames) if engine == "eager" else 3  # after that, rounding may shift a crop by a pixel
        np.testing.assert_allclose(
            boxes(wrapper, frames[:count], box), expected_boxes[: count - 1], atol=0.02
        )
        # The first response is the look at the first frame, from which confidence takes its reference.
        assert len(responses) == count and error(responses[1:]) < 5e-3
    # The tolerance above could not let either fault through.
    assert error(equations(build(name), frames[:3], box, "stale")[0]) > 0.02
    assert error(equations(build(name), frames[:2], box, "ignored")[0]) > 0.02


@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3", "pysot-alexnet", "siamfc-pytorch"))
def test_the_search_region_is_embedded_once_a_frame(name):
    video = footage(name)
    wrapper, sizes = TripletWrapper(build(name), preset="paper", engine="eager"), []
    first_layer = next(
        each for each in wrapper._session.adapter.network.modules() if isinstance(each, torch.nn.Conv2d)
    )
    with first_layer.register_forward_hook(lambda _, inputs, __: sizes.append(inputs[0].shape[-1])):
        boxes(wrapper, video[0][:4], video[1])
    assert sum(size > 127 for size in sizes) == 4


@pytest.mark.parametrize("name", cases("pysot-long-term"))
def test_the_long_term_tracker_learns_nothing_while_lost(name, real, monkeypatch):
    host, learnt = build(name), []
    cfg = method_global(host, "cfg").clone()
    cfg.TRACK.CONFIDENCE_LOW = 1.1
    monkeypatch.setattr(RecentTemplate, "take_template", lambda *_: learnt.append(1))
    wrapper = TripletWrapper(host, preset="paper", engine="eager", cfg=cfg)
    boxes(wrapper, real[0][:3], real[1])
    assert wrapper.longterm_state and wrapper.status.state == "lost" and not learnt
    wrapper.init(real[0][0], real[1])
    assert not wrapper.longterm_state

"""Confidence, memory and recovery, on trained hosts."""

import numpy as np
import pytest
import torch
from hosts import build, cases

from siam_plugins import TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.driver import Driver
from siam_plugins.engines.runner import tensors_in
from siam_plugins.locators.network import Network
from siam_plugins.tracking import scanner
from siam_plugins.tracking.parts import RecentTemplate

pytestmark = pytest.mark.parametrize(
    "name", cases("toy", "builtin", "siamfc-pytorch", "nanotrack-v2", "nanotrack-v3")
)


def test_a_hidden_target_is_lost_not_learnt_and_found_again(name, rendered, monkeypatch):
    frames, truth = rendered
    driver, statuses, learnt = Driver(TripletWrapper(build(name), weight=0.1)), [], []
    learn = RecentTemplate.take_template
    monkeypatch.setattr(
        RecentTemplate, "take_template", lambda *given: learnt.append(len(statuses)) or learn(*given)
    )
    driver.init(frames[0], truth[0])
    first = [tensor.clone() for tensor in tensors_in(driver.adapter.get_template())]
    for frame in frames:
        driver.update(frame)
        statuses.append(driver.tracker.status)
        assert driver.score is None or 0 <= driver.score <= 1

    hidden = np.flatnonzero(np.isnan(truth).any(axis=1))[10:-10]
    assert {each.state for each in statuses[:45]} == {"tracking"}
    # NanoTrack v2 slides on to the yellow beetle by itself, which is a fair likeness.
    states, highest = ({"lost", "uncertain"}, 0.65) if name == "nanotrack-v2" else ({"lost"}, 0.3)
    assert {statuses[index].state for index in hidden} <= states
    assert max(statuses[index].confidence for index in hidden) < highest
    assert learnt and not set(learnt) & set(hidden)
    assert statuses[-1].state == "tracking" and iou(statuses[-1].box, truth[-1]) > 0.6
    assert all(map(torch.equal, first, tensors_in(driver.adapter.get_template())))


def test_a_lost_frame_costs_a_bounded_amount_at_any_size(name, rendered, monkeypatch):
    large = np.zeros((2160, 3840, 3), np.uint8)
    large[:320, :480] = rendered[0][0]
    driver = Driver(TripletWrapper(build(name)))
    driver.init(large, rendered[1][0])
    large[:320, :480] = rendered[0][0][:, ::-1]
    looks, samples, look, crop = [], [], Network.search, scanner.crop
    monkeypatch.setattr(Network, "search", lambda *given: looks.append(1) or look(*given))
    monkeypatch.setattr(scanner, "crop", lambda *given: samples.append(np.prod(given[3])) or crop(*given))
    for _ in range(6):
        driver.update(large)
    assert len(looks) <= 12 and 0 < len(samples) <= 6 and max(samples) <= 640 * 400
    assert iou(driver.tracker.status.box, (411, 146, 38, 38)) > 0.5

"""Real clips on which release 0.4.0 was worse than its host. No rule or constant is there for any of them."""

from itertools import islice

import numpy as np
import pytest
from hosts import SHARED, build, needs

from siam_plugins import MultiTarget, TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.evaluation import read_dataset

pytestmark = [pytest.mark.upstream, pytest.mark.xdist_group("nanotrack-v3")]
# All eight runners in OTB's Bolt. The fifth box is OTB's label, and the others are model-labelled.
RUNNERS = [
    (113, 182, 32, 52),
    (170, 178, 34, 52),
    (228, 172, 34, 56),
    (277, 176, 34, 50),
    (336, 165, 26, 61),
    (386, 168, 36, 54),
    (438, 162, 38, 54),
    (488, 163, 34, 52),
]


def read(folder, count=None):
    footage, truth = read_dataset(needs(SHARED / "data" / folder))[0].read()
    return list(islice(footage.frames(), count)), truth[:count]


def statuses(name, frames, box, **options):
    tracker = TripletWrapper(build(name), **options)
    tracker.init(frames[0], box)
    return [tracker.status, *(tracker.track(frame) and tracker.status for frame in frames[1:])]


def overlaps(name, frames, truth, **options):
    return iou([status.box for status in statuses(name, frames, truth[0], **options)], truth)


@pytest.mark.parametrize("folder", ["more/otb_Sylvester", "more/otb_Car4", "dev/uav123_10fps_car16_1"])
def test_the_box_is_no_worse_than_the_hosts(folder):
    frames, truth = read(folder)
    wrapped, own = (
        np.nanmean(overlaps("nanotrack-v3", frames, truth, preset=each)) for each in ("default", "off")
    )
    assert wrapped > own - 0.02


@pytest.mark.parametrize("box", [(386, 168, 36, 54), (438, 162, 38, 54)])
def test_a_visible_runner_is_not_left_for_another(box):
    found = statuses("nanotrack-v3", read("dev/otb_Bolt", 60)[0], box)
    assert not any(status.recovered for status in found)
    assert np.abs(np.diff([status.box[:2] for status in found], axis=0)).max() < 30


def test_a_man_in_white_is_not_taken_for_one_in_dark_blue():
    frames, truth = read("dev/uav123_10fps_person9")
    returned = np.flatnonzero(np.isnan(truth[:, 0])).max() + 1
    assert overlaps("nanotrack-v2", frames, truth)[returned:].mean() > 0.7


def test_the_size_follows_a_car_that_comes_closer():
    frames, truth = read("dev/uav123_10fps_car16_1", 101)
    wrapped, own = (
        statuses("nanotrack-v3", frames, truth[0], preset=each)[-1].box for each in ("default", "off")
    )
    assert wrapped[2] > 0.9 * own[2]


def test_no_two_runners_share_a_box_while_both_are_tracking():
    frames, many = read("dev/otb_Bolt")[0], MultiTarget(build("nanotrack-v3"))
    for box in RUNNERS:
        many.add(frames[0], box)
    counts = []
    for frame in frames[1:]:
        found = np.array(
            [each.box for each in many.update(frame).values() if each.state == "tracking"]
        ).reshape(-1, 4)
        assert np.triu(iou(found[:, None], found), 1).max(initial=0) <= 0.5
        counts.append(len(found))
    assert np.mean(counts[:50]) > 6

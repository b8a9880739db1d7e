"""Saving, restoring and correcting a target."""

import copy
import io
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import toy_host
from hosts import HOSTS, boxes, build, cases, footage

from siam_plugins import InputError, MultiBranchWrapper, MultiTarget, SiamError, TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.driver import Driver

ALL_PARTS = {"weight": 0.2, "filter_weight": 0.2, "colour_weight": 0.3, "momentum": 0.3}


def stored(state):
    torch.save(state, file := io.BytesIO())
    return file.getvalue()


def passed_on(tracker, other):
    other.load_state_dict(torch.load(io.BytesIO(stored(tracker.state_dict())), weights_only=True))
    return other


def assert_relay_is_unbroken(make, frames, box):
    unbroken, driver = Driver(make()), Driver(make())
    for each in (unbroken, driver):
        each.init(frames[0], box)
    states = []
    for frame in frames[1:]:
        driver = Driver(passed_on(driver.tracker, make()))
        assert driver.tracker.status == unbroken.tracker.status
        np.testing.assert_array_equal(driver.update(frame), unbroken.update(frame))
        states.append(driver.tracker.status)
    assert driver.tracker.status == unbroken.tracker.status
    return states


@pytest.mark.parametrize("name", cases())
def test_a_new_wrapper_for_every_frame_gives_the_boxes_of_one(name):
    frames, box = footage(name)
    host, count = build(name), min(HOSTS[name].frames, 7)
    assert_relay_is_unbroken(
        lambda: TripletWrapper(host, HOSTS[name].options, engine="eager"), frames[: count + 1], box
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: TripletWrapper(build("toy")),
        lambda: TripletWrapper(build("toy"), engine="eager", **ALL_PARTS),
        lambda: TripletWrapper(MultiBranchWrapper([build("toy"), toy_host.build(0.5)], engine="eager")),
    ],
    ids=["defaults", "all parts", "branches"],
)
def test_a_relay_holds_through_a_loss_and_a_recovery(make, rendered):
    statuses = assert_relay_is_unbroken(make, rendered[0][30:130:2], rendered[1][30])
    assert any(each.state == "lost" for each in statuses) and any(each.recovered for each in statuses)


def test_a_state_is_restored_in_a_new_process(tmp_path, rendered):
    frames, truth = rendered
    expected = boxes(TripletWrapper(build("toy"), engine="eager"), frames[:20], truth[0])
    boxes(tracker := TripletWrapper(build("toy"), engine="eager"), frames[:10], truth[0])
    torch.save(tracker.state_dict(), tmp_path / "state.pt")
    script = f"""
import sys, numpy, torch
sys.path.insert(0, {str(Path(__file__).parent)!r})
import toy_host
from siam_plugins import TripletWrapper, clip
torch.set_num_threads(1)
tracker = TripletWrapper(toy_host.build(), engine="eager")
tracker.load_state_dict(torch.load("state.pt", weights_only=True))
numpy.save("boxes.npy", [tracker.track(frame)["bbox"] for frame, _ in list(clip.render())[10:20]])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "boxes.npy"), expected[9:])


@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3"))
def test_a_state_is_small_plain_and_does_not_grow(name, rendered):
    def leaves(value):
        items = value.values() if type(value) is dict else value if type(value) is list else None
        return [value] if items is None else [leaf for item in items for leaf in leaves(item)]

    tracker, sizes = TripletWrapper(build(name)), []
    tracker.init(rendered[0][0], rendered[1][0])
    for number, frame in enumerate(rendered[0]):
        tracker.track(frame)
        if number % 10 == 0:
            sizes.append(len(stored(state := tracker.state_dict())))
            assert {type(leaf) for leaf in leaves(state)} <= {torch.Tensor, bool, int, float, str}
    assert max(sizes) < min(1_000_000, sizes[0] + 10_000)


def test_a_state_is_a_copy(rendered):
    frames, tracker = rendered[0], TripletWrapper(build("toy"), engine="eager", **ALL_PARTS)
    boxes(tracker, frames[:3], rendered[1][0])
    state, runs = tracker.state_dict(), []
    for _ in range(3):
        runs.append([tracker.track(frame)["bbox"] for frame in frames[3:15]])
        tracker.load_state_dict(state)
    assert runs[0] == runs[1] == runs[2]


def test_a_state_of_another_kind_of_tracker_is_refused_by_name(tiny, rendered):
    def wrapped(host, **options):
        boxes(tracker := TripletWrapper(host, engine="eager", **options), rendered[0][:2], rendered[1][0])
        return tracker

    slower = toy_host.cfg.clone()
    slower.TRACK.LR = 0.1
    tracker = wrapped(build("toy"))
    status, own = tracker.status, tracker.state_dict()
    for state, cause in [
        (wrapped(tiny).state_dict(), "host was 'builtin' and is 'siamban'"),
        (wrapped(toy_host.build(0.5)).state_dict(), "weights was"),
        (wrapped(build("toy"), recovery=False).state_dict(), "option recovery was 'False'"),
        (wrapped(build("toy"), cfg=slower).state_dict(), "TRACK.LR was '0.1'"),
        (MultiTarget(build("toy")).state_dict(), "MultiTarget"),
        (own | {"format": 99}, "format 99"),
        (own | {"content": {}}, "damaged"),
        (tracker.model.state_dict(), "not a tracker's state"),
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.load_state_dict(state)
    assert tracker.status == status
    with pytest.raises(SiamError, match=r"init\(frame, box\)"):
        TripletWrapper(build("toy")).state_dict()


def test_a_forks_own_fields_are_saved_or_named(rendered):
    class Counting(toy_host.ToyTracker):
        count = 0

        def track(self, img):
            self.count += 1
            if self.count == 4:
                self.helper = object()
            return super().track(img)

    def make():
        return TripletWrapper(Counting(toy_host.Model()), engine="eager")

    boxes(tracker := make(), rendered[0][:4], rendered[1][0])
    assert passed_on(tracker, make()).count == 3
    tracker.track(rendered[0][4])
    with pytest.raises(InputError, match="helper holds a"):
        tracker.state_dict()


def test_many_targets_are_restored_with_their_ids(rendered):
    frames, many = rendered[0], MultiTarget(TripletWrapper(build("toy"), engine="eager"))
    for target in (None, None, "yellow", ("camera", 2)):
        many.add(frames[0], [131, 231, 38, 38] if target == "yellow" else rendered[1][0], target)
    many.remove(1)
    for frame in frames[1:4]:
        other = passed_on(many, MultiTarget(TripletWrapper(build("toy"), engine="eager")))
        assert other.update(frame) == many.update(frame)
    assert list(other.statuses) == [0, "yellow", ("camera", 2)] and other.add(frames[3], rendered[1][3]) == 2


@pytest.mark.parametrize("name", cases("toy", "siamfc-pytorch", "nanotrack-v3"))
def test_a_correction_moves_a_lost_target_and_keeps_its_template(name, rendered):
    frames, truth = rendered
    driver = Driver(tracker := TripletWrapper(build(name), recovery=False))
    driver.init(frames[0], truth[0])
    for frame in frames[1:126]:
        driver.update(frame)
    assert iou(tracker.status.box, truth[125]) < 0.1
    template = copy.deepcopy(driver.adapter.get_template())
    with pytest.raises(InputError, match="empty"):
        tracker.correct(frames[125], (0, 0, 0, 0))
    tracker.correct(driver.in_host_colour(frames[125]), driver.host_box(truth[125], frames[125]))
    np.testing.assert_allclose(tracker.status.box, truth[125])
    assert (tracker.status.state, tracker.status.confidence) == ("tracking", 1)
    assert min(iou(driver.update(frames[index]), truth[index]) for index in range(126, 135)) > 0.6
    assert tracker.status.state == "tracking"
    torch.testing.assert_close(driver.adapter.get_template(), template, rtol=0, atol=0)


def test_a_correction_costs_one_pass_of_the_network(rendered):
    many, passes = MultiTarget(TripletWrapper(host := toy_host.build(), engine="eager")), []
    many.add(rendered[0][0], rendered[1][0], "red")
    with host.model.backbone[0].register_forward_hook(lambda *_: passes.append(1)):
        many.correct("red", rendered[0][20], rendered[1][20])
    assert len(passes) == 1 and many.statuses["red"].box == tuple(rendered[1][20])
    with pytest.raises(InputError, match="no target 'blue'"):
        many.correct("blue", rendered[0][20], rendered[1][20])


def test_writing_the_pose_is_a_correction(rendered):
    frames, truth = rendered
    boxes(tracker := TripletWrapper(build("toy"), recovery=False), frames[:126], truth[0])
    assert tracker.status.state == "lost"
    tracker.center_pos[:], tracker.size = truth[125][:2] + truth[125][2:] / 2, truth[125][2:]
    tracker.track(frames[126])
    assert tracker.status.state == "tracking" and iou(tracker.status.box, truth[126]) > 0.7
    assert np.hypot(*tracker.status.velocity) < 5


@pytest.mark.parametrize("keep", [lambda value: value, copy.deepcopy], ids=["the same objects", "copies"])
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3"))
def test_two_targets_swapped_by_hand_get_the_boxes_that_each_would_alone(name, keep, rendered):
    frames, firsts = rendered[0][:15], [rendered[1][0], [131, 231, 38, 38]]
    tracker, kept, found = TripletWrapper(build(name)), {}, {0: [], 1: []}
    for number, frame in enumerate(frames):
        for target, box in enumerate(firsts):
            if number:
                tracker.center_pos, tracker.size, tracker.model.zf = kept[target]
                found[target].append(tracker.track(frame)["bbox"])
            else:
                tracker.init(frame, box)
            kept[target] = keep((tracker.center_pos, tracker.size, tracker.model.zf))
    for target, box in enumerate(firsts):
        np.testing.assert_allclose(found[target], boxes(TripletWrapper(build(name)), frames, box), atol=1e-6)


@pytest.mark.parametrize("name", cases("toy", "siamfc-pytorch", "lighttrack"))
def test_a_change_of_frame_size_rescales_the_target(name, rendered):
    frames, truth = rendered
    driver = Driver(TripletWrapper(build(name)))
    driver.init(frames[0], truth[0])
    for index in range(1, 16):
        zoom = (1, 4, 0.75)[index // 6]
        box = driver.update(cv2.resize(frames[index], None, fx=zoom, fy=zoom))
        assert iou(box, zoom * truth[index]) > 0.6 and driver.tracker.status.state == "tracking"


def test_a_pose_that_the_user_set_for_another_frame_size_is_kept(rendered):
    frames, truth = rendered
    boxes(tracker := TripletWrapper(build("toy")), frames[:5], truth[0])
    tracker.center_pos = tracker.center_pos - (10, 100)
    assert iou(tracker.track(frames[5][100:, 10:])["bbox"], truth[5] - (10, 100, 0, 0)) > 0.7

import copy

import numpy as np
import pytest
import torch
import toy_host
from hosts import HOSTS, SHARED, assert_identical, boxes, build, cases, footage, needs, results, rgb

from siam_plugins import MultiBranchWrapper, TripletWrapper, load


def two_widths():
    host = HOSTS["siamfc-pytorch"]
    return [
        load(host.adapter, host.root, weights=needs(SHARED / f"weights/FDSiamfc_{width}.pth"))
        for width in (15, 30)
    ]


def mbst(hosts, weights, frames, box, interval):
    """Equation 3, R = w (max M - min M), and equation 4, B' = argmax R, on stock trackers with one box."""
    maps, found, chosen = {}, [], []
    for index, host in enumerate(hosts):
        host.init(frames[0], box)
        host.net.head.register_forward_hook(
            lambda _, __, output, index=index: maps.update({index: output.clone()})
        )
    state = {name: np.copy(getattr(hosts[0], name)) for name in ("center", "target_sz", "z_sz", "x_sz")}
    for number, frame in enumerate(frames[1:]):
        running = range(len(hosts)) if number % interval == 0 else chosen[-1:]
        outcomes = {}
        for index in running:
            vars(hosts[index]).update({name: value.copy()[()] for name, value in state.items()})
            box = hosts[index].update(frame)
            response = maps[index][maps[index].amax((1, 2, 3)).argmax()]
            outcomes[index] = weights[index] * float(response.max() - response.min()), box
        chosen.append(max(outcomes, key=lambda index: outcomes[index][0]))
        found.append(outcomes[chosen[-1]][1])
        state = {name: np.copy(getattr(hosts[chosen[-1]], name)) for name in state}
    return found, chosen


@pytest.mark.upstream
def test_paper_preset_is_the_papers_equations_and_idle_branches_do_nothing(real):
    frames, box, interval = rgb(real[0][:38:2]), real[1], 3
    probe = MultiBranchWrapper(two_widths(), preset="paper", weights=[1, 1], engine="eager")
    results(probe, real[0][:13:12], box)
    weights = [1 / score for score in probe.branch_scores.values()]  # evenly matched, so both get turns
    expected, chosen = mbst(two_widths(), weights, frames, box, interval)
    assert set(chosen) == {0, 1}

    hosts, calls = two_widths(), []
    wrapper = MultiBranchWrapper(
        dict(zip("ab", hosts, strict=True)),
        preset="paper",
        interval=interval,
        weights=weights,
        engine="eager",
    )
    wrapper.init(frames[0], box)
    hooks = [
        host.net.backbone.register_forward_hook(lambda *_, index=index: calls.append(index))
        for index, host in enumerate(hosts)
    ]
    try:
        for number, frame in enumerate(frames[1:]):
            calls.clear()
            np.testing.assert_allclose(wrapper.update(frame), expected[number], atol=1e-3)
            assert wrapper.status.branch == "ab"[chosen[number]]
            assert sorted(calls) == ([0, 1] if number % interval == 0 else [chosen[number]])
    finally:
        for hook in hooks:
            hook.remove()


def test_paper_preset_chooses_the_widest_range_of_logits_and_branches_share_one_box():
    (frames, box), interval = footage("toy"), 3
    hosts, ranges, expected, chosen = [toy_host.build(colour) for colour in (1, 0.2)], {}, [], []
    for index, host in enumerate(hosts):
        host.init(frames[0], box)
        host.model.head.register_forward_hook(
            lambda _, __, maps, index=index: ranges.update(
                {index: np.ptp(maps[0].diff(dim=1).detach().numpy())}
            )
        )
    pose = hosts[0].center_pos, hosts[0].size
    for number, frame in enumerate(frames[1:50]):
        ranges.clear()
        found = {}
        for index in range(2) if number % interval == 0 else chosen[-1:]:
            hosts[index].center_pos, hosts[index].size = pose
            found[index] = hosts[index].track(frame)["bbox"]
        if number == 0:
            weights = [1 / float(ranges[0]), 1.01 / float(ranges[1])]  # evenly matched, so both get turns
        chosen.append(max(ranges, key=lambda index: weights[index] * ranges[index]))
        expected.append(found[chosen[-1]])
        pose = hosts[chosen[-1]].center_pos, hosts[chosen[-1]].size
    assert set(chosen) == {0, 1}

    branches = {"a": toy_host.build(1), "b": toy_host.build(0.2)}
    wrapper = MultiBranchWrapper(branches, preset="paper", interval=interval, weights=weights, engine="eager")
    wrapper.init(frames[0], box)
    for frame, box, index in zip(frames[1:50], expected, chosen, strict=True):
        np.testing.assert_allclose(wrapper.track(frame)["bbox"], box, atol=1e-3)
        assert wrapper.status.branch == "ab"[index]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("name", cases("toy", "siamfc-pytorch", "nanotrack-v3"))
def test_copies_of_one_branch_are_that_tracker(name, copies, preset):
    video = footage(name)
    frames, box = video[0][:10], video[1]
    wrapper = MultiBranchWrapper([build(name)] * copies, preset=preset, interval=4, engine="eager")
    assert_identical(results(build(name), frames, box), results(wrapper, frames, box))


@pytest.mark.parametrize("names", [("nanotrack-v3", "siamfc-pytorch"), ("siamfc-pytorch", "nanotrack-v3")])
@pytest.mark.upstream
def test_mixed_families_answer_as_the_first_would(names, real):
    frames, box, hosts = real[0][:8], real[1], [build(name) for name in names]
    wrapper = MultiBranchWrapper(
        hosts, rule=lambda candidates, leader: 1, fusion=0, interval=3, engine="eager"
    )
    assert isinstance(wrapper, type(hosts[0])) and wrapper.unwrapped is hosts
    np.testing.assert_allclose(boxes(wrapper, frames, box), boxes(build(names[1]), frames, box), atol=1e-3)
    assert type(results(wrapper, frames, box)[-1]) is type(results(build(names[0]), frames[:2], box)[0])
    assert wrapper.status.branch == list(wrapper.branch_scores)[1]
    # Raw ranges differ severalfold; calibrated scores are alike.
    assert 0.5 < np.divide(*wrapper.branch_scores.values()) < 2


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.upstream
def test_the_wrappers_stack(preset, real):
    frames, box = real[0][:10], real[1]
    single = TripletWrapper(MultiBranchWrapper([build("nanotrack-v3")], engine="eager"), preset=preset)
    assert_identical(
        results(TripletWrapper(build("nanotrack-v3"), preset=preset, engine="eager"), frames, box),
        results(single, frames, box),
    )

    inner = MultiBranchWrapper(
        [build("nanotrack-v3"), build("nanotrack-v2"), build("builtin")],
        preset=preset,
        interval=3,
        engine="eager",
    )
    stacked = TripletWrapper(inner, preset=preset)
    assert stacked.unwrapped is inner and repr(stacked).startswith("TripletWrapper(MultiBranchWrapper(")
    np.testing.assert_allclose(boxes(stacked, frames, box)[-1], boxes(single, frames, box)[-1], atol=5)
    assert copy.deepcopy(stacked).track(frames[-1])["bbox"] == stacked.track(frames[-1])["bbox"]


@pytest.mark.parametrize(("branches", "fewest", "most"), [(2, 70, 80), (5, 1, (20 + 80 / 2) / 4)])
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v2"))
def test_selection_on_demand_waits_for_doubt_and_many_branches_are_rationed(name, branches, fewest, most):
    video = footage(name)
    selections = []
    wrapper = MultiBranchWrapper(
        [build(name)] * branches, interval=0, rule=lambda *_: selections.append(1) or 0
    )
    boxes(wrapper, video[0][:10], video[1])
    assert not selections
    for _ in range(80):
        wrapper.track(torch.randint(256, video[0][0].shape, dtype=torch.uint8).numpy())
    assert fewest <= len(selections) <= most


@pytest.mark.upstream
def test_a_plain_correlation_asks_for_help_when_a_twin_appears(rendered):
    frame, box, selections = rendered[0][0], rendered[1][0], []
    wrapper = MultiBranchWrapper(two_widths(), interval=0, rule=lambda *_: selections.append(1) or 0)
    boxes(wrapper, [frame] * 4, box)
    assert not selections
    (left, top, side, _), twins = box.round().astype(int), frame.copy()
    twins[top : top + side, left + side : left + 2 * side] = frame[top : top + side, left : left + side]
    boxes(wrapper, [frame, twins, twins, twins], box)
    assert len(selections) == 2


@pytest.mark.parametrize(("scale", "change"), [(0, -1), (1, 0), (2, 1)])
@pytest.mark.upstream
def test_a_peer_has_a_say_in_the_scale(scale, change, real):
    frame, box = real[0][0], real[1]
    leader, peer = two_widths()
    liking = 1 + torch.eye(3)[scale].view(3, 1, 1, 1)
    peer.net.head.register_forward_hook(lambda _, __, maps: maps * liking[: len(maps)])
    wrapper = MultiBranchWrapper([leader, peer], engine="eager")
    width = boxes(wrapper, [frame, frame], box)[-1][2]
    assert wrapper.status.branch == next(iter(wrapper.branch_scores))
    assert np.sign(round(width - box[2], 3)) == change

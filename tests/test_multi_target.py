import numpy as np
import pytest
from hosts import boxes, build, cases, footage

from siam_plugins import InputError, MultiTarget, TripletWrapper
from siam_plugins.boxes import iou


@pytest.mark.parametrize("name", cases("toy", "builtin", "nanotrack-v3"))
def test_each_target_gets_the_boxes_it_would_get_alone(name):
    video = footage(name)
    frames, first, second = video[0][:9], video[1], [60, 60, 40, 30]
    many = MultiTarget(build(name), exclusive=False)
    assert many.add(frames[0], first) == 0
    found = []
    for number, frame in enumerate(frames[1:], start=1):
        found.append(many.update(frame))
        if number == 2:
            assert many.add(frame, second, "late") == "late"
        if number == 6:
            many.remove(0)
    assert [list(each) for each in found] == [[0]] * 2 + [[0, "late"]] * 4 + [["late"]] * 2
    np.testing.assert_array_equal(
        [each[0].box for each in found[:6]], boxes(TripletWrapper(build(name)), frames[:7], first)
    )
    np.testing.assert_array_equal(
        [each["late"].box for each in found[2:]], boxes(TripletWrapper(build(name)), frames[2:], second)
    )


def test_mistakes_lose_no_target(tiny, rendered):
    many, frame, box = MultiTarget(TripletWrapper(tiny, engine="eager")), rendered[0][0], rendered[1][0]
    many.add(frame, box)
    for mistake in (
        lambda: many.add(frame, (0, 0, 0, 0)),
        lambda: many.add(frame, box, 0),
        lambda: many.remove(5),
        lambda: many.update(None),
    ):
        with pytest.raises(InputError):
            mistake()
    assert list(many.update(frame)) == [0] and many.add(frame, box) == 1


@pytest.mark.parametrize(("exclusive", "tracking"), [(True, 1), (False, 2)])
def test_two_targets_on_one_box_are_not_both_tracking(exclusive, tracking, rendered):
    many = MultiTarget(build("toy"), exclusive=exclusive)
    for shift in (0, 2):
        many.add(rendered[0][0], rendered[1][0] + (shift, 0, 0, 0))
    for frame in rendered[0][1:5]:
        assert [status.state for status in many.update(frame).values()].count("tracking") == tracking
    assert [tracker.status for tracker in many.trackers.values()] == list(many.statuses.values())


@pytest.mark.parametrize("exclusive", [True, False])
def test_a_lost_target_is_not_recovered_on_to_anothers_box(exclusive, rendered):
    first_frame, box = rendered[0][0], rendered[1][0]
    # The beetle goes, and its twin appears elsewhere.
    later = first_frame.copy()
    later[40:90, 375:425], later[140:190, 25:75] = first_frame[140:190, 25:75], first_frame[60:110, 25:75]
    many = MultiTarget(build("toy"), exclusive=exclusive)
    many.add(first_frame, box)
    many.add(later, np.add(box, (350, -100, 0, 0)))
    for _ in range(40):
        first, twin = many.update(later).values()
    assert twin.state == "tracking" and (iou(first.box, twin.box) > 0.5) != exclusive

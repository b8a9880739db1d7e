import numpy as np
import pytest
from hosts import boxes, build, cases, footage

from siam_plugins import InputError, MultiTarget, TripletWrapper


@pytest.mark.parametrize("name", cases("toy", "builtin", "nanotrack-v3"))
def test_each_target_gets_the_boxes_it_would_get_alone(name):
    video = footage(name)
    frames, first, second = video[0][:9], video[1], [60, 60, 40, 30]
    many = MultiTarget(build(name))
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

"""The confidence that a linear host reports after a slow slide off its target."""

import numpy as np

from siam_plugins.status import State
from siam_plugins.tracking.colour import ColourModel, Surroundings
from siam_plugins.tracking.drift import DriftWatch


def test_the_first_colours_are_remembered_whatever_is_learnt_later():
    red, pose, model = np.zeros((200, 200, 3), np.uint8), np.array([100.0, 100, 40, 40]), ColourModel()
    red[80:121, 80:121, 2] = 255
    first, later = Surroundings(red, pose), Surroundings(red[..., ::-1].copy(), pose)
    for near in (first, *[later] * 50):
        model.learn(near, pose)
    assert abs(model.first_share(first, pose) - 1) < 0.01 and model.first_share(later, pose) < 0.6


def test_a_fair_match_in_other_colours_after_doubt_is_uncertain_until_the_target_is_back():
    watch = DriftWatch()
    assert watch.revised(1.0, State.TRACKING, 1.0)[1] is State.TRACKING
    for _ in range(10):
        assert watch.revised(-2.0, State.LOST, 0.1) <= (-2.0, State.LOST)
    evidence, state = watch.revised(1.0, State.TRACKING, 0.1)
    assert evidence < 0 and state is State.UNCERTAIN
    assert watch.revised(2.0, State.TRACKING, 1.0)[1] is State.TRACKING

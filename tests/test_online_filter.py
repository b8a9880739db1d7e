import numpy as np
import pytest

from siam_plugins.boxes import to_box
from siam_plugins.tracking.grid import Grid
from siam_plugins.tracking.observation import Observation, Response
from siam_plugins.tracking.part import Context
from siam_plugins.tracking.parts import OnlineFilter
from siam_plugins.tracking.state import TargetState


@pytest.mark.parametrize(("side", "cells"), [(16, 16), (22, 17), (31, 25)])
def test_the_peak_follows_the_features_and_ignores_their_mean(side, cells):
    features = np.random.default_rng(0).normal(size=(24, side, side)).astype(np.float32)
    searched = np.array([100.0, 100, 40, 40])
    grid, part = Grid(searched[:2], 8.0, cells), OnlineFilter(filter_weight=1)
    context = Context(None, TargetState(searched, searched[2:], None, None), None, None, None)

    def response(features):
        return Response(searched, grid, np.zeros((cells, cells)), 1.0, features)

    pose = np.array([*grid.point((7, 8)), 40, 40])
    part.start(context, Observation(pose, to_box(pose), response(features)))
    moved = np.roll(features, (-3, 2), axis=(1, 2))
    bias = part.bias(context, response(moved))
    assert np.unravel_index(bias.argmax(), (cells, cells)) == (5, 9) and np.median(bias) < -0.7
    np.testing.assert_allclose(part.bias(context, response(moved + 3)), bias, atol=1e-3)
    assert part.bias(context, response(np.zeros((24, side + 2, side + 2), np.float32))) is None

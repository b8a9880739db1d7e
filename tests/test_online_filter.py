import numpy as np
import pytest

from siam_plugins.tracking.online_filter import OnlineFilter


@pytest.mark.parametrize(("side", "cells"), [(16, 16), (22, 17), (31, 25)])
def test_the_peak_follows_the_features_and_ignores_their_mean(side, cells):
    features = np.random.default_rng(0).normal(size=(24, side, side)).astype(np.float32)
    online = OnlineFilter(spread=0.7)
    assert online.respond(features, cells) is None
    online.learn(features, np.array([7.0, 8.0]), cells)
    moved = np.roll(features, (-3, 2), axis=(1, 2))
    response = online.respond(moved, cells)
    assert response.shape == (cells, cells)
    assert np.unravel_index(response.argmax(), response.shape) == (5, 9) and response.max() > 0.5
    np.testing.assert_allclose(online.respond(moved + 3, cells), response, atol=1e-4)

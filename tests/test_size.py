"""The size that is reported for a host that fits its own box."""

import numpy as np
import pytest
from hosts import boxes, build, cases

from siam_plugins import TripletWrapper
from siam_plugins.tracking.size import SizeReporter


@pytest.mark.parametrize("name", cases("nanotrack-v2", "nanotrack-v3"))
def test_a_still_target_keeps_most_of_the_users_box(name, rendered):
    frames, box = rendered[0][:1] * 15, rendered[1][0] + (4, 4, -8, -8)
    stock, wrapped = (boxes(each, frames, box)[-1, 2:] for each in (build(name), TripletWrapper(build(name))))
    assert (abs(stock - box[2:]) > 2).all()
    assert (abs(wrapped - box[2:]) < abs(stock - box[2:]) / 2).all()


def test_real_growth_is_reported_whatever_the_network_made_of_the_first_frame():
    first = np.array([40.0, 20.0])
    for fitted in (first, first * 100, first * 0, first * np.nan):
        size = SizeReporter(first, fitted).reported(3 * first, 3 * first, frames=50)
        np.testing.assert_allclose(size, 3 * first, rtol=0.25)

"""The correction of the reported box."""

import cv2
import numpy as np
import pytest
from hosts import boxes, build, cases

from siam_plugins import TripletWrapper
from siam_plugins.driver import Driver
from siam_plugins.tracking.parts import alignment


@pytest.mark.parametrize("name", cases("nanotrack-v2", "nanotrack-v3"))
def test_a_still_target_keeps_most_of_the_users_box(name, rendered):
    frames, box = rendered[0][:1] * 15, rendered[1][0] + (4, 4, -8, -8)
    stock, wrapped = (boxes(each, frames, box)[-1, 2:] for each in (build(name), TripletWrapper(build(name))))
    assert (abs(stock - box[2:]) > 2).all()
    assert (abs(wrapped - box[2:]) < abs(stock - box[2:]) / 2).all()


@pytest.mark.parametrize("name", cases("toy", "siamfc-pytorch"))
def test_the_correction_never_reaches_the_host(name, rendered):
    drivers = [Driver(TripletWrapper(build(name), steady_size=each)) for each in (True, False)]
    for driver in drivers:
        driver.init(rendered[0][0], rendered[1][0])
    for frame in rendered[0][1:30]:
        corrected, plain = (driver.update(frame) for driver in drivers)
        np.testing.assert_array_equal(*(driver.adapter.get_pose() for driver in drivers))
    assert np.abs(corrected - plain).max() > 0.1


@pytest.mark.parametrize("slip", [(0.08, -0.05, 0, 0), (0, 0, 0.1, -0.1), (-0.05, 0.05, 0.08, 0.08)])
def test_alignment_measures_a_known_slip(slip):
    noise = np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8)
    frame, true = cv2.resize(noise, (300, 300), interpolation=cv2.INTER_CUBIC), np.array([150.0, 150, 60, 80])
    size = true[2:] / np.exp(slip[2:])
    slipped = np.concatenate([true[:2] - slip[:2] * size, size])
    found, _ = alignment._motion(alignment._patch(frame, true), alignment._patch(frame, slipped))
    np.testing.assert_allclose(found, slip, atol=0.025)

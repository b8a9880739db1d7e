"""The common suite: every adapter, on its real checkout, on every engine."""

import copy
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hosts import HOSTS, assert_identical, boxes, build, cases, footage, results

from siam_plugins import TripletWrapper
from siam_plugins.driver import Driver
from siam_plugins.engines.runner import disagreement, tensors_in
from siam_plugins.hosting.registry import find_adapter

pytestmark = pytest.mark.parametrize("name", cases())
engines = pytest.mark.parametrize("engine", ["eager", pytest.param("auto", marks=pytest.mark.openvino)])
AT_THE_BORDER = [325, 190, 30, 44]


@pytest.fixture
def clip(name):
    frames, box = footage(name)
    return frames[: HOSTS[name].frames + 1], box


def test_off_is_stock_bit_for_bit_and_leaves_the_host_alone(name, clip):
    frames, box = clip
    expected = results(build(name), frames, box)
    host = build(name)
    driver = Driver(host)
    results(host, frames[:1], box)
    wrapper = TripletWrapper(host, preset="off", engine="eager")
    assert isinstance(wrapper, type(host)) and wrapper.unwrapped is host
    assert find_adapter(host).name == HOSTS[name].adapter

    assert_identical(expected, results(wrapper, frames, box))
    np.testing.assert_allclose(wrapper.status.box, driver.adapter.read_result(expected[-1])[0])
    assert_identical(
        results(build(name), frames[:2], AT_THE_BORDER), results(wrapper, frames[:2], AT_THE_BORDER)
    )
    # The host had its own target all along, and carries on as if nothing had happened.
    np.testing.assert_array_equal(driver.update(frames[1]), driver.adapter.read_result(expected[0])[0])


@pytest.mark.openvino
def test_compiled_agrees_with_eager(name, clip):
    frames, box = clip
    host = build(name)
    compiled, eager = (TripletWrapper(host, HOSTS[name].options, engine=each) for each in ("auto", "eager"))
    found, expected = results(compiled, frames[:2], box), results(eager, frames[:2], box)
    assert compiled.engine == "openvino fp32"
    assert type(found[-1]) is type(expected[-1]) and (
        not isinstance(found[-1], dict) or list(found[-1]) == list(expected[-1])
    )
    np.testing.assert_allclose(compiled.status.box, eager.status.box, atol=0.3)
    assert not np.allclose(compiled.status.box, box)
    assert compiled.status.confidence == pytest.approx(eager.status.confidence, abs=0.02)


@engines
def test_two_wrappers_in_two_threads_keep_their_own_targets(name, engine, clip):
    frames, box = clip[0][:-1], clip[1]
    host, targets = build(name), (box, AT_THE_BORDER)
    wrap = functools.partial(TripletWrapper, host, HOSTS[name].options, engine=engine)
    together = [wrap(), wrap()]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda tracker, target: boxes(tracker, frames, target), together, targets))

    np.testing.assert_array_equal(found[0], boxes(alone := wrap(), frames, box))
    # Boxes can hide a swapped template, so look at the templates too.
    first, second, expected = (
        tensors_in(each._session.adapter.get_template()) for each in (*together, alone)
    )
    assert all(map(torch.equal, first, expected))
    assert disagreement(first, second) > 0.01


def test_a_copy_carries_on_alone(name, clip):
    frames, box = clip
    wrapper = TripletWrapper(
        build(name), preset="paper" if HOSTS[name].frames < 3 else "default", engine="eager"
    )
    boxes(wrapper, frames[:-1], box)
    twin = copy.deepcopy(wrapper)
    assert twin._session.adapter.network is wrapper._session.adapter.network
    np.testing.assert_array_equal(Driver(twin).update(frames[-1]), Driver(wrapper).update(frames[-1]))

import pickle
from contextlib import nullcontext

import cv2
import numpy as np
import pytest
from hosts import boxes, build, cases
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from siam_plugins import InputError, MultiBranchWrapper, SiamError, TripletWrapper

FRAME = np.zeros((320, 480, 3), np.uint8)
BAD_FRAMES = [
    (None, "None"),
    ("frame.jpg", "not str"),
    (FRAME.astype(np.float32), "float32"),
    (FRAME.astype(np.uint16), "uint16"),
    (Image.new("I;16", (480, 320)), "8 bits"),
    (FRAME.transpose(2, 0, 1), "channels"),
    (FRAME[:0], "shape"),
    (np.broadcast_to(FRAME[:1, :1], (20000, 20000, 3)), "limit"),
]
BAD_BOXES = [
    ((0, 0, 0, 0), "empty"),
    ((10, 10, -20, 30), "negative"),
    ((np.nan, 10, 20, 30), "NaN"),
    ((480, 10, 20, 30), "outside the 480x320"),
    ((-30, 10, 30, 30), "outside"),
    ((0, 0, 1e9, 30), "times as large"),
    ((1, 2, 3), "four numbers"),
    (None, "four numbers"),
]


def test_refused_input_names_its_cause_and_loses_nothing(tiny, rendered):
    frames, box = rendered[0][:4], rendered[1][0]
    tracker = TripletWrapper(tiny, engine="eager")
    for early in (lambda: tracker.update(frames[0]), lambda: tracker.status):
        with pytest.raises(SiamError, match=r"init\(frame, box\)"):
            early()
    expected = boxes(tracker, frames, box)[-1]
    boxes(tracker, frames[:3], box)
    for frame, cause in BAD_FRAMES:
        for call in (tracker.update, lambda frame: tracker.init(frame, box)):
            with pytest.raises(InputError, match=cause):
                call(frame)
    for bad, cause in BAD_BOXES:
        with pytest.raises(InputError, match=cause):
            tracker.init(frames[0], bad)
    np.testing.assert_array_equal(tracker.update(frames[3]), expected)


@pytest.mark.parametrize(
    ("convert", "grey"),
    [
        (lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA), False),
        (lambda frame: Image.fromarray(frame[:, :, ::-1]), False),
        (np.asfortranarray, False),
        (lambda frame: frame[::-1].copy()[::-1], False),
        (lambda frame: frame[:, :, 0], True),
        (lambda frame: frame[:, :, :1], True),
        (lambda frame: Image.fromarray(frame[:, :, 0]), True),
    ],
)
def test_other_kinds_of_frame_track_alike(convert, grey, tiny, rendered):
    frames = [frame[:, :, [0, 0, 0]].copy() if grey else frame for frame in rendered[0][:3]]
    tracker = TripletWrapper(tiny, engine="eager")
    expected = boxes(tracker, frames, rendered[1][0])
    tracker.init(convert(frames[0]), rendered[1][0])
    np.testing.assert_array_equal([tracker.update(convert(frame)) for frame in frames[1:]], expected)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda host: TripletWrapper(host, wieght=0.2), "Did you mean 'weight'"),
        (lambda host: TripletWrapper(host, preset="papr"), "Did you mean 'paper'"),
        (lambda host: TripletWrapper(host, engine="tensorrt"), "openvino"),
        (lambda host: TripletWrapper(host, weight=float("nan")), "from 0 to 10"),
        (lambda host: TripletWrapper(host, recovery="no"), "true or false"),
        (lambda host: TripletWrapper(host, engine="eager", precision="fp16"), "fp32 only"),
        (lambda host: TripletWrapper(host, settings="absent.toml"), "does not exist"),
        (lambda host: TripletWrapper(TripletWrapper(host)), "already wrapped"),
        (lambda host: TripletWrapper(object()), r"(?s)Looked for.*rpn_head.*docs/adapters.md"),
        (lambda host: TripletWrapper(type(host)), "pass an instance"),
        (lambda host: pickle.dumps(TripletWrapper(host)), "cannot be pickled"),
        (lambda host: MultiBranchWrapper([]), "at least one"),
        (lambda host: MultiBranchWrapper([TripletWrapper(host)]), "other way round"),
        (lambda host: MultiBranchWrapper([host], intervall=3), "Did you mean 'interval'"),
        (lambda host: MultiBranchWrapper([host, host], weights=[1]), "each of the 2"),
    ],
)
def test_misuse_is_explained(misuse, message, tiny):
    with pytest.raises(SiamError, match=message):
        misuse(tiny)


def is_usable(box, shape, origin):
    """The rule for boxes in docs/api.md."""
    (x, y, width, height), (rows, columns, _) = np.subtract(box, (origin, origin, 0, 0), dtype=float), shape
    overlaps = x < columns and y < rows and x + width > 0 and y + height > 0
    return bool(overlaps and 1 <= width <= 4 * max(rows, columns) and 1 <= height <= 4 * max(rows, columns))


@st.composite
def calls(draw):
    width, height = draw(st.integers(1, 300)), draw(st.integers(1, 300))
    number = st.one_of(st.floats(-40, 320), st.floats(1, 60), st.sampled_from([0, 1, 1000, np.nan]))
    box = st.one_of(
        st.tuples(number, number, number, number), st.tuples(st.just(0), st.just(0), *[st.floats(1, 200)] * 2)
    )
    steps = st.tuples(
        st.one_of(st.none(), st.none(), box), st.sampled_from(["noise", "noise", "black", "float"])
    )
    return (height, width, 3), [(draw(box), "noise"), *draw(st.lists(steps, min_size=3, max_size=8))]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["tiny", *cases("toy", "nanotrack-v3", "siamfc-pytorch")])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(calls())
def test_any_calls_give_a_finite_box_or_a_clear_error(name, tiny, example):
    shape, steps = example
    tracker, random = TripletWrapper(tiny if name == "tiny" else build(name)), np.random.default_rng(0)
    started = False
    for box, kind in steps:
        frame = random.integers(0, 1 if kind == "black" else 256, shape).astype(
            float if kind == "float" else np.uint8
        )
        usable = kind != "float" and (
            is_usable(box, shape, origin=name == "siamfc-pytorch") if box else started
        )
        with nullcontext() if usable else pytest.raises(SiamError):
            tracker.init(frame, box) if box else getattr(tracker, tracker._session.adapter.step_method)(frame)
        started |= usable
        if started:
            assert np.isfinite([*tracker.status.box, tracker.status.confidence]).all()
            assert min(tracker.status.box[2:]) > 0

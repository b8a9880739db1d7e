"""Trackers as users build and change them."""

import copy
import sys
from types import MethodType

import cv2
import numpy as np
import pytest
import torch
from hosts import HOSTS, NARROW, assert_identical, boxes, build, cases, footage, needs, on_path, results

from siam_plugins import EngineWarning, TripletWrapper, patch
from siam_plugins.driver import Driver
from siam_plugins.errors import EngineError
from siam_plugins.hosting.adapter import method_global

pysot_style = pytest.mark.parametrize("name", cases("toy", "nanotrack-v3"))
engines = pytest.mark.parametrize("engine", ["eager", pytest.param("openvino", marks=pytest.mark.openvino)])


def user_built(name):
    """The tracker as the upstream's own demo builds it, with the weights and settings of `build(name)`."""
    host, reference = HOSTS[name], build(name)
    package = {"siamban": "siamban", "nanotrack": "nanotrack"}.get(host.adapter, "pysot")
    with on_path(host.root, package) as module:
        cfg = module("core.config").cfg
        cfg.merge_from_file(str(host.root / host.config))
        if name == "nanotrack-v2":
            module("models.head").BANS["DepthwiseBAN"] = module("models.head.ban_v2").DepthwiseBAN
        model = module("models.model_builder").ModelBuilder()
        model.load_state_dict(reference.model.state_dict())
        if name == "siamcar":
            return module("tracker.siamcar_tracker").SiamCARTracker(model, cfg.TRACK)
        return module("tracker.tracker_builder").build_tracker(model)


@pytest.mark.parametrize(
    "name", cases("nanotrack-v2", "nanotrack-v3", "pysot-alexnet", "pysot-mask", "siamcar", "siamban")
)
def test_a_user_built_tracker_runs_even_where_stock_no_longer_does(name, real):
    frames, host = real[0][:2], user_built(name)
    wrapper = TripletWrapper(host, preset="off", engine="eager")
    assert_identical(results(build(name), frames, real[1]), results(wrapper, frames, real[1]))
    assert method_global(host, "cfg").CUDA and not hasattr(host.model, "zf")
    assert not hasattr(np, "float") and cv2.__version__ != "4.9.0"


@engines
@pytest.mark.parametrize("names", [("nanotrack-v3", "nanotrack-v2"), ("pysot-alexnet", "siamcar")])
@pytest.mark.upstream
def test_clashing_upstreams_take_turns_in_one_process(names, engine, real):
    frames, box = real[0][:2], real[1]
    drivers = [Driver(TripletWrapper(user_built(name), preset="off", engine=engine)) for name in names]
    for driver in drivers:
        driver.init(frames[0], box)
    for name, driver in zip(names, drivers, strict=True):
        np.testing.assert_allclose(driver.update(frames[1]), boxes(build(name), frames, box)[0], atol=0.02)
    assert "pysot" not in sys.modules


@pytest.mark.upstream
def test_a_later_change_to_cfg_does_not_reach_the_wrapper(real):
    host = user_built("nanotrack-v3")
    wrapper = TripletWrapper(host, preset="off", engine="eager")
    method_global(host, "cfg").TRACK.LR = 0.0
    assert_identical(
        results(build("nanotrack-v3"), real[0][:4], real[1]), results(wrapper, real[0][:4], real[1])
    )


def fork(name, style):
    """A host with a `model.track` that widens every box, overridden in one of three ways."""
    host = build(name)
    model, stock_track = host.model, host.model.track

    def widened(outputs):
        return {**outputs, "loc": outputs["loc"] * 1.2, "extra": outputs["cls"].mean()}

    def track(self, x):
        x *= 0.9
        return widened(stock_track.__func__(self, x))

    if style == "subclass":
        model.__class__ = type("Fork", (type(model),), {"track": track})
    else:
        model.track = MethodType(track, model) if style == "method" else lambda x: widened(stock_track(x))
    return host


@engines
@pytest.mark.parametrize("style", ["subclass", "method", "closure"])
@pysot_style
def test_a_forks_override_stays_in_force(style, engine, name):
    video = footage(name)
    frames, box = video[0][:4], video[1]
    expected = boxes(fork(name, style), frames, box)
    assert np.abs(expected - boxes(build(name), frames, box)).max() > 2
    np.testing.assert_allclose(
        boxes(TripletWrapper(fork(name, style), preset="off", engine=engine), frames, box),
        expected,
        atol=0.02,
    )
    assert (
        boxes(TripletWrapper(fork(name, style), preset="paper", engine=engine), frames, box)[-1, 3]
        > box[3] + 2
    )


def branching(self, x, track):
    return track(self, x + 20 if x.mean() > 500 else x)


def counting(self, x, track):
    self.calls = getattr(self, "calls", 0) + 1
    return track(self, x + self.calls)


@pytest.mark.parametrize(
    ("override", "reason"), [(branching, "reads tensor values"), (counting, "changes the model's calls")]
)
@pytest.mark.openvino
@pysot_style
def test_what_a_graph_cannot_hold_stays_eager_and_says_why(override, reason, name):
    video = footage(name)

    def forked():
        host = build(name)
        track = type(host.model).track
        host.model.__class__ = type(
            "Fork", (type(host.model),), {"track": lambda self, x: override(self, x, track)}
        )
        return host

    frames, box, wrapper = video[0][:4], video[1], TripletWrapper(forked(), preset="off")
    with pytest.warns(EngineWarning, match=reason):
        np.testing.assert_allclose(boxes(wrapper, frames, box), boxes(forked(), frames, box), atol=0.02)
    assert wrapper.engine.startswith("eager") and reason in wrapper.engine
    with pytest.raises(EngineError, match=reason):
        boxes(TripletWrapper(forked(), preset="off", engine="openvino"), frames, box)


@pytest.mark.openvino
@pysot_style
def test_state_that_a_fork_changes_between_frames_is_never_frozen_into_a_graph(name):
    video = footage(name)

    def run(wrap):
        host = build(name)
        track = type(host.model).track
        host.model.__class__ = type(
            "Fork", (type(host.model),), {"track": lambda self, x: track(self, x * self.gain)}
        )
        host.model.gain = torch.tensor(1.0)
        boxes(tracker := wrap(host), video[0][:2], video[1])
        tracker.model.gain = torch.tensor(0.3)
        return tracker.track(video[0][2])["bbox"]

    with pytest.warns(EngineWarning, match="gain changes between frames"):
        np.testing.assert_allclose(
            run(lambda host: TripletWrapper(host, preset="off")), run(lambda host: host), atol=0.01
        )


@pysot_style
def test_a_fork_with_its_own_template_crop_gets_recent_templates_made_its_way(name):
    video = footage(name)
    host = build(name)

    class Darkened(type(host)):
        def init(self, img, bbox):
            super().init(img // 2, bbox)

    host.__class__ = Darkened
    wrapper = TripletWrapper(host, preset="paper", engine="eager")
    wrapper.init(video[0][0], video[1])
    assert torch.equal(wrapper._session.locators[0].embed(video[0][0])["zf"], wrapper.model.zf)


@pysot_style
def test_a_forks_last_touches_to_its_result_remain(name):
    video = footage(name)
    host = build(name)

    class Padded(type(host)):
        def track(self, img):
            x, y, width, height = super().track(img)["bbox"]
            return {"bbox": [x + 7 - width / 2, y, 2 * width, height], "mine": 1}

    plain = results(TripletWrapper(host), video[0][:4], video[1])[-1]["bbox"]
    host.__class__ = Padded
    padded = results(TripletWrapper(host), video[0][:4], video[1])[-1]
    np.testing.assert_allclose(padded["bbox"], np.add(plain, (7 - plain[2] / 2, 0, plain[2], 0)), atol=1e-3)
    assert padded["mine"] == 1


@pysot_style
def test_a_fork_that_skips_frames_and_keeps_its_own_state(name):
    video = footage(name)
    host = build(name)

    class Skipping(type(host)):
        def track(self, img):
            self.log.append(len(self.log))
            if len(self.log) % 2:
                self.last = super().track(img)
            return self.last

    host.__class__, host.log = Skipping, []
    wrapper = TripletWrapper(host)
    assert boxes(wrapper, video[0][:7], video[1]).shape == (6, 4)
    assert len(wrapper.log) == 6 and host.log == [] and wrapper.status.state == "tracking"


@pysot_style
def test_a_fork_that_passes_the_template_through_a_search_layer(name):
    video = footage(name)
    host = build(name)

    class Model(type(host.model)):
        def track(self, x):
            outputs = super().track(x)
            self.neck(self.zf)
            return outputs

    expected = boxes(TripletWrapper(host), video[0][:3], video[1])
    host.model.__class__ = Model
    np.testing.assert_allclose(boxes(TripletWrapper(host), video[0][:3], video[1]), expected, atol=0.02)


@pysot_style
def test_a_forks_helper_reads_the_wrappers_model_and_may_learn_online(name):
    video = footage(name)
    host = build(name)

    class Learner:
        def __init__(self, model):
            self.model = model

        def gradient(self):
            weight = torch.ones((), requires_grad=True)
            return torch.autograd.grad(weight * self.model.zf.mean(), weight)[0].item()

    class Learning(type(host)):
        def track(self, img):
            return {**super().track(img), "gradient": self.learner.gradient()}

    host.__class__, host.learner = Learning, Learner(host.model)
    wrapper = TripletWrapper(host)
    wrapper.init(video[0][0], video[1])
    twin = copy.deepcopy(wrapper)
    twin.init(video[0][0], [20, 20, 40, 40])
    for each in (wrapper, twin):
        assert each.track(video[0][1])["gradient"] == each.model.zf.mean().item()
    assert host.learner.model is host.model and not hasattr(host.model, "zf")


@pysot_style
def test_wrapping_midway_carries_on_and_state_reads_and_writes(name):
    (frames, box), host = footage(name), build(name)
    host.init(frames[0], box)  # with an autograd graph on its template, as upstream leaves it
    wrapper = TripletWrapper(host, preset="off", engine="eager")
    for tracker in (host, wrapper):
        tracker.center_pos = tracker.center_pos + 3
    np.testing.assert_allclose(wrapper.track(img=frames[1])["bbox"], host.track(frames[1])["bbox"], atol=1e-3)
    assert TripletWrapper(host).track(frames[2])["best_score"] > 0.9


@engines
@pytest.mark.upstream
def test_got10ks_whole_sequence_track_runs_the_wrapper(engine, real):
    needs(NARROW)
    files = sorted(map(str, (NARROW.parents[1] / "data/otb_layout/Crossing/img").glob("*.jpg")))[:15]
    host = build("siamfc-pytorch")
    wrapper = TripletWrapper(host, engine=engine)
    found, _ = wrapper.track(files, real[1])
    np.testing.assert_array_equal(
        found[1:], results(TripletWrapper(host, engine=engine), real[0][:15], real[1])
    )
    assert not np.allclose(found, host.track(files, real[1])[0])
    assert len({host.name, wrapper.name, TripletWrapper(host, preset="paper").name}) == 3


@pysot_style
def test_patch_wraps_what_a_script_builds_and_then_lets_go(name):
    video = footage(name)
    host = build(name)
    cls, construct = type(host), type(host).__init__
    with patch(cls, preset="paper", engine="eager"):

        class Later(cls):
            def __init__(self, model, label):
                super().__init__(model)
                self.label = label

        made, later = cls(host.model), Later(host.model, "mine")
    expected = results(TripletWrapper(host, preset="paper", engine="eager"), video[0][:5], video[1])
    for tracker in (made, later):
        assert isinstance(tracker, TripletWrapper) and isinstance(tracker, cls)
        assert_identical(expected, results(tracker, video[0][:5], video[1]))
    assert later.label == "mine" and cls.__init__ is construct
    assert not isinstance(cls(host.model), TripletWrapper) and not isinstance(
        Later(host.model, ""), TripletWrapper
    )


@pytest.mark.upstream
def test_siamcar_survives_a_peak_in_its_last_row():
    scores = np.zeros((193, 193))
    scores[-1, -1] = 1
    for tracker in (build("siamcar"), TripletWrapper(user_built("siamcar"))):
        assert tracker.coarse_location(scores, scores, 193 / 25, np.full((25, 25, 4), 30.0))[-1, -1] == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [0.0, float("nan")])
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3", "siamcar"))
def test_a_flat_response_leaves_the_box_where_it_was(name, value):
    video = footage(name)
    host = build(name)
    track = host.model.track.__func__
    host.model.track = MethodType(
        lambda self, x: {
            key: torch.full_like(each, value) + (key == "loc") for key, each in track(self, x).items()
        },
        host.model,
    )
    wrapper = TripletWrapper(host, preset="paper", engine="eager")
    np.testing.assert_allclose(boxes(wrapper, video[0][:2], video[1])[0], video[1])
    assert wrapper.status.state == "lost"

"""The rules that the core keeps, on the toy host."""

import inspect
import logging
import pydoc
import subprocess
import sys

import numpy as np
import pytest
import torch
import toy_host
from hosts import HOSTS, boxes, build, cases, footage, results

from siam_plugins import InputError, MultiBranchWrapper, OptionWarning, Part, TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.driver import Driver
from siam_plugins.hosting.registry import adapters
from siam_plugins.keywords import SelectionKeywords, TripletKeywords
from siam_plugins.options import TRIPLET_OPTIONS
from siam_plugins.tracking.rules import SELECTION_OPTIONS

WRAPPERS = {
    "default": TripletWrapper,
    "paper": lambda host: TripletWrapper(host, preset="paper"),
    "off": lambda host: TripletWrapper(host, preset="off"),
    "branches": lambda host: MultiBranchWrapper([host, host]),
}
wrappers = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def test_the_core_imports_no_torch():
    script = """
import importlib, pkgutil, sys
sys.modules["torch"] = None
from siam_plugins import tracking
names = [module.name for module in pkgutil.walk_packages(tracking.__path__, "siam_plugins.tracking.")]
assert "siam_plugins.tracking.parts.recovery" in names
for name in names:
    importlib.import_module(name)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("stack", [TripletWrapper, lambda host: TripletWrapper(MultiBranchWrapper([host]))])
def test_the_hosts_method_runs_once_a_frame_and_never_in_init(stack, rendered):
    class Logging(toy_host.ToyTracker):
        def track(self, img, index):
            self.log.append(index)
            return super().track(img)

    tracker, recovered = stack(Logging(toy_host.Model())), False
    tracker.log = log = []
    tracker.init(rendered[0][0], rendered[1][0])
    for index, frame in enumerate(rendered[0][1:]):
        tracker.track(frame, index)
        recovered |= tracker.status.recovered
    assert recovered and tracker.log is log and log == list(range(len(rendered[0]) - 1))


@wrappers
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3", "siamfc-pytorch"))
def test_a_target_that_vanishes_right_after_init_is_lost(name, wrap, rendered):
    frame, box = rendered[0][0], rendered[1][0]
    without = frame.copy()
    without[140:190, 25:75] = frame[60:110, 25:75]
    driver, states = Driver(wrap(build(name))), []
    driver.init(frame, box)
    for _ in range(8):
        driver.update(without)
        states.append(driver.tracker.status.state)
    assert "tracking" not in states and states[-1] == "lost"


@wrappers
@pytest.mark.parametrize("noise", [0, 3])
def test_a_first_box_with_nothing_in_it_is_never_tracking(wrap, noise, rendered):
    dark = np.random.default_rng(0).integers(0, noise + 1, rendered[0][0].shape, np.uint8)
    tracker = wrap(build("toy"))
    tracker.init(dark, rendered[1][0])
    for frame in (dark, dark, *rendered[0][:3]):
        assert tracker.status.state == "lost" and tracker.status.confidence < 0.1
        tracker.track(frame)
    tracker.correct(rendered[0][2], rendered[1][2])
    assert (
        iou(tracker.track(rendered[0][3])["bbox"], rendered[1][3]) > 0.7
        and tracker.status.state == "tracking"
    )


def test_velocity_and_recovery_are_reported_and_logged(rendered, caplog):
    (frames, truth), tracker, statuses = rendered, TripletWrapper(build("toy")), []
    tracker.init(frames[0], truth[0])
    with caplog.at_level(logging.INFO, "siam_plugins"):
        for frame in frames:
            tracker.track(frame)
            statuses.append(tracker.status)
    np.testing.assert_allclose(statuses[12].velocity, truth[12][:2] - truth[11][:2], atol=0.6)
    jump = max(index for index, status in enumerate(statuses) if status.recovered)
    assert iou(statuses[jump].box, statuses[jump - 1].box) < 0.1 and statuses[jump].state == "uncertain"
    assert iou(statuses[-1].box, truth[-1]) > 0.6 and statuses[-1].state == "tracking"
    assert "is lost" in caplog.text and f"Frame {jump + 1}: the box jumped" in caplog.text


def test_a_users_part_gets_every_hook_and_its_memory_is_saved(rendered):
    calls = []

    class Spy(Part):
        def start(self, context, observation):
            context.memory(self).frames = 0

        def predict(self, context, prediction):
            calls.append("predict")
            return prediction

        def bias(self, context, response):
            calls.append("bias")

        def cues(self, context, observation):
            calls.append("cues")
            return {"mine": 7.0}

        def correct(self, context, observation):
            calls.append("correct")
            observation.report(np.add(observation.pose, (observation.cues["mine"], 0, 0, 0)))
            return observation

        def learn(self, context, observation):
            context.memory(self).frames += 1
            calls.append(context.memory(self).frames)

    frames, box = rendered[0][:3], rendered[1][0]
    tracker, other = (TripletWrapper(build("toy"), preset="off", parts=[Spy()]) for _ in range(2))
    expected = np.add(boxes(TripletWrapper(build("toy"), preset="off"), frames, box), (7, 0, 0, 0))
    np.testing.assert_allclose(boxes(tracker, frames, box), expected)
    other.load_state_dict(tracker.state_dict())
    other.track(frames[2])
    assert calls[-5:] == ["predict", "bias", "cues", "correct", 4]
    with pytest.raises(InputError, match="instances of siam_plugins"):
        TripletWrapper(build("toy"), parts=[Spy])


def test_a_type_checker_sees_mistakes_but_accepts_the_one_line(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "user.py").write_text("""from siam_plugins import TripletWrapper, load
class Mine: ...
mine = Mine()
mine = TripletWrapper(mine, preset="paper")
tracker = load("builtin")
tracker = TripletWrapper(tracker)
tracker.track(None), tracker.status.confidence
tracker.status.confidnce
TripletWrapper(Mine(), presett="paper")
""")
    # Only the package's own types matter here, and reading PyTorch's would take a minute.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path={inspect.getfile(Part).rsplit('siam_plugins', 1)[0]}\nno_site_packages=True\n"
        f"ignore_missing_imports=True\nfollow_imports=silent\ncache_dir={tmp_path}/cache\n"
    )
    report = api.run(["--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "user.py")])[0]
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert len(errors) == 2 and "confidnce" in errors[0] and "presett" in errors[1], report


def test_typed_keywords_are_the_declared_options():
    assert TripletKeywords.__annotations__.keys() == TRIPLET_OPTIONS.keys()
    assert SelectionKeywords.__annotations__.keys() == SELECTION_OPTIONS.keys()


def test_help_shows_the_hosts_signature():
    tracker = TripletWrapper(build("toy"))
    assert "track(img)" in pydoc.plain(pydoc.render_doc(tracker.track))
    assert str(inspect.signature(tracker.init)) == "(img, bbox)"


def test_an_option_without_effect_is_not_accepted_in_silence(tiny, rendered):
    for host, options in ((build("toy"), {"sharpness": 2}), (tiny, {"regression_share": 1})):
        with pytest.raises(InputError, match=f"{next(iter(options))} has no effect"):
            TripletWrapper(host, **options)
        with pytest.warns(OptionWarning, match="only for"):
            TripletWrapper(host, settings=options)
    with pytest.warns(OptionWarning, match="no recent template"):
        TripletWrapper(build("toy"), preset="off", refresh=3)
    with pytest.warns(OptionWarning, match="no centerness"):
        TripletWrapper(build("toy"), centerness_weight=0.3, engine="eager").init(
            rendered[0][0], rendered[1][0]
        )
    tracker = TripletWrapper(MultiBranchWrapper([build("toy"), tiny]), sharpness=2)
    with pytest.raises(InputError, match="recovery=False"):
        tracker.recovery = False


@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3", "siamfc-pytorch"))
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_inference_mode_changes_nothing(name, preset):
    frames, box = footage(name)
    expected = boxes(TripletWrapper(build(name), preset=preset), frames[:5], box)
    with torch.inference_mode():
        driver = Driver(TripletWrapper(build(name), preset=preset))
        driver.init(frames[0], box)
        found = [driver.update(frame) for frame in frames[1:4]]
        assert torch.is_inference_mode_enabled() and not torch.is_grad_enabled()
    np.testing.assert_array_equal([*found, driver.update(frames[4])], expected)


def test_a_network_in_training_mode_is_neither_changed_nor_used_so(rendered):
    frames, box, host = rendered[0][:4], rendered[1][0], toy_host.build()
    expected = boxes(tracker := TripletWrapper(host, engine="eager"), frames, box)
    host.model.train()
    np.testing.assert_array_equal(boxes(tracker, frames, box), expected)
    norm = host.model.backbone[1]
    assert norm.training and not norm.running_mean.any() and norm.num_batches_tracked == 0


def test_an_interrupt_anywhere_in_a_frame_leaves_autograd_on(rendered):
    tracker = TripletWrapper(build("toy"), engine="eager", preset="off")
    tracker.init(rendered[0][0], rendered[1][0])

    def interrupt_after(calls):
        def trace(frame, event, argument):
            nonlocal calls
            # A second interrupt would be needed to stop the clean-up of the first.
            calls -= not torch.is_grad_enabled() and frame.f_code.co_name != "tracking_modes"
            if calls < 0:
                raise KeyboardInterrupt

        return trace

    for calls in (*range(12), 40, 150):
        sys.settrace(interrupt_after(calls))
        try:
            with pytest.raises(KeyboardInterrupt):
                tracker.track(rendered[0][1])
        finally:
            sys.settrace(None)
        assert torch.is_grad_enabled()
    assert iou(tracker.track(rendered[0][1])["bbox"], rendered[1][1]) > 0.7


@pytest.mark.parametrize("dtype", [np.float16, np.int16, np.uint8])
@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3"))
def test_a_box_of_a_narrow_type_tracks_like_any_other(name, dtype, rendered):
    frames, box = rendered[0][:2], np.array([20, 60, 220, 200])
    expected = results(TripletWrapper(build(name)), frames, box.astype(float))
    assert results(TripletWrapper(build(name)), frames, box.astype(dtype)) == expected


@pytest.mark.parametrize("name", cases("pysot-mask"))
def test_a_polygon_and_mask_follow_the_corrected_box(name):
    class Shift(Part):
        def correct(self, context, observation):
            observation.report(np.add(observation.pose, (30, -10, 0, 0)))
            return observation

    frames, box = footage(name)
    own, moved = (
        results(TripletWrapper(build(name), preset="off", engine="eager", parts=parts), frames[:2], box)[0]
        for parts in ([], [Shift()])
    )
    np.testing.assert_allclose(np.subtract(moved["polygon"], own["polygon"]), (30, -10) * 4, atol=1e-3)
    np.testing.assert_allclose(moved["mask"][:-10, 30:], own["mask"][10:, :-30], atol=1e-3)


@pytest.mark.parametrize("name", cases("nanotrack-v3"))
def test_a_stock_trackers_crops_go_to_the_device_that_was_named(name, rendered):
    """The "meta" device stands in for mps and cuda:1. It has shapes but no values."""
    host = HOSTS[name]
    tracker = adapters()[host.adapter].load(host.root, host.root / host.config, None, torch.device("meta"))
    devices = []
    tracker.model.backbone.register_forward_pre_hook(lambda _, inputs: devices.append(inputs[0].device.type))
    tracker.init(rendered[0][0], rendered[1][0])
    assert devices == ["meta"]


@pytest.mark.parametrize("name", cases("pysot-long-term"))
def test_steering_does_not_move_a_long_term_hosts_thresholds(name):
    class Lower(Part):
        def bias(self, context, response):
            return np.full_like(response.scores, -0.5)

    frames, box = footage(name)
    own, steered = (
        results(TripletWrapper(build(name), preset="off", engine="eager", parts=parts), frames[:2], box)[0]
        for parts in ([], [Lower()])
    )
    assert steered["best_score"] == pytest.approx(own["best_score"], abs=1e-5)

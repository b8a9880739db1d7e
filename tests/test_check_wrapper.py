"""The regression check sees the wrapper, and a team's own footage."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import toy_host
from hosts import HOSTS, build

from siam_plugins import InputError, MultiBranchWrapper, TripletWrapper, clip
from siam_plugins.evaluation import HostSpec, Setup, assert_checks_pass, read_dataset, run_checks
from siam_plugins.evaluation.regression import scenes
from siam_plugins.evaluation.regression.footage import FootageCheck
from siam_plugins.evaluation.regression.outcomes import outcome_of
from siam_plugins.evaluation.regression.wrapper_checks import WrapperChecks
from siam_plugins.hosting.repairs import OPENCV

TOY = HOSTS["toy"].flags
FORMAT_1 = Path(__file__).parent / "data/toy_baseline_0.4.0.json"
pytestmark = pytest.mark.xdist_group("check the toy")


def failures(*trackers, **arguments):
    return {each.name: each.detail for each in run_checks(*trackers, **arguments) if each.result == "failed"}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "baseline.json"
    assert_checks_pass(build("toy"), record=path)
    return path


@pytest.fixture
def earlier(baseline, tmp_path):
    """A baseline as an earlier release would have written it, whose wrapper ran as with these options."""

    def write(edit=lambda wrapper: None, **options):
        content = json.loads(baseline.read_text())
        (wrapper,) = content["wrappers"]
        wrapper["versions"]["siam-plugins"], wrapper["source"] = "0.0.1", "other"
        if options:
            wrapper["scenes"] = scenes.record(TripletWrapper(build("toy"), options))
        edit(wrapper)
        (tmp_path / "earlier.json").write_text(json.dumps(content))
        return tmp_path / "earlier.json"

    return write


def test_the_scenes_hide_the_target_and_only_recovery_finds_it_again():
    for scene in scenes.record(TripletWrapper(build("toy"), recovery=False)):
        assert scene["state"][0] == "tracking" and scene["box"][-1][0] < 300
    for number in range(clip.SCENES):
        truth = np.array([box for _, box in clip.scene(number)])
        assert np.isnan(truth[:, 0]).sum() > 5 and truth[-1, 0] > 400


def test_an_unchanged_wrapper_passes_on_another_engine(baseline, cli):
    output = cli("check", *TOY, "--against", baseline, "--engine", "eager").output
    assert "PASSED  wrapper matches baseline" in output


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--preset off", r"preset default -> off\.$"),
        ("--set recovery=false --set momentum=0", r"(?=.*recovery True -> False)(?=.*momentum [\d.]+ -> 0)"),
    ],
)
def test_a_users_change_of_options_fails_by_name(flags, named, baseline, cli):
    output = cli("check", *TOY, "--against", baseline, *flags.split(), status=1).output
    assert re.search(f"FAILED  options match baseline: Your options changed: {named}", output, re.MULTILINE)
    assert re.search(r"FAILED  wrapper matches baseline: Scene \d, frame \d+.* in your options\.", output)
    assert "PASSED  matches baseline" in output and "PASSED  defaults match baseline" in output


@pytest.mark.parametrize("part", ["recovery", "momentum", "colour_weight", "filter_weight", "steady_size"])
def test_a_part_that_behaves_otherwise_under_the_same_options_is_our_change(part, earlier):
    # The toy goes by colours itself, so only a much stronger colour model changes its boxes.
    other = {"recovery": False, "steady_size": False, "colour_weight": 10.0}.get(part, 0.0)
    found = failures(build("toy"), against=earlier(**{part: other}))
    assert list(found) == ["wrapper matches baseline"]
    assert re.search(r"siam-plugins \(0.0.1 -> .*\) changed its own algorithm", *found.values())


def test_our_change_of_a_default_is_told_apart_from_the_hosts_and_the_users(earlier, monkeypatch):
    def other_default(wrapper):
        wrapper["options"]["momentum"] = wrapper["defaults"]["momentum"] = 0.9

    path = earlier(other_default, momentum=0.9)
    assert not failures(build("toy"), against=path, momentum=0.9)  # the advice in the message works
    monkeypatch.setitem(toy_host.cfg.TRACK, "LR", 0.2)
    found = failures(build("toy"), against=path, recovery=False)
    assert re.search(r"TRACK.LR 0.4 -> 0.2\.$", found["matches baseline"])
    assert found["options match baseline"] == "Your options changed: recovery True -> False."
    assert re.match(
        r"siam-plugins \(0.0.1 -> .*\) changed its defaults: momentum 0.9 -> [\d.]+\. ",
        found["defaults match baseline"],
    )


def test_an_option_that_came_or_went_fails_only_if_the_user_sets_it(earlier):
    def other_options(wrapper):
        for table in (wrapper["options"], wrapper["defaults"]):
            table["gone"] = table.pop("momentum")

    path = earlier(other_options)

    outcomes = {each.name: each for each in run_checks(build("toy"), against=path)}
    assert "failed" not in {each.result for each in outcomes.values()}
    assert outcomes["defaults match baseline"].detail.endswith("added momentum and removed gone")
    assert "-> 0.9" in failures(build("toy"), against=path, momentum=0.9)["options match baseline"]


def test_runs_that_part_by_rounding_alone_pass(baseline, monkeypatch):
    def resize(image, size, resize=cv2.resize, **options):
        """Rounds up or down by chance. Builds of OpenCV differ less than this."""
        exact = resize(image.astype(np.float32), size, **options)
        if image.dtype != np.uint8:
            return exact
        return (
            (exact + np.random.default_rng(0).uniform(-0.5, 1.5, exact.shape)).clip(0, 255).astype(np.uint8)
        )

    for module in (cv2, OPENCV):
        monkeypatch.setattr(module, "resize", resize)
    old, wrapper = json.loads(baseline.read_text())["wrappers"][0], TripletWrapper(build("toy"))
    assert scenes.first_difference(old["scenes"], scenes.record(wrapper), wrapper, noise=None)
    WrapperChecks(wrapper).wrapper_matches_baseline(old, host_changed=False)


@pytest.mark.openvino
def test_a_wrapper_is_checked_with_its_own_options_and_left_alone(baseline, rendered):
    wrapper = TripletWrapper(build("toy"), precision="int8", recovery=False)
    wrapper.init(rendered[0][9], rendered[1][9])
    status = wrapper.status
    outcomes = {each.name: each.detail for each in run_checks(wrapper, against=baseline)}
    assert outcomes["engine agrees with eager"].startswith("openvino int8") and wrapper.status == status
    assert "precision fp32 -> int8" in outcomes["options match baseline"]
    found = failures(wrapper, against=baseline, precision="fp32")
    assert found["options match baseline"] == "Your options changed: recovery True -> False."


def test_the_options_of_selection_are_held_too(tmp_path):
    def wrapper(**options):
        branches = [build("toy"), toy_host.build(colour=0.2)]
        return MultiBranchWrapper(branches, engine="eager", rule=lambda *_: 0, weights=(1, 2), **options)

    assert_checks_pass(wrapper(), record=tmp_path / "baseline.json")
    found = failures(wrapper(interval=3), against=tmp_path / "baseline.json")
    assert re.fullmatch(
        r"Your options changed: selection.interval \d+ -> 3\.", found["options match baseline"]
    )
    with pytest.raises(InputError, match="records 2 trackers, but 1"):
        run_checks(build("toy"), against=tmp_path / "baseline.json")


def test_a_baseline_of_release_0_4_still_passes_and_still_catches_a_change(cli, monkeypatch):
    output = cli("check", *TOY, "--against", FORMAT_1).output
    assert "PASSED  matches baseline" in output and "Record it again" in output
    monkeypatch.setitem(toy_host.cfg.TRACK, "WINDOW_INFLUENCE", 1.0)
    found = failures(build("toy"), against=FORMAT_1)
    assert "0.3 -> 1.0" in found["matches baseline"] and "fell" in found["wrapper keeps its overlap"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 2, "trackers": []}',
        '{"format": 2, "wrappers": [{"scenes": [{"state": ["Lost"]}]}]}',
        '{"format": 1, "trackers": [{}]}',
    ],
)
def test_a_file_that_is_no_baseline_is_refused(text, tmp_path, cli):
    (tmp_path / "other.json").write_text(text)
    assert "is not a baseline" in cli("check", *TOY, "--against", tmp_path / "other.json", status=2).output


@pytest.fixture(scope="module")
def footage(tmp_path_factory, rendered):
    """A folder of six short sequences, and a baseline with them."""
    root = tmp_path_factory.mktemp("footage")
    for number, first in enumerate((0, 10, 20, 30, 120, 130)):
        (folder := root / f"set/clip{number}").mkdir(parents=True)
        np.savetxt(folder / "groundtruth.txt", rendered[1][first : first + 16 : 2], "%.1f", ",")
        for index, frame in enumerate(rendered[0][first : first + 16 : 2]):
            cv2.imwrite(str(folder / f"{index}.jpg"), frame)
    setup = Setup((HostSpec(HOSTS["toy"].factory),))
    assert_checks_pass(setup, dataset=root / "set", record=root / "baseline.json")
    return root / "set", root / "baseline.json"


@pytest.mark.parametrize(
    ("falls", "passes"),
    [
        ([0] * 6, True),
        ([-0.1] * 6, True),
        ([0.001] * 6, True),
        ([0.2, -0.15, 0.1, -0.1, 0.05, 0], True),
        ([0.03, 0.02, 0.01, 0.02, 0, 0.04], False),
        ([0.01] * 2, True),
        ([0.1], False),
    ],
)
def test_a_fall_in_auc_fails_only_beyond_the_paired_interval(falls, passes, footage):
    old = json.loads(footage[1].read_text())["dataset"]
    old["sequences"] = {
        name: each | {"auc": each["auc"] + fall}
        for (name, each), fall in zip(old["sequences"].items(), falls, strict=False)
    }
    setup = Setup((HostSpec(HOSTS["toy"].factory),), {"engine": "eager"})
    outcome = outcome_of("AUC", FootageCheck(setup, read_dataset(footage[0]), None, 1, old).compare)
    assert outcome.result == ("passed" if passes else "failed")
    assert f"on {len(falls)} sequences" in outcome.detail


def test_a_team_gates_on_its_own_footage(footage, cli, monkeypatch):
    folder, baseline = footage
    assert "PASSED  AUC on the dataset" in cli("check", folder, *TOY, "--against", baseline).output
    assert "SKIPPED AUC on the dataset" in cli("check", *TOY, "--against", baseline).output
    monkeypatch.setitem(toy_host.cfg.TRACK, "WINDOW_INFLUENCE", 1.0)
    output = cli("check", folder, *TOY, "--against", baseline, status=1).output
    assert re.search(r"FAILED  AUC on the dataset: .* on 6 sequences, -.* Largest falls: clip", output)


def test_other_footage_than_was_recorded_is_refused(footage, baseline, cli, tmp_path):
    folder, recorded = footage
    copy = shutil.copytree(folder, tmp_path / "set")
    shutil.rmtree(copy / "clip1")
    (copy / "clip2/groundtruth.txt").write_text("10,10,30,30\n" * 8)
    for arguments, cause in (
        ((copy, "--against", recorded), "clip1 is missing; the labels of clip2 changed"),
        ((folder, "--against", recorded, "--max-frames", 4), "max_frames None -> 4"),
        ((folder, "--against", baseline), "recorded without a dataset"),
        (("--subset", "val"), "need a DATASET"),
    ):
        assert cause in cli("check", *TOY, *arguments, status=2).output
    with pytest.raises(InputError, match="pass a Setup"):
        run_checks(build("toy"), dataset=folder)

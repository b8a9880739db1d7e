import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import torch
from hosts import HOSTS, build, cases

from siam_plugins.checkpoints import read_weights
from siam_plugins.evaluation import assert_checks_pass, run_checks
from siam_plugins.evaluation.regression.host_checks import HostChecks

NANO = HOSTS["nanotrack-v3"]
CROP, CONFIG = "nanotrack/tracker/base_tracker.py", NANO.config
pytestmark = pytest.mark.xdist_group("check")


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("check") / "baseline.json"
    assert_checks_pass(build("nanotrack-v3"), record=path, engine="eager")
    return path


@pytest.fixture
def scratch(tmp_path):
    shutil.copytree(NANO.root / "nanotrack", tmp_path / "nanotrack")
    for file in (NANO.config, NANO.weights):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(NANO.root / file, tmp_path / file)
    return tmp_path


@pytest.mark.upstream
def test_an_unchanged_upstream_passes_with_another_thread_count(baseline, cli, tmp_path):
    try:
        output = cli(
            "check", *NANO.flags, "--against", baseline, "--threads", 2, "--junit", tmp_path / "j.xml"
        ).output
    finally:
        torch.set_num_threads(1)
    assert output.count("PASSED") == 9 == len(ElementTree.parse(tmp_path / "j.xml").findall(".//testcase"))
    assert baseline.stat().st_size < 40_000 and json.loads(baseline.read_text())["format"] == 2


@pytest.mark.upstream
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (CONFIG, "WINDOW_INFLUENCE: 0.455", "WINDOW_INFLUENCE: 0.40", "stage box"),
        (CONFIG, "WINDOW_INFLUENCE: 0.455", "WINDOW_INFLUENCE: 0.4551", "Stage box.*0.455 -> 0.4551"),
        (
            CROP,
            "im_patch.transpose(2, 0, 1)",
            "im_patch[:, :, ::-1].transpose(2, 0, 1)",
            "Frame 0, stage crop",
        ),
        (CROP, "np.floor(pos[0] - c + 0.5)", "np.floor(pos[0] - c + 1.5)", "Frame 0, stage crop"),
        (NANO.weights, "backbone.features.0.0.weight", 1.05, "Frame 0, stage features"),
        (NANO.weights, "ban_head.cls_logits.0.weight", 1.05, "Frame 5, stage response"),
    ],
)
def test_real_changes_fail_and_name_their_stage(file, old, new, message, baseline, scratch, cli):
    if file == NANO.weights:
        weights = read_weights(scratch / file)
        torch.save(weights | {old: weights[old] * new}, scratch / file)
    else:
        text = (scratch / file).read_text()
        assert old in text
        (scratch / file).write_text(text.replace(old, new))
    flags = [*NANO.flags, "--repo", scratch, "--engine", "eager", "--junit", scratch / "j.xml"]
    cli("check", *flags, "--against", baseline, status=1)
    host, *wrapper = ElementTree.parse(scratch / "j.xml").findall(".//failure")
    assert re.search(message, host.get("message"))
    assert all("follows from the change in the host." in each.get("message") for each in wrapper)


def test_what_cannot_run_has_status_2_and_keeps_the_baseline(tiny_weights, cli, tmp_path):
    (tmp_path / "later.json").write_text('{"format": 99, "trackers": []}')
    assert (
        "format 99"
        in cli("check", "--weights", tiny_weights, "--against", tmp_path / "later.json", status=2).output
    )
    assert (
        "does not exist"
        in cli("check", "--weights", "absent.pth", "--record", tmp_path / "later.json", status=2).output
    )
    assert "factory" in cli("check", "--tracker", "absent:build", status=2).output
    assert "99" in (tmp_path / "later.json").read_text()


def test_checks_catch_a_tracker_that_does_not_repeat_or_changes_itself(tiny):
    class Jittery(type(tiny)):
        def update(self, frame):
            self.net.backbone.conv5[0].bias.data += 0.01
            return super().update(frame) + torch.rand(1).item()

    outcomes = {each.name: each.result for each in run_checks(Jittery(tiny.net), engine="eager")}
    assert {outcomes[name] for name in ("off equals stock", "runs repeat", "host unchanged")} == {"failed"}


@pytest.mark.parametrize("name", cases())
def test_every_adapter_fits(name):
    assert HostChecks(build(name)).adapter_fits() == HOSTS[name].adapter

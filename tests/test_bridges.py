import os
import subprocess
import sys

import numpy as np
import pytest
from hosts import SHARED, build, cases, needs

from siam_plugins import MultiTarget, Status
from siam_plugins.boxes import iou
from siam_plugins.bridges import Got10kTracker, OpenCVTracker, to_detections
from siam_plugins.status import State

# `vot test` first asks the internet for a newer toolkit.
VOT_TEST = "import vot.utilities.cli as cli; cli.check_updates = lambda: (False, None); cli.main()"


@pytest.mark.upstream
def test_a_pysot_family_tracker_runs_in_got10ks_otb_experiment(tmp_path, monkeypatch):
    got10k = pytest.importorskip("got10k.experiments.otb")
    otb = got10k.OTB
    monkeypatch.setitem(otb._OTB__version_dict, 2015, ["Crossing"])
    monkeypatch.setattr(got10k, "OTB", lambda root, version, download: otb(root, version, download=False))
    experiment = got10k.ExperimentOTB(
        str(needs(SHARED / "data/otb_layout")), 2015, str(tmp_path), str(tmp_path)
    )
    experiment.plot_curves = lambda *_: None
    experiment.run(Got10kTracker(build("nanotrack-v3"), "ours"))
    assert experiment.report(["ours"])["ours"]["overall"]["success_score"] > 0.6


def test_vot_test_passes(tiny_weights, tmp_path):
    pytest.importorskip("vot")
    (tmp_path / "tracker.toml").write_text(
        f"[tracker]\nweights = '{tiny_weights}'\n[triplet]\nengine = 'eager'"
    )
    section = (
        "[ours]\nprotocol = python\ncommand = siam_plugins.bridges:VotTracker\narg_settings = tracker.toml"
    )
    (tmp_path / "trackers.ini").write_text(section)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", VOT_TEST, "test", "ours"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "Test concluded successfuly" in done.stdout + done.stderr, done.stdout + done.stderr


@pytest.mark.parametrize("name", cases("toy", "nanotrack-v3"))
def test_opencv_style_is_not_ok_while_lost(name, rendered):
    frames, truth = rendered
    tracker = OpenCVTracker(build(name))
    tracker.init(frames[0], tuple(truth[0].astype(int)))
    answers = [tracker.update(frame) for frame in frames[:80]]
    assert (
        answers[30][0]
        and iou(answers[30][1], truth[30]) > 0.6
        and {type(each) for each in answers[30][1]} == {int}
    )
    assert answers[-1][0] is False and tracker.getTrackingScore() < 0.3


def test_detections_leave_out_lost_targets(tiny, rendered):
    pytest.importorskip("supervision")
    many = MultiTarget(tiny)
    many.add(rendered[0][0], (10, 20, 30, 40), 7)
    lost = Status((0, 0, 5, 5), 0.1, State.LOST, "")
    detections = to_detections(many.statuses | {8: lost})
    np.testing.assert_array_equal(detections.xyxy, [[10, 20, 40, 60]])
    assert detections.tracker_id.tolist() == [7] and len(to_detections(lost)) == 0


def test_any_ids_can_be_drawn_and_keep_their_numbers(rendered):
    supervision = pytest.importorskip("supervision")
    statuses = dict.fromkeys([7, "car", "7", -1], Status((10, 20, 30, 40), 0.9, State.TRACKING, ""))
    detections = to_detections(statuses)
    for annotator in (supervision.TraceAnnotator, supervision.BoxAnnotator):
        annotator(color_lookup=supervision.ColorLookup.TRACK).annotate(rendered[0][0].copy(), detections)
    assert detections.data["target"].tolist() == ["7", "car", "7", "-1"]
    assert detections.tracker_id[0] == 7 and len(set(detections.tracker_id)) == 4
    assert to_detections({"car": statuses["car"]}).tracker_id == detections.tracker_id[1]

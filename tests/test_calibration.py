from dataclasses import replace

import numpy as np
import pytest
from hosts import HOSTS, boxes, build

from siam_plugins import InputError, TripletWrapper
from siam_plugins.boxes import iou
from siam_plugins.calibration import fit, record
from siam_plugins.calibration.regression import least_absolute, logistic
from siam_plugins.tracking.profile import SHIPPED, Profile, load_profile
from siam_plugins.video import VideoWriter


def test_regressions_find_known_weights():
    random = np.random.default_rng(0)
    inputs, weights, zeros = random.normal(size=(20000, 3)), np.array([1.5, -2, 0]), np.zeros(3)
    labels = random.random(20000) < 1 / (1 + np.exp(-inputs @ weights))
    np.testing.assert_allclose(logistic(inputs, labels, np.ones(20000), zeros, 0.1), weights, atol=0.1)
    values = inputs @ weights + 0.1 * random.standard_cauchy(20000)
    np.testing.assert_allclose(least_absolute(inputs, values, np.ones(20000), zeros, 0.1), weights, atol=0.02)
    np.testing.assert_allclose(logistic(inputs[:0], labels[:0], np.ones(0), weights, 0.1), weights)


def test_a_fit_improves_the_boxes_of_a_host_that_it_has_not_seen(rendered, tmp_path):
    frames, truth = rendered[0], np.array(rendered[1])
    recording = record(build("toy"), {}, "beetle", frames, truth, np.isnan(truth[:, 0]))
    start = load_profile("", "logit")
    profiles = {"start": start, "fitted": fit([recording], start)}
    overlaps = {}
    for name, profile in profiles.items():
        (tmp_path / name).write_text(profile.as_toml())
        assert Profile.read(tmp_path / name) == profile
        found = boxes(TripletWrapper(build("toy"), profile=tmp_path / name), frames[:50], truth[0])
        overlaps[name] = iou(found, truth[1:50]).mean()
    assert overlaps["fitted"] > overlaps["start"]
    with pytest.raises(InputError, match="at least 50 labelled frames"):
        fit([record(build("toy"), {}, "short", frames[:5], truth[:5], np.zeros(5, bool))], start)


def test_calibrate_writes_a_profile_that_says_where_it_came_from(rendered, tmp_path, cli):
    for name, order in (("forwards", slice(None, None, 2)), ("backwards", slice(None, None, -2))):
        (tmp_path / "data" / name).mkdir(parents=True)
        np.savetxt(tmp_path / "data" / name / "groundtruth.txt", rendered[1][order], "%.2f", ",")
        writer = VideoWriter(tmp_path / "data" / name / "video.mp4", 25)
        for frame in rendered[0][order]:
            writer.write(frame)
        writer.close()
    command = ("calibrate", tmp_path / "data", "-o", tmp_path / "out", *HOSTS["toy"].flags)
    assert "calibrated" in cli(*command).output
    profile = Profile.read(tmp_path / "out/profile.toml")
    assert len(profile.provenance["sequences"]) == 1 and profile.provenance["frames"] == 74
    assert profile.provenance["hosts"][0].startswith("siamban, weights") and profile != load_profile(
        "", "logit"
    )

    (tmp_path / "tracker.toml").write_text('[triplet]\nprofile = "out/profile.toml"\n')
    assert TripletWrapper(build("toy"), tmp_path / "tracker.toml")._session.pipelines[0].profile == profile
    assert "already exists" in cli(*command, "--write", tmp_path / "tracker.toml", status=2).output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda good: good.as_toml().replace("format = 1", "format = 9"), "format 9"),
        (lambda good: "format = 1\n[triplet]\nweight = 1", "not a profile"),
        (lambda good: replace(good, thresholds={}).as_toml(), "not a profile"),
        (lambda good: replace(good, match={"peak": "1"}).as_toml(), "not a profile"),
        (lambda good: replace(good, match={"peak": float("nan")}).as_toml(), "NaN"),
        (lambda good: load_profile("", "linear").as_toml(), "for SiamFC hosts"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused(text, cause, tmp_path):
    (tmp_path / "profile.toml").write_text(text(load_profile("", "logit")))
    with pytest.raises(InputError, match=cause):
        TripletWrapper(build("toy"), profile=tmp_path / "profile.toml")


@pytest.mark.parametrize("head", ["linear", "logit"])
def test_shipped_profiles_say_what_they_were_fitted_on(head):
    profile = Profile.read(SHIPPED / f"{head}.toml")
    assert profile.head == head and profile.provenance.keys() >= {"command", "hosts", "footage", "frames"}

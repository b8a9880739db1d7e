"""Our scores against toolkits' own, and against transcriptions of those that cannot be run."""

import importlib
import math
import shutil
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hosts import SHARED, UPSTREAMS, needs

from siam_plugins.evaluation import Evaluation, Setup, read_dataset
from siam_plugins.evaluation.labels import read_boxes
from siam_plugins.evaluation.metrics import auroc, paired_difference
from siam_plugins.evaluation.result_files import write_results
from siam_plugins.evaluation.runs import Run
from siam_plugins.hosting.checkout import Checkout

FORMATS = SHARED / "data/formats"


def noisy_evaluation(root, output, starts=1):
    """Results that wander around the labels, written out as a real run's are."""
    evaluation = Evaluation({"ours": Setup()}, read_dataset(root), starts)
    random = np.random.default_rng(0)
    for sequence in evaluation.sequences:
        evaluation.segments[sequence.name] = sequence.segments()
        truth = np.nan_to_num(sequence.read()[1], nan=50)
        for start in range(starts):
            found = truth + random.normal(0, 0.2, truth.shape) * truth[:, [2, 3, 2, 3]]
            found[::40, 0] = 1275  # sticking out of the frame
            seconds = random.uniform(0.01, 0.02, len(truth)).round(8)
            evaluation.runs["ours", sequence.name, start] = Run(
                [1280, 720], found.round(3).tolist(), seconds.tolist()
            )
    write_results(evaluation.scored(), output)
    return evaluation


def with_frames(folder, labels, label_file=None):
    label_file = label_file or folder / "groundtruth.txt"
    for each in (folder, label_file.parent):
        each.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(needs(labels), label_file)
    image = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1]
    for number in range(len(read_boxes(labels))):
        image.tofile(folder / f"{number + 1:08d}.jpg")


def made_up_labels(file, gaps=()):
    """A drifting box. `gaps` are rows that take the place of some."""
    boxes = (
        np.array([300, 200, 60, 90]) + np.random.default_rng(1).normal(0, 1, (200, 4)).cumsum(axis=0)
    ).round(1)
    for index, row in enumerate(gaps):
        boxes[20 + 30 * index : 40 + 30 * index] = row
    np.savetxt(file, boxes, "%.1f", ",")
    return file


def benchmark_like(benchmark, tmp_path, gaps=()):
    """One sequence in a benchmark's layout: the evaluation, results, labels and absent flags."""
    frames, labels = {
        "otb": ("Board/img", "Board/groundtruth_rect.txt"),
        "uav123": ("data_seq/UAV123/car1", "anno/UAV123/car1.txt"),
        "lasot": ("cat/cat-3/img", "cat/cat-3/groundtruth.txt"),
        "trackingnet": ("TRAIN_0/frames/a_0", "TRAIN_0/anno/a_0.txt"),
    }[benchmark]
    root, absent = tmp_path / "data", np.zeros(200, int)
    with_frames(root / frames, made_up_labels(tmp_path / "labels.txt", gaps), root / labels)
    if benchmark == "lasot":
        for name, part in (("full_occlusion", slice(150, 170)), ("out_of_view", slice(25, 40))):
            flags = np.zeros(200, int)
            flags[part] = absent[part] = 1
            (root / f"cat/cat-3/{name}.txt").write_text(",".join(map(str, flags)))
    evaluation = noisy_evaluation(root, tmp_path)
    (sequence,) = evaluation.sequences
    found, truth = (
        np.loadtxt(file, delimiter=",")
        for file in (tmp_path / f"results/ours/{sequence.name}.txt", root / labels)
    )
    found[0] = truth[0]
    return evaluation, found, truth, absent


def figures(evaluation):
    return [evaluation.scores("ours")[name] for name in ("auc", "precision", "normalised_precision")]


def errors(found, truth):
    """Overlap, distance and normalised distance of one frame, in plain Python."""
    (x, y, w, h), (u, v, a, b) = found, truth
    shared = max(0, min(x + w, u + a) - max(x, u)) * max(0, min(y + h, v + b) - max(y, v))
    across, down = x + w / 2 - u - a / 2, y + h / 2 - v - b / 2
    return shared / (w * h + a * b - shared), math.hypot(across, down), math.hypot(across / a, down / b)


@pytest.mark.parametrize("benchmark", ["otb", "uav123", "lasot"])
def test_scores_equal_a_transcription_of_the_matlab_toolkits(benchmark, tmp_path):
    gaps = [[0, 0, 0, 0], [np.nan] * 4, [0, 50, 60, 90]]
    evaluation, found, truth, absent = benchmark_like(benchmark, tmp_path, gaps)
    rows = [
        errors(box, label) if all(label > 0) else (-1, -1, -1)
        for box, label, gone in zip(found, truth, absent, strict=True)
        if not gone
    ]
    passes = [
        sum(min(overlap, 1) > step / 20 for overlap, _, _ in rows for step in range(21)) / 21,
        sum(distance <= 20 for _, distance, _ in rows),
        sum(normalised <= 0.2 for _, _, normalised in rows),
    ]
    assert figures(evaluation) == pytest.approx([each / len(truth) for each in passes], abs=1e-9)
    by_own_rule, evaluation.scoring = figures(evaluation)[0], "visible"
    assert figures(evaluation.scored())[0] > by_own_rule + 0.05


@pytest.mark.upstream
@pytest.mark.parametrize(("benchmark", "gaps"), [("otb", []), ("uav123", [[np.nan] * 4]), ("lasot", [])])
def test_scores_equal_pysots(benchmark, gaps, tmp_path, monkeypatch):
    # Under a name of its own, and without the compiled extension that only its VOT metrics need.
    package = SimpleNamespace(__path__=[str(needs(UPSTREAMS / "pysot/toolkit"))], __spec__=None)
    monkeypatch.setitem(sys.modules, "pysot_toolkit", package)
    monkeypatch.setitem(sys.modules, "pysot_toolkit.utils.region", SimpleNamespace())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    evaluation, found, truth, absent = benchmark_like(benchmark, tmp_path, gaps)
    video = SimpleNamespace(name="v", gt_traj=truth, pred_trajs={"ours": found}, absent=1 - absent)
    theirs = importlib.import_module("pysot_toolkit.evaluation.ope_benchmark").OPEBenchmark([video])
    success, precision, normalised = (
        method("ours")["ours"]["v"]
        for method in (theirs.eval_success, theirs.eval_precision, theirs.eval_norm_precision)
    )
    assert figures(evaluation) == pytest.approx([success.mean(), precision[20], normalised[20]], abs=1e-9)


def test_scores_equal_a_transcription_of_trackingnets_devkit(tmp_path):
    evaluation, found, truth, _ = benchmark_like("trackingnet", tmp_path)
    rows = np.array([errors(*pair) for pair in zip(found.round(), truth.round(), strict=True)])
    steps = np.linspace(0, 1, 21)
    curves = [
        [(rows[:, 0] > t).mean(), (rows[:, 1] <= 50 * t).mean(), (rows[:, 2] <= t / 2).mean()] for t in steps
    ]
    areas = (np.sum(curves, axis=0) - np.add(curves[0], curves[-1]) / 2) / 20
    assert figures(evaluation) == pytest.approx(areas, abs=1e-9)


def test_own_data_leaves_out_zero_rows_as_it_does_nan_rows(tmp_path):
    for name, row in (("zero", 0), ("nan", np.nan)):
        with_frames(tmp_path / name / "a", made_up_labels(tmp_path / "labels.txt", [[row] * 4]))
    zero, nan = (noisy_evaluation(tmp_path / name, tmp_path / "out") for name in ("zero", "nan"))
    assert zero.scores("ours") == nan.scores("ours")


def test_otb_results_have_the_names_of_both_got10k_and_pysot(tmp_path):
    labels = made_up_labels(tmp_path / "labels.txt")
    for folder, target in (("Jogging", 1), ("Jogging", 2), ("Human4", 2)):
        with_frames(
            tmp_path / "data" / folder / "img",
            labels,
            tmp_path / "data" / folder / f"groundtruth_rect.{target}.txt",
        )
    noisy_evaluation(tmp_path / "data", tmp_path)
    written = {file.stem: file.read_text() for file in tmp_path.glob("results/ours/*.txt")}
    pairs = {"Jogging.1": "Jogging-1", "Jogging.2": "Jogging-2", "Human4": "Human4-2"}
    assert len(written) == 6 and all(written[ours] == written[pysot] for ours, pysot in pairs.items())


class Labelled(list):
    """The little that got10k's reports need of a dataset."""

    def __init__(self, sequences):
        super().__init__((None, np.loadtxt(each.label_file, delimiter=",")) for each in sequences)
        self.seq_names = [each.name for each in sequences]


@pytest.mark.parametrize("toolkit", ["PyPI", pytest.param("GitHub", marks=pytest.mark.upstream)])
def test_scores_of_visible_frames_equal_got10ks_with_nan_rows(toolkit, tmp_path):
    experiments = pytest.importorskip("got10k.experiments")
    for name, file in (
        ("car14", "uav123/car14_10fps.txt"),
        ("person9", "uav123/person9_30fps.txt"),
        ("deer", "otb/comma__deer.txt"),
    ):
        with_frames(tmp_path / "data" / name, FORMATS / file)
    evaluation = noisy_evaluation(tmp_path / "data", tmp_path)
    cls, names = (
        experiments.ExperimentUAV123,
        {"auc": "success_score", "precision": "precision_score", "fps": "speed_fps"},
    )
    if toolkit == "GitHub":  # only that edition has normalised precision
        cls = (
            Checkout(needs(UPSTREAMS / "toolkit"), "got10k/experiments/lasot.py")
            .module("got10k.experiments.lasot")
            .ExperimentLaSOT
        )
        names["normalised_precision_auc"] = "normalized_precision_score"
    experiment = object.__new__(cls)
    vars(experiment).update(dataset=Labelled(evaluation.sequences), nbins_iou=21, nbins_ce=51, nbins_nce=51)
    vars(experiment).update(
        result_dir=str(tmp_path / "results"), report_dir=str(tmp_path), plot_curves=lambda *_: None
    )
    theirs = experiment.report(["ours"])["ours"]
    for ours, name in names.items():
        assert evaluation.scores("ours")[ours] == pytest.approx(theirs["overall"][name], abs=1e-9)
        assert evaluation.scores("ours", ["car14"])[ours] == pytest.approx(
            theirs["seq_wise"]["car14"][name], abs=1e-9
        )


def test_ao_and_sr_equal_got10ks_with_cover_labels(tmp_path):
    experiments = pytest.importorskip("got10k.experiments")
    names = ["GOT-10k_Val_000001", "GOT-10k_Val_000002"]
    for name, hidden in zip(names, (slice(0), slice(30, 90)), strict=True):
        folder = tmp_path / "data/val" / name
        shutil.copytree(needs(FORMATS / "got10k"), folder, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        with_frames(folder, FORMATS / "got10k/groundtruth.txt")
        covers = np.loadtxt(folder / "cover.label")
        covers[hidden] = 0
        np.savetxt(folder / "cover.label", covers, fmt="%d")
    (tmp_path / "data/val/list.txt").write_text("\n".join(names))
    evaluation = noisy_evaluation(tmp_path / "data", tmp_path, starts=2)

    experiment = experiments.ExperimentGOT10k(str(tmp_path / "data"), "val", report_dir=str(tmp_path))
    experiment.result_dir, experiment.plot_curves = str(tmp_path / "results"), lambda *_: None
    theirs, ours = experiment.report(["ours"])["ours"]["overall"], evaluation.scores("ours")
    expected = [theirs["ao"], theirs["sr"], theirs["succ_curve"][75], theirs["speed_fps"]]
    assert [ours["ao"], ours["sr50"], ours["sr75"], ours["fps"]] == pytest.approx(expected, abs=1e-9)


def test_verdicts():
    noise = np.random.default_rng(0).normal(0, 0.05, 40)
    noise -= noise.mean()
    assert [paired_difference(noise + shift).verdict for shift in (0.03, 0.005, -0.03)] == [
        "better",
        "within noise",
        "worse",
    ]
    difference = paired_difference(noise)
    assert difference.high == pytest.approx(1.96 * noise.std() / np.sqrt(40), rel=0.1)
    assert paired_difference(np.array([0.1, 0.2, 0.3])).verdict == "within noise"


def test_auroc_counts_ties_as_half():
    assert auroc(np.array([3, 2]), np.array([1, 2])) == 0.875

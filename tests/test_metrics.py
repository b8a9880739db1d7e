"""Our scores against got10k's own reports, on the result files that we wrote."""

import shutil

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


def with_frames(folder, labels):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(needs(labels), folder / "groundtruth.txt")
    image = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1]
    for number in range(len(read_boxes(labels))):
        image.tofile(folder / f"{number + 1:08d}.jpg")


class Labelled(list):
    """The little that got10k's reports need of a dataset."""

    def __init__(self, sequences):
        super().__init__((None, np.loadtxt(each.label_file, delimiter=",")) for each in sequences)
        self.seq_names = [each.name for each in sequences]


@pytest.mark.parametrize("toolkit", ["PyPI", pytest.param("GitHub", marks=pytest.mark.upstream)])
def test_otb_style_scores_equal_got10ks_with_nan_rows(toolkit, tmp_path):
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
        names["normalised_precision"] = "normalized_precision_score"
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

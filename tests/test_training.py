import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hosts import HOSTS, boxes

from siam_plugins import InputError, MultiBranchWrapper, load
from siam_plugins.checkpoints import read_weights
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.training import SCHEDULES, Schedule, loop, train
from siam_plugins.training.pairs import balanced_loss
from siam_plugins.training.tracks import read_tracks

SHORT = Schedule(epochs=2, rate=0.01, last_rate=0.005, pairs=4, batch=2)
QUICK = {
    "schedule": SHORT,
    "context": replace(SHORT, epochs=1),
    "classifier": None,
    "width": 0.05,
    "device": "cpu",
}


def same(first, second):
    first, second = read_weights(first), read_weights(second)
    return {name for name in first if torch.equal(first[name], second[name])} == first.keys()


def test_an_interrupted_run_resumes_to_the_same_tracker(dataset, rendered, tmp_path, monkeypatch):
    train(dataset, tmp_path / "plain", clusters=2, **QUICK)
    drawn, pairs = [], loop.Pairs

    def interrupt_the_second_epoch(tracks, *rest):
        drawn.append({track.stem.rpartition("-")[0] for track in tracks})
        if len(drawn) == 2:
            raise KeyboardInterrupt
        return pairs(tracks, *rest)

    monkeypatch.setattr(loop, "Pairs", interrupt_the_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        train(dataset, tmp_path / "cut", clusters=2, **QUICK)
    train(dataset, tmp_path / "cut", clusters=2, **QUICK)
    assert all(same(file, tmp_path / "cut" / file.name) for file in (tmp_path / "plain").glob("*.pth"))

    clusters = json.loads((tmp_path / "cut/clusters.json").read_text())["clusters"]
    assert drawn[3:] == [set(members) for members in clusters.values()]
    assert sorted(sum(clusters.values(), [])) == ["one", "three", "two"]  # noqa: RUF017
    assert not same(tmp_path / "cut/general.pth", tmp_path / "cut/context-0.pth")

    tracker = load(tmp_path / "cut")
    boxes(tracker, rendered[0][:2], rendered[1][0])
    assert isinstance(tracker, MultiBranchWrapper) and list(tracker.branch_scores) == [
        "general",
        "context-0",
        "context-1",
    ]
    with pytest.raises(InputError, match="other data or settings"):
        train(dataset, tmp_path / "cut", clusters=2, seed=1, **QUICK)


def test_frozen_layers_stay_as_they_were(dataset, tiny_weights, tmp_path):
    train(
        dataset,
        tmp_path,
        clusters=0,
        weights=tiny_weights,
        **QUICK | {"schedule": replace(SHORT, frozen_epochs=2)},
    )
    before, after = read_weights(tiny_weights), read_weights(tmp_path / "general.pth")
    assert {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])} == {
        "conv4",
        "conv5",
    }


@pytest.mark.upstream
def test_a_checkpoint_loads_in_stock_siamfc_pytorch(dataset, tmp_path):
    train(
        dataset, tmp_path, clusters=0, **QUICK | {"width": 1.0, "schedule": replace(SHORT, epochs=1, pairs=2)}
    )
    stock = Checkout(HOSTS["siamfc-pytorch"].root, "siamfc/siamfc.py").module("siamfc").TrackerSiamFC
    loaded = stock(net_path=tmp_path / "general.pth").net.state_dict()
    assert all(
        torch.equal(value, loaded[name].cpu())
        for name, value in read_weights(tmp_path / "general.pth").items()
    )


def test_two_processes_under_torchrun(dataset, tmp_path):
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        "29731",
    ]
    sizes = "--epochs 1 --pairs 8 --batch 2 --width 0.05 --clusters 1 --context-epochs 1 --context-pairs 4"
    command = [
        "-m",
        "siam_plugins",
        "train",
        dataset,
        "-o",
        tmp_path,
        "--device",
        "cpu",
        "--classifier",
        "none",
        *sizes.split(),
    ]
    subprocess.run([sys.executable, *launch, *command], check=True, timeout=200)
    # Each process took half of the eight pairs: two batches, each normalised once for each input.
    assert read_weights(tmp_path / "general.pth")["backbone.conv1.1.num_batches_tracked"] == 4
    assert isinstance(load(tmp_path), MultiBranchWrapper)


def test_ilsvrc_vid_gives_one_track_for_each_object(rendered, tmp_path):
    edges = "<xmax>59</xmax><xmin>20</xmin><ymax>49</ymax><ymin>30</ymin>"
    box = "<object><trackid>{}</trackid><bndbox>" + edges + "</bndbox></object>"
    for kind in ("Annotations", "Data"):
        (tmp_path / kind / "VID/train/part/clip").mkdir(parents=True)
    for number in range(3):
        objects = box.format(0) + box.format(1) * (number > 0)
        (tmp_path / f"Annotations/VID/train/part/clip/00000{number}.xml").write_text(
            f"<annotation>{objects}</annotation>"
        )
        cv2.imencode(".jpg", rendered[0][number])[1].tofile(
            tmp_path / f"Data/VID/train/part/clip/00000{number}.JPEG"
        )
    first, second = read_tracks(tmp_path, None)
    assert (first.name, first.boxes[0].tolist()) == ("clip.0", [20, 30, 40, 20])
    assert np.load(second.cached(tmp_path))["numbers"].tolist() == [1, 2]


def test_the_loss_is_balanced_and_the_schedule_is_the_papers():
    responses = torch.full((1, 17, 17), 100.0)
    assert balanced_loss(responses) == pytest.approx(np.log(2))
    responses[0, 8, 8] += 13 * 40  # one of 13 positives, so the midpoint is 120 and the other 12 are 20 short
    assert balanced_loss(responses) == pytest.approx(12 / 13 * 20 / 2, abs=1e-3)
    assert SCHEDULES["mbst"].rate_at(3) == pytest.approx(0.01 * 0.869**3)

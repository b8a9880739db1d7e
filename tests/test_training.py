import json
import shutil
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
from siam_plugins.training.crops import CropCache
from siam_plugins.training.pairs import balanced_loss
from siam_plugins.training.tracks import read_tracks
from siam_plugins.video import Video, VideoWriter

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


@pytest.fixture
def own_dataset(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "data")


def invert(video):
    frames, writer = list(Video(video).frames()), VideoWriter(video, 25)
    for frame in frames:
        writer.write(255 - frame)
    writer.close()


def as_stored_by_0_4_0(folder):
    """That release kept only the crops and their numbers."""
    for file in folder.glob("crops/*.npz"):
        with np.load(file) as stored:
            kept = {key: stored[key] for key in stored if key.isdigit() or key == "numbers"}
        np.savez(file, **kept)


@pytest.mark.parametrize("old", [False, True])
def test_crops_follow_the_videos(own_dataset, tmp_path, old):
    def first_crop():
        return cv2.imdecode(np.load(next(folder.glob("crops/one-*.npz")))["0"], cv2.IMREAD_COLOR).astype(int)

    train(own_dataset, folder := tmp_path / "out", clusters=0, **QUICK)
    before = first_crop()
    if old:
        as_stored_by_0_4_0(folder)
    invert(own_dataset / "one/video.mp4")
    with pytest.raises(InputError, match="frames or labels of one have changed"):
        train(own_dataset, folder, clusters=0, **QUICK)
    assert np.array_equal(first_crop(), before)

    shutil.rmtree(folder / "progress")  # as if the first run had stopped after cropping
    (folder / "general.pth").unlink()
    train(own_dataset, folder, clusters=0, **QUICK)
    assert np.abs(first_crop() - (255 - before)).mean() < 5


def test_a_folder_of_0_4_0_resumes(own_dataset, tmp_path, monkeypatch):
    """Zero rows now read as absent, which changes the checksum in a new file's name."""
    labels = own_dataset / "one/groundtruth.txt"
    labels.write_text("\n".join([*labels.read_text().splitlines()[:-1], "0,0,0,0"]))
    tracks = [replace(each, boxes=np.nan_to_num(each.boxes)) for each in read_tracks(own_dataset, None)]
    with monkeypatch.context() as patch:
        patch.setattr("siam_plugins.training.pipeline.read_tracks", lambda *_: tracks)
        train(own_dataset, folder := tmp_path / "out", clusters=1, **QUICK)
    as_stored_by_0_4_0(folder)
    finished = shutil.move(folder / "context-0.pth", tmp_path)
    (folder / "progress/context-0.pth").unlink()
    train(own_dataset, folder, clusters=1, **QUICK)
    assert same(finished, folder / "context-0.pth") and len(list(folder.glob("crops/*"))) == 3


def test_labels_and_frames_must_agree_in_number(own_dataset, tmp_path):
    labels = own_dataset / "one/groundtruth.txt"
    labels.write_text("\n".join(labels.read_text().splitlines()[:7]))
    with pytest.raises(InputError, match="7 labels, but there are 10 frames"):
        train(own_dataset, tmp_path / "out", clusters=0, **QUICK)


def test_a_users_files_in_the_folder_are_kept(dataset, tiny_weights, tmp_path):
    train(dataset, ours := tmp_path / "ours", clusters=1, **QUICK)
    for index, (name, content) in enumerate(
        [
            ("tracker.toml", b'[tracker]\nname = "nanotrack"\n'),
            ("tracker.toml", (ours / "tracker.toml").read_bytes() + b"[triplet]\nweight = 0.4\n"),
            ("general.pth", tiny_weights.read_bytes()),
            ("context-0.pth", b"notes"),
            ("clusters.json", b"[1, 2]"),
            ("progress/general.pth", tiny_weights.read_bytes()),
        ]
    ):
        folder = shutil.copytree(ours, tmp_path / str(index))
        (folder / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name} already exists"):
            train(dataset, folder, clusters=1, **QUICK)
        assert (folder / name).read_bytes() == content


def test_an_untrained_general_branch_can_be_written_again(dataset, tiny_weights, tmp_path):
    untrained = QUICK | {"schedule": replace(SHORT, epochs=0), "classifier": "alexnet"}
    for _ in range(2):
        train(dataset, tmp_path, clusters=0, weights=tiny_weights, **untrained)
    assert same(tiny_weights, tmp_path / "general.pth")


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
    assert np.load(CropCache(tmp_path).update(second))["numbers"].tolist() == [1, 2]


def test_the_loss_is_balanced_and_the_schedule_is_the_papers():
    responses = torch.full((1, 17, 17), 100.0)
    assert balanced_loss(responses) == pytest.approx(np.log(2))
    responses[0, 8, 8] += 13 * 40  # one of 13 positives, so the midpoint is 120 and the other 12 are 20 short
    assert balanced_loss(responses) == pytest.approx(12 / 13 * 20 / 2, abs=1e-3)
    assert SCHEDULES["mbst"].rate_at(3) == pytest.approx(0.01 * 0.869**3)

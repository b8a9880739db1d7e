import csv
import functools
import io
import json
import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from siam_plugins import clip
from siam_plugins.video import Video, VideoWriter

BOX = ["--box", "31,146,38,38"]


@pytest.fixture
def flags(tiny_weights):
    return ["--weights", tiny_weights, "--engine", "eager"]


@pytest.fixture(scope="module")
def long_video(tmp_path_factory, rendered):
    writer = VideoWriter(path := tmp_path_factory.mktemp("video") / "long.avi", 25)
    for frame in rendered[0]:
        writer.write(frame)
    writer.close()
    return path


def test_track_writes_csv_json_lines_and_video(dataset, flags, cli, tmp_path):
    rows = list(csv.DictReader(io.StringIO(cli("track", dataset / "one/video.mp4", *BOX, *flags).stdout)))
    assert [row["frame"] for row in rows] == list("0123456789")
    assert [float(rows[0][key]) for key in "xywh"] == [31, 146, 38, 38] and rows[0]["state"] == "tracking"

    output, video = tmp_path / "new é/boxes.jsonl", tmp_path / "new é/out.mp4"
    cli("track", dataset / "one", *BOX, "--box", "130 230 38 38", "-o", output, "--video", video, *flags)
    lines = [json.loads(line) for line in output.read_text().splitlines()]
    assert [line["x"] for line in lines if line["target"] == 0] == [float(row["x"]) for row in rows]
    assert len(lines) == 20 and len(list(Video(video).frames())) == 10


def test_a_branch_name_stays_text_in_a_spreadsheet(dataset, tiny_weights, cli, tmp_path):
    weights = shutil.copyfile(tiny_weights, tmp_path / "=1+1.pth")
    assert cli("track", dataset / "one", *BOX, "--weights", weights, "--engine", "eager").stdout.endswith(
        ",'=1+1\n"
    )


def test_mistakes_are_explained_and_overwrite_nothing(
    dataset, flags, tiny_weights, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("DISPLAY", "")
    monkeypatch.setenv("WAYLAND_DISPLAY", "")
    video, earlier = dataset / "one/video.mp4", tmp_path / "earlier.csv"
    earlier.write_text(kept := "frame,target,x,y,w,h,confidence,state,branch\n")
    (tmp_path / "link.mp4").symlink_to(video)
    (tmp_path / "text.mp4").write_text("no video")
    (tmp_path / "deep").mkdir()
    cv2.imwrite(str(tmp_path / "deep/1.png"), np.full((50, 50), 4000, np.uint16))
    for arguments, cause in (
        (["absent.mp4", *BOX], "not a file"),
        ([tmp_path / "text.mp4", *BOX], "not a video"),
        ([tmp_path / "deep", *BOX], "uint16"),
        ([video, "--box", "1,2,3"], "four numbers"),
        ([video, "--box", "900,1,5,5"], "outside"),
        ([video, *BOX, "--set", "wieght=1"], "Did you mean 'weight'"),
        ([video, *BOX, "--video", tmp_path / "link.mp4"], "would overwrite"),
        ([video, *BOX, "-o", tiny_weights], "would overwrite"),
        ([video, *BOX, "--video", tmp_path / "out.gif"], "name the video"),
        *[([video], "no display"), ([video, *BOX, "-o", "/dev/full"], "No space left")]
        * (sys.platform == "linux"),
    ):
        assert cause in cli("track", "-o", earlier, *arguments, *flags, status=2).output
    assert earlier.read_text() == kept and Video(video).count == 10


def test_damage_midway_keeps_what_was_tracked(long_video, flags, cli, tmp_path):
    content = long_video.read_bytes()
    (tmp_path / "cut.avi").write_bytes(content[: len(content) // 8])
    assert (
        "cut short"
        in cli("track", tmp_path / "cut.avi", *BOX, "-o", tmp_path / "cut.csv", *flags, status=2).output
    )
    assert len((tmp_path / "cut.csv").read_text().splitlines()) > 3


def test_a_frame_of_another_size_is_tracked_and_drawn(dataset, flags, cli, tmp_path):
    folder = shutil.copytree(dataset / "two", tmp_path / "frames")
    cv2.imwrite(str(folder / "10.png"), cv2.resize(cv2.imread(str(folder / "10.png")), (240, 160)))
    result = cli("track", folder, *BOX, "--video", tmp_path / "v.mp4", *flags)
    assert len(result.stdout.splitlines()) == 13
    assert [frame.shape for frame in Video(tmp_path / "v.mp4").frames()] == [(320, 480, 3)] * 12


def test_ctrl_c_keeps_what_was_tracked(long_video, flags, tmp_path):
    command = [
        sys.executable,
        "-m",
        "siam_plugins",
        "track",
        long_video,
        *BOX,
        "--video",
        tmp_path / "v.mp4",
        *flags,
    ]
    # A test runner in the background ignores Ctrl-C, and its children would inherit that.
    listen = functools.partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        rows = [process.stdout.readline() for _ in range(5)]
        process.send_signal(signal.SIGINT)
        rows += process.stdout.readlines()
    assert process.returncode == 130 and len(rows) < clip.LENGTH
    assert len(list(Video(tmp_path / "v.mp4").frames())) >= len(rows) - 2


def test_a_settings_file_and_a_factory_name_the_same_tracker(
    dataset, flags, tiny_weights, cli, tmp_path, monkeypatch
):
    shutil.copyfile(tiny_weights, tmp_path / "tiny.pth")
    (tmp_path / "t.toml").write_text('\ufeff[tracker]\nweights = "tiny.pth"\n[triplet]\nengine = "eager"\n')
    (tmp_path / "mine.py").write_text(
        f"import siam_plugins\nbuild = lambda: siam_plugins.load('builtin', weights={str(tiny_weights)!r})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ways = (flags, ["--settings", tmp_path / "t.toml"], ["--tracker", "mine:build", "--engine", "eager"])
    assert len({cli("track", dataset / "one", *BOX, *way).stdout for way in ways}) == 1
    (tmp_path / "t.toml").write_text("[triplets]\n")
    assert "Did you mean 'triplet'" in cli("demo", "--settings", tmp_path / "t.toml", status=2).output


def test_demo_writes_a_side_by_side_video(flags, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(clip, "LENGTH", 12)
    assert "Mean IoU" in cli("demo", "-o", tmp_path / "demo.mp4", *flags).output
    assert [frame.shape for frame in Video(tmp_path / "demo.mp4").frames()] == [
        (clip.HEIGHT, 2 * clip.WIDTH, 3)
    ] * 12


@pytest.mark.openvino
def test_bench_lists_each_variant(tiny_weights, cli):
    table = cli(
        "bench", "--weights", tiny_weights, "--frames", 3, "--precision", "fp32", "--threads", 1
    ).stdout
    assert [line.split()[0] for line in table.splitlines()[2:]] == ["stock", "eager", "fp32"]
    assert "openvino fp32" in table

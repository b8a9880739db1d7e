"""A command replaces only a file of the kind that it writes, and the name decides the format."""

import csv
import json
import shutil

import pytest
from videos import encode

from siam_plugins import clip

BOX = ["--box", "31,146,38,38"]


@pytest.fixture
def flags(tiny_weights):
    return ["--weights", tiny_weights, "--engine", "eager"]


@pytest.fixture
def track(dataset, flags, cli):
    return lambda *arguments, status=0: cli("track", dataset / "one", *BOX, *flags, *arguments, status=status)


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("track -o", "holiday.mkv", None),
        ("track -o", "groundtruth.txt", b"1,2,3,4\n"),
        ("track -o", "accounts.csv", b"frame,cost\n1,2\n"),
        ("track -o", "coco.json", b'{"images": []}'),
        ("track -o", "notes", b"\xff\xfe"),
        ("track --video", "holiday.mp4", None),
        ("track --video", "broken.mp4", b"half a download"),
        ("demo -o", "holiday.mp4", None),
        ("tune --write", "groundtruth.txt", b"1,2,3,4\n"),
        ("tune --write", "tracker.toml", b"format = 1\n\n[triplet]\nweight = 0.4\n"),
        ("check --record", "package.json", b'{"name": "mine"}'),
        ("check --junit", "pytest.xml", b'<testsuites><testsuite name="pytest"/></testsuites>'),
        ("export", "tracker.json", b'{"format": 1}'),
        ("export", "search.onnx", b"\x08\x07another network"),
    ],
)
def test_a_users_file_is_never_replaced(command, name, content, dataset, flags, cli, tmp_path):
    file = tmp_path / name
    if content is None:
        content = encode(file).read_bytes()
    file.write_bytes(content)
    command, *option = command.split()
    inputs = {"track": [dataset / "one", *BOX], "tune": [dataset, "--trials", 1, "-o", tmp_path / "runs"]}
    output = [*option, file] if option else [tmp_path]
    assert name in cli(command, *inputs.get(command, []), *output, *flags, status=2).output
    assert file.read_bytes() == content and list(tmp_path.iterdir()) == [file]


def test_the_suffix_decides_the_format_and_our_own_files_are_replaced(track, tmp_path):
    readers = {
        "a.CSV": csv.DictReader,
        "a.txt": csv.DictReader,
        "a.tsv": lambda file: csv.DictReader(file, delimiter="\t"),
        "a.json": json.load,
        "a.jsonl": lambda file: map(json.loads, file),
    }
    for name, read in [*readers.items()] * 2:
        track("-o", tmp_path / name)
        with (tmp_path / name).open() as file:
            assert [int(row["frame"]) for row in read(file)] == list(range(10))
    assert "name the file of boxes .csv" in track("-o", tmp_path / "a.xml", status=2).output
    assert "does not fit" in track("-o", tmp_path / "b.csv", "--format", "jsonl", status=2).output
    assert {file.name for file in tmp_path.iterdir()} == readers.keys()


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".webm"])
def test_our_own_video_is_replaced_through_a_link(suffix, track, tmp_path):
    video, link = tmp_path / f"out{suffix}", tmp_path / f"link{suffix}"
    track("--video", video)
    first = video.read_bytes()
    link.symlink_to(video)
    track("--video", link, "--box", "130,230,38,38")
    assert link.is_symlink() and video.read_bytes() != first


@pytest.mark.parametrize("command", ["check", "demo", "export", "tune"])
def test_a_command_can_be_run_twice(command, dataset, flags, cli, tmp_path, monkeypatch):
    arguments = {
        "check": ["--record", "baseline.json", "--junit", "report.xml"],
        "export": ["exported"],
        "tune": [dataset, "--trials", 1, "--max-frames", 3],
    }
    if command == "demo":
        monkeypatch.setattr(clip, "LENGTH", 3)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert "Wrote" in cli(command, *arguments.get(command, []), *flags).output


def test_json_is_whole_when_tracking_stops_early(dataset, flags, cli, tmp_path):
    folder = shutil.copytree(dataset / "two", tmp_path / "frames")
    (folder / "4.png").write_bytes(b"")
    cli("track", folder, *BOX, *flags, "-o", tmp_path / "a.json", status=2)
    assert [row["frame"] for row in json.loads((tmp_path / "a.json").read_text())] == [0, 1, 2]

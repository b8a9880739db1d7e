"""Each example, run as its docstring says."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tomlkit
import torch
from hosts import HOSTS, NARROW, SHARED, UPSTREAMS, boxes, build, needs, settle

from siam_plugins import TripletWrapper
from siam_plugins.video import Video

EXAMPLES = Path(__file__).parents[1] / "examples"
NANO, ALEXNET = HOSTS["nanotrack-v3"], HOSTS["pysot-alexnet"]
pytestmark = pytest.mark.upstream


def python(*arguments, path="", cwd=None):
    environment = os.environ | {
        "PYTHONPATH": str(path),
        "PYTHONDONTWRITEBYTECODE": "1",
        "OMP_NUM_THREADS": "1",
    }
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def seeded(name, folder):
    torch.save(build(name).model.state_dict(), folder / "seeded.pth")
    return folder / "seeded.pth"


def test_pysot_demo(dataset, tmp_path):
    arguments = (
        ALEXNET.root / ALEXNET.config,
        seeded("pysot-alexnet", tmp_path),
        dataset / "three/video.mp4",
        "335,100,48,48",
    )
    assert len(python(EXAMPLES / "pysot_demo.py", *arguments, path=ALEXNET.root)) == 7


def test_siamfc():
    lines = python(EXAMPLES / "siamfc.py", HOSTS["siamfc-pytorch"].root, needs(NARROW))
    assert lines[75].endswith("lost") and lines[-1].endswith("tracking")


@pytest.mark.xdist_group("siamcar")
def test_siamcar(tmp_path):
    assert len(python(EXAMPLES / "siamcar.py", HOSTS["siamcar"].root, seeded("siamcar", tmp_path))) == 3


def test_multi_branch():
    last = python(EXAMPLES / "multi_branch.py", NANO.root.parent)[-1]
    assert "'v2':" in last and last.endswith("tracking")


def test_own_part(capsys):
    runpy.run_path(str(EXAMPLES / "own_part.py"))["main"](build("siamfc-pytorch"))
    # The beetle itself is at 164 by then.
    assert 100 <= float(capsys.readouterr().out.split("x = ")[1].strip(".\n")) <= 120


def test_many_targets():
    assert [line.split()[1::5] for line in python(EXAMPLES / "many_targets.py", needs(NARROW))[-2:]] == [
        ["red", "tracking"],
        ["yellow", "tracking"],
    ]


def test_patch_around_pysots_own_demo(dataset, tmp_path):
    # The demo opens windows. Stand in for those, and report on its tracker as each frame is shown.
    (tmp_path / "sitecustomize.py").write_text(
        "import cv2, sys\n"
        "cv2.namedWindow = cv2.waitKey = lambda *_: None\n"
        "cv2.selectROI = lambda *_: (335, 100, 48, 48)\n"
        "cv2.imshow = lambda *_: print(sys._getframe(1).f_locals['tracker'].engine)\n"
    )
    demo = [
        ALEXNET.root / "tools/demo.py",
        "--config",
        ALEXNET.root / ALEXNET.config,
        "--video_name",
        dataset / "three/video.mp4",
    ]
    target = "pysot.tracker.siamrpn_tracker:SiamRPNTracker"
    lines = python(
        EXAMPLES / "patch_script.py",
        target,
        *demo,
        "--snapshot",
        seeded("pysot-alexnet", tmp_path),
        path=f"{tmp_path}{os.pathsep}{ALEXNET.root}",
    )
    assert len(lines) == 7 and lines[-1].endswith("fp32") and not lines[-1].startswith("eager")


def test_onnx_runtime_gets_the_wrappers_boxes(cli, tmp_path):
    pytest.importorskip("onnxruntime")
    cli("export", tmp_path, "--preset", "paper", *NANO.flags)
    video = needs(SHARED / "data/dev/otb_Crossing/video.mp4")
    found = np.loadtxt(python(EXAMPLES / "onnx_runtime.py", tmp_path, video, "205,151,17,50"), delimiter=",")
    expected = boxes(
        TripletWrapper(build("nanotrack-v3"), preset="paper"), list(Video(video).frames()), [205, 151, 17, 50]
    )
    np.testing.assert_allclose(found[:40], expected[:40], atol=0.05)
    np.testing.assert_allclose(
        found, expected, atol=1.5
    )  # in time, a last bit rounds some crop the other way


def test_regression_check(cli, tmp_path):
    folder = shutil.copytree(EXAMPLES / "regression_check", tmp_path / "team")
    (folder / "NanoTrack").symlink_to(NANO.root)
    cli("check", "--settings", folder / "tracker.toml", "--record", folder / "baseline.json")
    assert "1 passed" in python("-m", "pytest", "-q", cwd=folder)[-1]


def test_an_adapter_from_another_package(tmp_path):
    repo, config = (
        needs(UPSTREAMS / "SiamTrackers/SiamRPNpp/SiamRPNpp"),
        "models/siamrpnpp_alexnet/config.yaml",
    )
    adapter = runpy.run_path(EXAMPLES / "own_adapter/siamrpnpp_adapter.py")["SiamRPNppAdapter"]
    settle(tracker := adapter.load(repo, repo / config, None, torch.device("cpu")))
    torch.save(tracker.model.state_dict(), tmp_path / "seeded.pth")
    # What pip would leave of the package: its module, and its entry point.
    shutil.copy(EXAMPLES / "own_adapter/siamrpnpp_adapter.py", tmp_path)
    (info := tmp_path / "siamrpnpp_adapter-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: siamrpnpp-adapter\nVersion: 1.0")
    ((group, entries),) = tomlkit.loads((EXAMPLES / "own_adapter/pyproject.toml").read_text())["project"][
        "entry-points"
    ].items()
    (info / "entry_points.txt").write_text(
        f"[{group}]\n" + "".join(f"{name} = {value}" for name, value in entries.items())
    )
    flags = [
        "--tracker",
        "siamrpnpp",
        "--repo",
        repo,
        "--config",
        config,
        "--weights",
        tmp_path / "seeded.pth",
    ]
    lines = python("-m", "siam_plugins", "check", *flags, "--engine", "eager", path=tmp_path)
    assert sum(line.startswith("PASSED") for line in lines) == 4

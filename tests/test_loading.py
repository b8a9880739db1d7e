import configparser
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hosts import HOSTS, SHARED, UPSTREAMS, boxes, needs
from packaging.requirements import Requirement

from siam_plugins import InputError, load
from siam_plugins.boxes import iou
from siam_plugins.checkpoints import weights_digest
from siam_plugins.hosting.checkout import Checkout
from siam_plugins.hosting.registry import adapters
from siam_plugins.siamfc.classifiers import _ImageNetAlexNet, _ResNet18


class Hostile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_training_state_saved_on_a_gpu_loads(zipped, tiny, tmp_path, monkeypatch):
    state = {f"module.{name}": value for name, value in tiny.net.state_dict().items()}
    with monkeypatch.context() as patched:
        patched.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        content = {"epoch": 3, "lr": np.float64(0.1), "state_dict": state}
        torch.save(content, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped)
    assert weights_digest(load("builtin", weights=tmp_path / "w.pth").net) == weights_digest(tiny.net)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_hostile_pickle_runs_nothing(zipped, tmp_path):
    torch.save(
        {"state_dict": Hostile(tmp_path / "ran")}, tmp_path / "w.pth", _use_new_zipfile_serialization=zipped
    )
    with pytest.raises(InputError, match="unsafe"):
        load("builtin", weights=tmp_path / "w.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:.*(TorchScript|torch.jit)")
def test_a_torchscript_archive_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(str(tmp_path / "w.pth"))
    with pytest.raises(InputError, match=r"whole model.*state_dict"):
        load("builtin", weights=tmp_path / "w.pth")


@pytest.mark.parametrize("name", ["w.safetensors", "a blob of a hub's cache"])
def test_safetensors_load_under_any_name(name, tiny, tmp_path):
    safetensors.torch.save_file(tiny.net.state_dict(), tmp_path / name)
    assert weights_digest(load("builtin", weights=tmp_path / name).net) == weights_digest(tiny.net)
    (tmp_path / "cut").write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(InputError, match="corrupt"):
        load("builtin", weights=tmp_path / "cut")


def test_the_default_backbone_is_downloaded_at_one_commit(monkeypatch, tmp_path):
    hub, revisions = pytest.importorskip("huggingface_hub"), []
    safetensors.torch.save_file(_ResNet18().state_dict(), file := tmp_path / "model.safetensors")
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_, revision=None: revisions.append(revision) or file)
    load("builtin")
    assert len(revisions) == 1 and re.fullmatch("[0-9a-f]{40}", revisions[0])


@pytest.mark.parametrize(
    ("system", "machine", "has_wheels"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("linux", "ppc64le", False),
    ],
)
def test_a_plain_install_gets_torch_2_6_and_openvino_where_it_has_wheels(system, machine, has_wheels):
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    platform = {"sys_platform": system, "platform_machine": machine}
    listed = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    needed = {
        each.name: each.specifier for each in listed if not each.marker or each.marker.evaluate(platform)
    }
    assert ("openvino" in needed) == has_wheels
    assert "2.5.1" not in needed["torch"] and "2.6.0" in needed["torch"]


def test_bad_checkpoints_are_named(tiny, tiny_weights, tmp_path):
    (tmp_path / "cut.pth").write_bytes(tiny_weights.read_bytes()[:500])
    torch.save(
        {name: value for name, value in tiny.net.state_dict().items() if "conv3.1" not in name},
        tmp_path / "half.pth",
    )
    torch.save({"other": torch.ones(1)}, tmp_path / "other.pth")
    for name, cause in (
        ("absent", "does not exist"),
        ("cut", "corrupt"),
        ("half", "conv3.1.weight"),
        ("other", "format"),
    ):
        with pytest.raises(InputError, match=cause):
            load("builtin", weights=tmp_path / f"{name}.pth")


@pytest.mark.upstream
def test_mistakes_in_naming_an_upstream_are_explained(tiny_weights, tmp_path):
    nano, pysot = HOSTS["nanotrack-v2"], HOSTS["pysot-alexnet"]
    (tmp_path / "bad.yaml").write_text("a: [")
    for arguments, cause in (
        (("nanotrak",), "Did you mean 'nanotrack'"),
        (("nanotrack",), "needs `repo`"),
        (("nanotrack", nano.root, nano.config), "needs `weights`"),
        (("nanotrack", nano.root, None, nano.weights), "needs `config`"),
        (("nanotrack", nano.root, tmp_path / "bad.yaml", nano.weights), "not a config"),
        (("nanotrack", nano.root, nano.config, HOSTS["nanotrack-v3"].weights), "another config or version"),
        (
            ("pysot", needs(UPSTREAMS / "SiamCAR"), pysot.config, tiny_weights),
            r"SiamCAR/pysot/tracker holds .*siamcar_tracker",
        ),
    ):
        with pytest.raises(InputError, match=cause):
            load(*arguments)


@pytest.mark.upstream
def test_a_fork_without_pysots_other_trackers_loads(tmp_path):
    host, others = HOSTS["pysot-alexnet"], shutil.ignore_patterns("*lt_tracker.py", "*mask_tracker.py")
    shutil.copytree(host.root / "pysot", tmp_path / "pysot", ignore=others)
    (tmp_path / "pysot/tracker/tracker_builder.py").write_text(
        "from .siamrpn_tracker import SiamRPNTracker as build_tracker"
    )
    tracker = adapters()["pysot"].load(tmp_path, host.root / host.config, None, torch.device("cpu"))
    assert type(tracker).__name__ == "SiamRPNTracker"
    (tmp_path / "pysot/__init__.py").write_text("from . import unbuilt")
    with pytest.raises(InputError, match=r"cannot be imported.*unbuilt"):
        load("pysot", tmp_path, host.root / host.config, "any.pth")


def test_a_checkouts_compiled_module_is_imported(tmp_path):
    compiled = Path(pytest.importorskip("markupsafe._speedups").__file__)
    (tmp_path / "toolkit").mkdir()
    (tmp_path / "toolkit/__init__.py").write_text("")
    shutil.copy(compiled, tmp_path / "toolkit")
    module = Checkout(tmp_path, "toolkit/__init__.py").module(f"toolkit.{compiled.name.partition('.')[0]}")
    assert module.__file__ == str(tmp_path / "toolkit" / compiled.name)


@pytest.mark.upstream
def test_loading_leaves_the_import_system_alone():
    host, path = HOSTS["nanotrack-v1"], list(sys.path)
    load("nanotrack", host.root.parent, host.root / host.config, host.root / host.weights)
    assert sys.path == path and "nanotrack" not in sys.modules


@pytest.mark.parametrize("weights", ["FDSiamfc_15.pth", "FDSiamfc_30.pth", "siamfc_alexnet.pth", None])
def test_the_builtin_tracker_follows_a_real_target(weights, real):
    if weights is None:
        pytest.importorskip("huggingface_hub")
    try:
        tracker = load("builtin", weights=weights and needs(SHARED / "weights" / weights))
    except InputError as error:
        pytest.skip(str(error)) if "Cannot download" in str(error) else pytest.fail(str(error))
    truth = np.loadtxt(SHARED / "data/otb_layout/Crossing/groundtruth_rect.txt")
    assert iou(boxes(tracker, real[0][:25:2], real[1]), truth[2:25:2]).mean() > 0.6


def test_the_imagenet_alexnet_loads_torchvisions_layout_and_gives_17_by_17(tmp_path):
    shapes = {
        0: (64, 3, 11, 11),
        3: (192, 64, 5, 5),
        6: (384, 192, 3, 3),
        8: (256, 384, 3, 3),
        10: (256, 256, 3, 3),
    }
    state = {"classifier.1.weight": torch.ones(2, 2)}
    for index, shape in shapes.items():
        state |= {
            f"features.{index}.weight": torch.randn(shape) / 30,
            f"features.{index}.bias": torch.zeros(shape[0]),
        }
    torch.save(state, tmp_path / "alexnet.pth")
    net = load("builtin", config={"backbone": "alexnet"}, weights=tmp_path / "alexnet.pth").net
    assert isinstance(net.backbone.trunk, _ImageNetAlexNet)
    assert torch.equal(net.backbone.trunk.features[8].weight, state["features.8.weight"])
    kernel, features = (net.backbone(255 * torch.rand(1, 3, side, side)) for side in (127, 255))
    assert (kernel.shape[-1], features.shape[-1], net.head(kernel, features).shape) == (6, 22, (1, 1, 17, 17))


def test_the_builtin_tracker_takes_tripfcs_scales(tiny_weights, rendered):
    tracker = load(
        "builtin", config={"scale_exponents": [-2, -0.5, 1], "scale_rate": 1.0}, weights=tiny_weights
    )
    growth = boxes(tracker, rendered[0][:2], rendered[1][0])[0, 2] / rendered[1][0][2]
    assert np.isclose(growth, 1.0375 ** np.array([-2, -0.5, 1])).any()
    with pytest.raises(InputError, match="Did you mean 'scale_step'"):
        load("builtin", config={"scale_stp": 1.1}, weights=tiny_weights)

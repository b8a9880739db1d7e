"""The trackers that the tests run on: the real upstreams, and a toy that needs no files."""

import functools
import importlib
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
import toy_host

from siam_plugins import clip, load
from siam_plugins.driver import Driver
from siam_plugins.hosting.registry import adapters, find_adapter, stock_copy

SHARED = Path(os.environ.get("SIAM_SHARED", Path(__file__).parents[2] / "shared"))
UPSTREAMS = Path(os.environ.get("SIAM_UPSTREAMS", "~/.cache/siam-plugins/upstreams")).expanduser()
NARROW = SHARED / "weights/FDSiamfc_15.pth"


def needs(path):
    if not Path(path).exists():
        pytest.skip(f"{path} is absent. SIAM_UPSTREAMS and SIAM_SHARED say where to look.")
    return Path(path)


@dataclass(frozen=True)
class Host:
    adapter: str
    repo: str | None = None
    config: str | None = None
    weights: str | Path | None = None
    frames: int = 8
    factory: str | None = None

    @property
    def root(self):
        return needs(UPSTREAMS / self.repo) if self.repo else None

    @property
    def options(self):
        """Seeded weights find nothing, so they would pay for a search of the whole frame on every frame."""
        return {} if self.weights or self.factory else {"recovery": False}

    @property
    def flags(self):
        tracker = self.factory or self.adapter
        given = {"tracker": tracker, "repo": self.root, "config": self.config, "weights": self.weights}
        return [each for name, value in given.items() if value for each in (f"--{name}", str(value))]


def _pysot(experiment, frames):
    return Host("pysot", "pysot", f"experiments/{experiment}/config.yaml", frames=frames)


def _nanotrack(version):
    files = f"models/config/configv{version}.yaml", f"models/pretrained/nanotrackv{version}.pth"
    return Host("nanotrack", "SiamTrackers/NanoTrack", *files, frames=20)


HOSTS = {
    "toy": Host("siamban", frames=20, factory="toy_host:build"),
    "builtin": Host("builtin", weights=NARROW),
    "siamfc-pytorch": Host("siamfc-pytorch", "siamfc-pytorch", weights=NARROW, frames=12),
    "siamfc-full": Host(
        "siamfc-pytorch", "siamfc-pytorch", weights=SHARED / "weights/siamfc_alexnet.pth", frames=3
    ),
    "nanotrack-v1": _nanotrack(1),
    "nanotrack-v2": _nanotrack(2),
    "nanotrack-v3": _nanotrack(3),
    "pysot-alexnet": _pysot("siamrpn_alex_dwxcorr", 4),
    "pysot-mobilenet": _pysot("siamrpn_mobilev2_l234_dwxcorr", 3),
    "pysot-resnet": _pysot("siamrpn_r50_l234_dwxcorr", 2),
    "pysot-mask": _pysot("siammask_r50_l3", 2),
    "pysot-long-term": _pysot("siamrpn_r50_l234_dwxcorr_lt", 2),
    "siamcar": Host("siamcar", "SiamCAR", "experiments/siamcar_r50/config.yaml", frames=2),
    "siamban": Host("siamban", "siamban", "experiments/siamban_r50_l234/config.yaml", frames=2),
    "fdsiamfc": Host("fdsiamfc", "FDSiamFC", weights="pretrained/FDSiamfc_15.pth"),
    "got10k-siamfc": Host("got10k-siamfc", "siamfc", frames=3),
    "siamrpn-pytorch": Host("siamrpn-pytorch", "siamrpn-pytorch", frames=2),
    "dasiamrpn": Host("dasiamrpn", "DaSiamRPN", frames=3),
    "siammask": Host("siammask", "SiamMask", "experiments/siammask_sharp/config_davis.json", frames=2),
    "siamgat": Host("siamgat", "SiamGAT", "experiments/siamgat_googlenet/config.yaml", frames=2),
    "hift": Host("hift", "HiFT", "experiments/config.yaml", frames=3),
    "lighttrack": Host(
        "lighttrack", "LightTrack", weights=SHARED / "weights/lighttrack_mobile.pth", frames=4
    ),
    "siamfcpp": Host(
        "siamfcpp", "video_analyst", "experiments/siamfcpp/test/vot/siamfcpp_alexnet.yaml", frames=3
    ),
}


def cases(*names):
    """Hosts as pytest parameters. Each stays on one worker, so that it is built and compiled once."""
    return [
        pytest.param(
            name, marks=[pytest.mark.xdist_group(name), *[pytest.mark.upstream] * bool(HOSTS[name].repo)]
        )
        for name in names or HOSTS
    ]


def build(name):
    """A stock tracker with no target. Those of one name share their weights."""
    return stock_copy(built(name))


@functools.cache
def built(name, device="cpu"):
    host = HOSTS[name]
    if host.factory:
        tracker = toy_host.build()
        tracker.model.to(device)
        return tracker
    if host.weights:
        needs(Path(host.root or "", host.weights))
        return load(host.adapter, host.root, host.config, host.weights, device)
    torch.manual_seed(0)
    config = host.config and host.root / host.config
    tracker = adapters()[host.adapter].load(host.root, config, None, torch.device(device))
    settle(tracker)
    return tracker


def footage(name):
    """BGR frames and their first box: the rendered clip for the toy, and real footage for the others."""
    return _rendered() if name == "toy" else _crossing()


@functools.cache
def _rendered():
    frames, truth = zip(*clip.render(), strict=True)
    return list(frames), truth[0].tolist()


@functools.cache
def _crossing():
    folder = needs(SHARED / "data/otb_layout/Crossing")
    return [cv2.imread(str(file)) for file in sorted(folder.glob("img/*.jpg"))], [205, 151, 17, 50]


def settle(tracker):
    """Give seeded weights the statistics of an image, so that responses are neither flat nor huge."""
    adapter = find_adapter(tracker)(tracker)
    if "TRACK.CONFIDENCE_LOW" in adapter.settings():
        # Seeded weights are never confident, and a lost frame's 831 px search takes a quarter of a minute.
        adapter.cfg.TRACK.merge_from_list(["CONFIDENCE_LOW", 0.0, "LOST_INSTANCE_SIZE", 271])

    residual_ends = {
        each for path, each in adapter.network.named_modules() if path.endswith(("bn3", "conv.7"))
    }

    def standardise(layer, inputs, output):
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_mean, layer.running_var = inputs[0].mean((0, 2, 3)), inputs[0].var((0, 2, 3)) + 0.1
            if layer in residual_ends:  # as in trained networks; at 1, fifty layers blow rounding errors up
                layer.weight.data.fill_(0.2)
        elif layer.out_channels <= 20 and output.shape[-1] > 8:
            # An output layer: logits and offsets of a plausible size.
            sides = layer.out_channels == 4  # distances to a box's sides must come out positive
            if layer.bias is not None:
                layer.bias.data.zero_()
            layer.weight.data *= (0.05 if sides else 0.3) / layer.forward(*inputs).std()
            if sides and layer.bias is not None:
                layer.bias.data.fill_(0.3)
        elif 0 < output.std() < 0.05:  # some upstreams start from weights so small that the signal dies
            layer.weight.data /= output.std()
        return layer.forward(*inputs)

    kinds = (torch.nn.BatchNorm2d, torch.nn.Conv2d)
    hooks = [
        each.register_forward_hook(standardise)
        for each in adapter.network.modules()
        if isinstance(each, kinds)
    ]
    frame, box = next(clip.render())
    driver = Driver(stock_copy(tracker))
    driver.init(frame, box)
    driver.update(frame)
    for hook in hooks:
        hook.remove()


def results(tracker, frames, box):
    """What the tracker's own per-frame method returns for each BGR frame after the first."""
    driver = Driver(tracker)
    step = getattr(tracker, driver.adapter.step_method)
    with torch.no_grad():
        tracker.init(driver.in_host_colour(frames[0]), box)
        return [step(driver.in_host_colour(frame), *driver.adapter.step_arguments()) for frame in frames[1:]]


def boxes(tracker, frames, box):
    """0-based boxes for each BGR frame after the first."""
    driver = Driver(tracker)
    driver.init(frames[0], box)
    return np.array([driver.update(frame) for frame in frames[1:]])


def assert_identical(expected, actual):
    """The same values, bit for bit, in the same types."""
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        expected, actual = list(expected.values()), list(actual.values())
    if isinstance(expected, list | tuple):
        for one, other in zip(expected, actual, strict=True):
            assert_identical(one, other)
    else:
        assert np.asarray(actual).dtype == np.asarray(expected).dtype
        np.testing.assert_array_equal(actual, expected)


def rgb(frames):
    return [cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in frames]


@contextmanager
def on_path(root, package):
    """Import a checkout as its users do, and forget it afterwards. Yields `importlib.import_module`."""
    sys.path.insert(0, str(root))
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield lambda name: importlib.import_module(f"{package}.{name}")
    finally:
        sys.path.remove(str(root))
        sys.dont_write_bytecode = writes
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]

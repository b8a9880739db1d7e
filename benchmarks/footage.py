"""The footage and the hosts on which accuracy is measured, and which third of the videos is sealed.

The sealed videos play no part in any choice. `SIAM_SHARED` and `SIAM_UPSTREAMS` say where the files are.
"""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from siam_plugins import load
from siam_plugins.evaluation import read_dataset
from siam_plugins.hosting.registry import adapters

SHARED = Path(os.environ.get("SIAM_SHARED", Path(__file__).parents[2] / "shared"))
UPSTREAMS = Path(os.environ.get("SIAM_UPSTREAMS", "~/.cache/siam-plugins/upstreams")).expanduser()
ANCHORS = 50
GROUPS = ("benchmarks", "DAVIS", "crowds")
# Known failures of release 0.4.0 were studied on these, so they cannot be sealed.
STUDIED = ("otb_Bolt", "otb_Car4", "otb_Sylvester", "uav123_10fps_car16_1", "uav123_10fps_person9")


@dataclass(frozen=True)
class Host:
    """`runs` and `frames` give its sample: so many of a clip's anchors, and at most so many frames from each.

    `open_runs` replaces `runs` on the open part, which is twice as large.
    """

    title: str
    arguments: tuple
    runs: int = 3
    frames: int = 300
    trained_on_dev: bool = False
    open_runs: int | None = None

    @property
    def head(self):
        return adapters()[self.arguments[0]].head

    def build(self):
        return load(*self.arguments)

    def sample(self, clip):
        """The segments on which this host runs: none if it was trained on the clip."""
        if self.trained_on_dev and clip.trains_small_hosts:
            return []
        segments = clip.segments
        runs = self.runs if clip.sealed else self.open_runs or self.runs
        chosen = np.unique(np.linspace(0, len(segments) - 1, runs).round().astype(int))
        return [shortened(segments[index], self.frames) for index in chosen]


def shortened(segment, frames):
    return replace(
        segment, numbers=segment.numbers[:frames], labels=segment.labels[np.arange(len(segment))[:frames]]
    )


def _nanotrack(version):
    files = f"models/config/configv{version}.yaml", f"models/pretrained/nanotrackv{version}.pth"
    return Host(f"NanoTrack v{version}", ("nanotrack", UPSTREAMS / "SiamTrackers/NanoTrack", *files))


def _siamfc(weights):
    return "siamfc-pytorch", UPSTREAMS / "siamfc-pytorch", None, SHARED / "weights" / weights


def _small(adapter, repo, name):
    return adapter, UPSTREAMS / repo, SHARED / f"weights/{name}.yaml", SHARED / f"weights/{name}.pth"


HOSTS = {
    "nanotrack-v1": _nanotrack(1),
    "nanotrack-v2": _nanotrack(2),
    "nanotrack-v3": _nanotrack(3),
    "lighttrack": Host(
        "LightTrack",
        ("lighttrack", UPSTREAMS / "LightTrack", None, SHARED / "weights/lighttrack_mobile.pth"),
        2,
        open_runs=1,
    ),
    "siamrpn": Host(
        "Small SiamRPN", _small("pysot", "pysot", "small_siamrpn"), trained_on_dev=True, open_runs=2
    ),
    "siamcar": Host(
        "Small SiamCAR", _small("siamcar", "SiamCAR", "small_siamcar"), 2, trained_on_dev=True, open_runs=1
    ),
    "siamfc-narrow": Host("Narrow SiamFC", _siamfc("FDSiamfc_15.pth")),
    "siamfc": Host("SiamFC", _siamfc("siamfc_alexnet.pth"), 2, 120, open_runs=1),
}


@dataclass(frozen=True)
class Clip:
    """One target. `source` is the benchmark that it comes from."""

    sequence: object
    group: str
    source: str
    sealed: bool
    trains_small_hosts: bool

    @cached_property
    def segments(self):
        return self.sequence.segments(ANCHORS)


def clips():
    """In name order within each source, every third video is sealed."""
    dev, more, crowds = (read_dataset(SHARED / "data" / name) for name in ("dev", "more", "crowds"))
    trained = sorted(each.name for each in dev)[::2]
    described = [(*_origin(each.name), each) for each in dev + more] + [
        ("crowds", "MOT15", each) for each in crowds
    ]
    described.sort(key=lambda each: (each[1], each[2].name))
    found = []
    for _, members in groupby(described, key=lambda each: each[1]):
        members = list(members)
        videos = list(dict.fromkeys(each.video for *_, each in members if each.name not in STUDIED))
        for group, source, each in members:
            found.append(Clip(each, group, source, each.video in videos[2::3], each.name in trained))
    return found


def _origin(name):
    if name.startswith(("davis", "vottir")):
        return "DAVIS", "DAVIS"
    if name.startswith(("uav", "dtb")):
        return "benchmarks", "drones"
    return "benchmarks", "OTB" if name.startswith("otb") else "VOT, LaSOT and GOT-10k"

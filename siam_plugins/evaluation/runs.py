"""One tracker on one sequence: producing the record of a run, and storing it."""

import json
import time
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from ..boxes import Array
from ..driver import Driver
from ..errors import InputError
from ..files import check_format, write_text
from ..hosting.registry import stock_copy
from ..setups import Setup
from ..video import Video
from .fingerprints import OWN_SOURCE
from .sequences import Segment

FORMAT = 1

# Hosts by fingerprint, so that each process builds and compiles them once.
_built: dict[str, list[Any]] = {}
_KEPT_SETUPS = 4


@dataclass
class Run:
    """Per-frame lists. A stock tracker has no confidence, state or branch, and some have no score."""

    frame_size: list[int] = field(default_factory=list)
    boxes: list[list[float]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    score: list[float | None] = field(default_factory=list)
    confidence: list[float] = field(default_factory=list)
    state: list[str] = field(default_factory=list)
    branch: list[str] = field(default_factory=list)

    def add(self, box: Array, seconds: float, driver: Driver) -> None:
        # Rounded as in result files, so that other tools compute the same scores from those.
        self.boxes.append([round(float(value), 3) for value in box])
        self.seconds.append(round(seconds, 8))
        self.score.append(None if driver.score is None else float(driver.score))
        if driver.wrapped:
            status = driver.tracker.status
            self.confidence.append(round(status.confidence, 5))
            self.state.append(str(status.state))
            self.branch.append(status.branch)

    def save(self, path: Path) -> None:
        write_text(path, json.dumps({"format": FORMAT, **asdict(self)}, separators=(",", ":")))

    @classmethod
    def load(cls, path: Path) -> "Run | None":
        """None if the run has yet to be made, or must be made again."""
        try:
            content = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        check_format(content.pop("format", None), FORMAT, path)
        return cls(**content)


@dataclass(frozen=True)
class Task:
    """Several starts on one segment. They run in step, so that the footage is decoded once."""

    name: str
    segment: Segment
    anchor: int
    variant: str
    setup: Setup
    fingerprint: str
    starts: tuple[int, ...]
    seed: int
    threads: int
    source: str = OWN_SOURCE

    @property
    def may_use_gpu(self) -> bool:
        return any(str(host.device or "cuda").startswith("cuda") for host in self.setup.hosts)


def first_box(label: Array, name: str, start: int, seed: int) -> Array:
    """Start 0 is the label. Others move each of its numbers by up to half a pixel."""
    if start == 0:
        return label
    box = label + np.random.default_rng([seed, start, zlib.crc32(name.encode())]).uniform(-0.5, 0.5, 4)
    return np.concatenate([box[:2], np.maximum(box[2:], 1)])


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def perform(task: Task) -> dict[int, Run]:
    if task.source != OWN_SOURCE:
        raise InputError("A worker has other source code of siam-plugins than the process that started it.")
    segment, label = task.segment, task.segment.boxes[0]
    if isinstance(segment.footage, Video):
        segment = replace(segment, footage=replace(segment.footage, threads=task.threads))
    use_threads(task.threads)
    drivers = {start: Driver(_tracker(task)) for start in task.starts}
    runs = {start: Run() for start in task.starts}
    lead = drivers[task.starts[0]]
    # Benchmarks' toolkits hand labels to a tracker as they are, whichever pixel it counts from.
    shift = lead.adapter.host_box(np.zeros(4))
    for index, frame in enumerate(segment.frames()):
        own_frame = lead.in_host_colour(frame)
        for start, driver in drivers.items():
            began = time.perf_counter()
            if index == 0:
                driver.init(frame, first_box(label, task.name, start, task.seed) - shift)
                runs[start].frame_size = list(frame.shape[1::-1])
            box = driver.step(own_frame) + shift if index else label
            runs[start].add(box, time.perf_counter() - began, driver)
    return runs


def _tracker(task: Task) -> Any:
    if task.fingerprint not in _built:
        if len(_built) >= _KEPT_SETUPS:
            del _built[next(iter(_built))]
        _built[task.fingerprint] = task.setup.build_hosts()
    hosts = _built[task.fingerprint]
    tracker = task.setup.wrap(hosts)
    return stock_copy(tracker) if tracker is hosts[0] else tracker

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
from ..files import check_format, write_text
from ..hosting.private import copied
from ..setups import Setup
from ..video import Video
from .datasets import Sequence

FORMAT = 1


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
    """Several starts on one sequence. They run in step, so that the footage is decoded once."""

    sequence: Sequence
    variant: str
    setup: Setup
    fingerprint: str
    starts: tuple[int, ...]
    seed: int
    threads: int


def first_box(label: Array, name: str, start: int, seed: int) -> Array:
    """Start 0 is the label. Others move each of its numbers by up to half a pixel."""
    if start == 0:
        return label
    box = label + np.random.default_rng([seed, start, zlib.crc32(name.encode())]).uniform(-0.5, 0.5, 4)
    return np.concatenate([box[:2], np.maximum(box[2:], 1)])


def perform(task: Task) -> dict[int, Run]:
    footage, labels = task.sequence.read()
    if isinstance(footage, Video):
        footage = replace(footage, threads=task.threads)
    torch.set_num_threads(task.threads)
    cv2.setNumThreads(task.threads)
    drivers = {start: Driver(_tracker(task, slot)) for slot, start in enumerate(task.starts)}
    runs = {start: Run() for start in task.starts}
    lead = drivers[task.starts[0]]
    # Benchmarks' toolkits hand labels to a tracker as they are, whichever pixel it counts from.
    shift = np.array((1, 1, 0, 0)) * lead.adapter.origin
    for index, frame in enumerate(footage.frames()):
        own_frame = lead.in_host_colour(frame)
        for start, driver in drivers.items():
            began = time.perf_counter()
            if index == 0:
                driver.init(frame, first_box(labels[0], task.sequence.name, start, task.seed) - shift)
                runs[start].frame_size = list(frame.shape[1::-1])
            box = driver.step(own_frame) + shift if index else labels[0]
            runs[start].add(box, time.perf_counter() - began, driver)
    task.sequence.check_length(labels, len(runs[task.starts[0]].boxes))
    return runs


def _tracker(task: Task, slot: int) -> Any:
    setup = task.setup
    if setup.triplet is not None or len(setup.hosts) > 1:
        return setup.wrap(_built(task.fingerprint, 0, setup))
    # A stock host keeps its template on its network, so each start needs its own. The copy forgets the
    # last sequence.
    host = _built(task.fingerprint, slot, setup)[0]
    fresh = object.__new__(type(host))
    vars(fresh).update(copied(vars(host)))
    return fresh


_hosts: dict[str, dict[int, list[Any]]] = {}
_KEPT_SETUPS = 16


def _built(fingerprint: str, slot: int, setup: Setup) -> list[Any]:
    """Hosts are built, and so compiled, once in each process."""
    if fingerprint not in _hosts and len(_hosts) >= _KEPT_SETUPS:
        del _hosts[next(iter(_hosts))]
    slots = _hosts.setdefault(fingerprint, {})
    if slot not in slots:
        slots[slot] = setup.build_hosts()
    return slots[slot]

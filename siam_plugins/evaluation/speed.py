"""Timing variants of a tracker side by side."""

import multiprocessing
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..boxes import Array
from ..driver import Driver
from ..engines import Runner
from ..errors import EngineError
from ..hosting.registry import stock_copy
from ..setups import Setup
from ..wrappers import Wrapper
from .runs import use_threads

_WARM_UP = 2
TURN = 5


@dataclass
class Timing:
    """Seconds for each frame, the part of their sum that each stage took, and the engine that ran."""

    frames: list[float] = field(default_factory=list)
    stages: "Counter[str]" = field(default_factory=Counter)
    engine: str = ""

    @property
    def mean(self) -> float:
        return float(np.mean(self.frames))


class _TimedRunner:
    def __init__(self, runner: Runner, stage: str, timing: Timing) -> None:
        self._runner, self._stage, self._timing = runner, stage, timing

    def __call__(self, *inputs: Any) -> Any:
        began = time.perf_counter()
        outputs = self._runner(*inputs)
        self._timing.stages[self._stage] += time.perf_counter() - began  # type: ignore[assignment]
        return outputs


def time_trackers(
    trackers: Mapping[str, Any], frames: Sequence[Array], box: Array, count: int
) -> dict[str, Timing | str]:
    """Track `count` frames, looping over `frames`. A tracker that cannot run here gets the reason.

    Trackers take turns every few frames, so that a busy machine slows all of them alike.
    """
    outcomes: dict[str, Timing | str] = {}
    running = []
    for name, tracker in trackers.items():
        try:
            driver = _started(tracker if isinstance(tracker, Wrapper) else stock_copy(tracker), frames, box)
        except EngineError as error:
            outcomes[name] = str(error)
            continue
        outcomes[name] = timing = Timing()
        if driver.wrapped:
            timing.engine = tracker.engine
            for branch in tracker._session.locators:
                stages = {
                    key: "template" if key == "template" else "network" for key in branch.network.runners
                }
                branch.network.runners = {
                    key: _TimedRunner(branch.network.runners[key], stages[key], timing) for key in stages
                }
        running.append((driver, timing))
    own_frames = [running[0][0].in_host_colour(frame) for frame in frames] if running else []
    for turn in range(0, count, TURN):
        for driver, timing in running:
            for index in range(turn, min(turn + TURN, count)):
                frame = own_frames[(index + 1 + _WARM_UP) % len(frames)]
                began = time.perf_counter()
                driver.step(frame)
                timing.frames.append(time.perf_counter() - began)
    return outcomes


def start_up(setup: Setup, frames: Sequence[Array], box: Array) -> tuple[float, float | None]:
    """In a fresh process: seconds from wrapping to the first box, and peak memory in bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_start_up, setup, frames[:2], box, torch.get_num_threads()).result()


def _start_up(setup: Setup, frames: Sequence[Array], box: Array, threads: int) -> tuple[float, float | None]:
    use_threads(threads)
    hosts = setup.build_hosts()
    began = time.perf_counter()
    _started(setup.wrap(hosts), frames, box, 1)
    seconds = time.perf_counter() - began
    # The kernel's own peak for this process. `ru_maxrss` would include the parent's from before the exec.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return seconds, 1024 * float(peak[1]) if peak else None


def _started(tracker: Any, frames: Sequence[Array], box: Array, steps: int = _WARM_UP) -> Driver:
    driver = Driver(tracker)
    driver.init(frames[0], box)
    for index in range(1, steps + 1):
        driver.update(frames[index % len(frames)])
    return driver

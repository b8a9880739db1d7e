"""Running tasks here, on local processes or on a Ray cluster. Results arrive as they finish."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from typing import Any, TypeAlias

import cv2
import torch

from ..errors import SiamError, require
from .runs import Run, Task, perform

Outcome: TypeAlias = dict[int, Run] | str


def outcomes(tasks: Sequence[Task], jobs: int, ray_address: str | None) -> Iterator[tuple[Task, Outcome]]:
    """Each task with its runs, or with the reason that it failed."""
    if ray_address and tasks:
        return _on_ray(tasks, ray_address)
    return _on_processes(tasks, jobs) if min(jobs, len(tasks)) > 1 else _here(tasks)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SiamError) else f"{type(error).__name__}: {error}"


def _attempt(task: Task) -> Outcome:
    try:
        return perform(task)
    except Exception as error:  # a host can raise anything, and the other sequences must still run
        return describe(error)


def _here(tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
    threads = torch.get_num_threads(), cv2.getNumThreads()
    try:
        yield from ((task, _attempt(task)) for task in tasks)
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])


def _on_processes(tasks: Sequence[Task], jobs: int) -> Iterator[tuple[Task, Outcome]]:
    context = multiprocessing.get_context("spawn")
    numbers, stop = context.Value("i", 0), context.Event()
    gpus = any(task.may_use_gpu for task in tasks)
    with ProcessPoolExecutor(min(jobs, len(tasks)), context, _start_worker, (numbers, stop, gpus)) as pool:
        try:
            yield from _collected({pool.submit(_attempt, task): task for task in tasks})
        except BaseException:
            stop.set()
            raise


def _start_worker(numbers: Any, stop: Any, gpus: bool) -> None:
    with numbers.get_lock():
        number, numbers.value = numbers.value, numbers.value + 1
    if gpus and torch.cuda.is_available():
        torch.cuda.set_device(number % torch.cuda.device_count())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent: Any = multiprocessing.parent_process()

    def leave_with_parent() -> None:
        while parent.is_alive() and not stop.is_set():
            parent.join(0.2)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _on_ray(tasks: Sequence[Task], address: str) -> Iterator[tuple[Task, Outcome]]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = require("ray", "ray")
    with nullcontext() if ray.is_initialized() else ray.init(address=address, log_to_driver=False):
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        remote = ray.remote(num_cpus=tasks[0].threads, max_calls=0)(_attempt)
        started = (remote.options(num_gpus=int(has_gpus and task.may_use_gpu)).remote(task) for task in tasks)
        yield from _collected({each.future(): task for each, task in zip(started, tasks, strict=True)})


def _collected(futures: dict["Future[Outcome]", Task]) -> Iterator[tuple[Task, Outcome]]:
    for future in as_completed(futures):
        crash = future.exception()
        yield futures[future], describe(crash) if crash else future.result()

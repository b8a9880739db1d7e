"""What a wrapper does on the rendered scenes, and whether two such records differ by more than rounding.

Tracking feeds on its own results, so a difference in the last bit can make two runs part for good. A fixed
allowance would be either flaky or blind. So a scene that differs is run again with noise of the size of
rounding, and it counts only if the baseline lies well outside all of those runs.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ... import clip
from ...boxes import Array
from ...driver import Driver
from ...status import State
from .baseline import Record

_STATES = [str(state) for state in State]
# The difference that never counts, in each column: a box's four numbers, the log-odds, and the state.
_FLOOR = np.array([0.05, 0.05, 0.05, 0.05, 0.03, 0.5])
_RERUNS, _SPREADS = 6, 2
_FEWEST_FRAMES, _FEWEST_SCENES = 3, 2
# Noise changes one value in so many, by so many grey levels at most.
Noise: TypeAlias = tuple[int, int]
_FAINT_NOISE, _STRONG_NOISE = (9973, 1), (1, 3)


def record(wrapper: Any) -> list[Record]:
    return [_run(wrapper, clip.scene(number)) for number in range(clip.SCENES)]


def arithmetic(wrapper: Any) -> dict[str, str]:
    """What makes results differ by more than the last bit of a float. Call it after `wrapper` has run."""
    image = np.random.RandomState(0).randint(0, 256, (64, 64, 3), np.uint8)
    results = [
        cv2.resize(image, (side, side), interpolation=way)
        for side in (23, 101)
        for way in (cv2.INTER_LINEAR, cv2.INTER_AREA)
    ]
    results.append(cv2.warpAffine(image, np.array([(1.37, 0, 0.21), (0, 0.83, 0.47)]), (50, 50)))
    return {
        "device": Driver(wrapper).adapter.device.type,
        "precision in use": wrapper.engine.split()[1],
        "OpenCV's rounding": f"{zlib.crc32(b''.join(each.tobytes() for each in results)):08x}",
    }


def noise_between(old: dict[str, str], new: dict[str, str]) -> Noise:
    """Noise that moves results more than a change from one `arithmetic` to the other does."""
    alike = old == new and (new["device"], new["precision in use"]) == ("cpu", "fp32")
    return _FAINT_NOISE if alike else _STRONG_NOISE


def first_difference(old: list[Record], new: list[Record], wrapper: Any, noise: Noise | None) -> str | None:
    """Where `new`, which `wrapper` gave, first leaves `old`. None if rounding explains the differences.

    Args:
        noise: what stands in for rounding, or None to take every difference as real.
    """
    found = []
    for number, (before, after) in enumerate(zip(old, new, strict=True)):
        expected, runs = _table(before), [_table(after)]
        while (outside := _outside(expected, runs)).any() and noise and len(runs) <= _RERUNS:
            footage = _noisy(clip.scene(number), len(runs), *noise)
            runs.append(_table(_run(wrapper, footage)))
        if outside.any():
            frame = int(outside.any(axis=1).argmax())
            name = (*["box"] * 4, "confidence", "state")[outside[frame].argmax()]
            was, now = before[name][frame], after[name][frame]
            found.append(f"Scene {number}, frame {frame + 1}: the {name} {was} became {now}.")
        # Every scene exercises every part, so a real change shows in several. Chance rarely does.
        if len(found) == _FEWEST_SCENES:
            return " ".join(found)
    return None


def _run(wrapper: Any, footage: Iterator[tuple[Array, Array]]) -> Record:
    driver = Driver(wrapper)
    driver.init(*next(footage))
    scene: Record = {"box": [], "confidence": [], "state": []}
    for frame, _ in footage:
        scene["box"].append(driver.update(frame).round(3).tolist())
        scene["confidence"].append(round(wrapper.status.confidence, 6))
        scene["state"].append(str(wrapper.status.state))
    return scene


def _noisy(
    footage: Iterable[tuple[Array, Array]], seed: int, every: int, levels: int
) -> Iterator[tuple[Array, Array]]:
    random = np.random.default_rng(seed)
    for frame, box in footage:
        values = frame.reshape(-1)[random.integers(every) :: every]
        values[:] = (values + random.integers(-levels, levels + 1, len(values), np.int16)).clip(0, 255)
        yield frame, box


def _table(scene: Record) -> Array:
    """(frames, 6). Confidence becomes log-odds, because a change near 0 or 1 hardly shows otherwise."""
    confidence = np.clip(scene["confidence"], 1e-3, 1 - 1e-3)
    states = [_STATES.index(state) for state in scene["state"]]
    return np.column_stack([scene["box"], np.log(confidence / (1 - confidence)), states])


def _outside(expected: Array, runs: list[Array]) -> Array:
    """(frames, 6): where `expected` is further from every run than they are from each other nearby."""
    spread = sliding_window_view(np.pad(np.ptp(runs, axis=0), ((2, 2), (0, 0))), 5, axis=0).max(axis=2)
    spread[:, :4] = spread[:, :4].max(axis=1, keepdims=True)
    outside = ~(np.abs(np.array(runs) - expected).min(axis=0) <= _FLOOR + _SPREADS * spread)
    return outside & (outside.any(axis=1).sum() >= _FEWEST_FRAMES)

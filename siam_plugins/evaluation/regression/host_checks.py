"""Checks of one stock tracker and its adapter, on the rendered clip."""

from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_flatten

from ... import clip
from ...boxes import Array, iou
from ...driver import Driver
from ...engines.runner import tensors_in
from ...hosting.fingerprint import weights_hash
from ...hosting.registry import find_adapter, stock_copy
from ...locators.recording import Recorder
from ...wrappers import TripletWrapper
from ..workers import describe
from . import probes
from .baseline import Record
from .outcomes import Skipped, expect

_FRAMES = 12
_SCORE_TOLERANCE = 0.05


@cache
def short_clip() -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """A few frames from the start of the rendered clip, and their boxes."""
    frames, truth = zip(*islice(clip.render(), 0, 2 * _FRAMES, 2), strict=True)
    return frames, truth


def track(tracker: Any) -> Array:
    driver, (frames, truth) = Driver(tracker), short_clip()
    driver.init(frames[0].copy(), truth[0])
    return np.array([driver.update(frame.copy()) for frame in frames[1:]])


def mean_iou(tracker: Any) -> float:
    return round(float(iou(track(tracker), short_clip()[1][1:]).mean()), 3)


def expect_same(first: Array, second: Array) -> None:
    for index, (one, other) in enumerate(zip(first, second, strict=True), start=1):
        expect(np.array_equal(one, other), f"Frame {index}: {one.tolist()} against {other.tolist()}.")


def expect_kept(old: Record, name: str, score: float) -> None:
    before = old["scores"][name]
    # Below 0.5 the tracker has left the target, and where it goes from there is chance.
    kept = before <= 0.5 or score >= before - _SCORE_TOLERANCE
    expect(kept, f"The {name} on the clip fell from {before:.2f} to {score:.2f}.")


class HostChecks:
    def __init__(self, tracker: Any) -> None:
        self.tracker = tracker
        self._before = self._state()

    def adapter_fits(self) -> str:
        frames, truth = short_clip()
        branch = Recorder(self.tracker, {"preset": "off"})
        branch.start(frames[0], truth[0])
        adapter, own = branch.adapter, tensors_in(branch.seen.get("crop"))
        expect(own and adapter.initialised, "The host's init did not pass through the adapter's seam.")
        pose = adapter.get_pose() + np.array((3, 2, 4, 1))
        adapter.set_pose(pose)
        expect(
            np.allclose(adapter.get_pose(), pose, atol=1e-3), "get_pose does not return what set_pose set."
        )
        box = branch.advance(frames[1])
        expect("response" in branch.seen, "The host's per-frame method did not pass through the seam.")
        again = adapter.read_result(adapter.make_result(box, 0.5, frames[1]))[0]
        expect(np.allclose(again, box, atol=1e-3), "read_result does not undo make_result.")
        return adapter.name + (
            "" if branch.crops_like_host else ", but only the host's init can crop its templates"
        )

    def off_equals_stock(self) -> None:
        off = track(TripletWrapper(self.tracker, preset="off", engine="eager"))
        try:
            stock = track(stock_copy(self.tracker))
        except Exception as error:  # several upstreams no longer run without our repairs
            raise Skipped(f"The stock tracker itself cannot run here ({describe(error)}).") from error
        expect_same(stock, off)

    def host_unchanged(self) -> None:
        after = self._state()
        changed = [name for name in self._before | after if self._before.get(name) != after.get(name)]
        expect(not changed, f"Wrapping and tracking changed the host's {', '.join(changed)}.")

    def matches_baseline(self, old: Record) -> None:
        difference = probes.first_difference(old, self.record)
        expect(not difference, str(difference))
        expect_kept(old, "stock mean IoU", self.record["scores"]["stock mean IoU"])

    @cached_property
    def record(self) -> Record:
        stock = mean_iou(TripletWrapper(self.tracker, preset="off", engine="eager"))
        return probes.record(self.tracker, {"stock mean IoU": stock})

    def _state(self) -> dict[str, Any]:
        adapter = find_adapter(self.tracker)(self.tracker)
        public = {f"network.{name}": value for name, value in vars(adapter.network).items() if name[0] != "_"}
        public.pop("network.training")  # wrapping is allowed to put the network in eval mode
        state = {
            name: [_comparable(leaf) for leaf in tree_flatten(value)[0]]
            for name, value in (vars(self.tracker) | public).items()
        }
        return state | {"weights": weights_hash(self.tracker), "settings": adapter.settings()}


def _comparable(value: Any) -> Any:
    value = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value
    return value.tobytes() if isinstance(value, np.ndarray) else id(value)

"""The named regression checks. They need no dataset: everything runs on the rendered clip."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np
import torch
from torch.utils._pytree import tree_flatten

from .. import clip
from ..boxes import Array, iou
from ..driver import Driver
from ..engines.runner import disagreement, tensors_in, tolerance
from ..errors import InputError
from ..files import Kind, PathLike, check_output, opens_with, write_text
from ..hosting.registry import find_adapter, stock_copy
from ..setups import weights_hash
from ..tracking.recording import RecordingBranch
from ..wrappers import TripletWrapper, Wrapper
from . import baseline
from .workers import describe

_FRAMES = 12
JUNIT = Kind("JUnit report", (".xml",), opens_with('<testsuites><testsuite [^>]*name="siam-plugins"'))


@dataclass(frozen=True)
class Outcome:
    """`result` is "passed", "failed" or "skipped"."""

    name: str
    result: str
    detail: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.result.upper():8}{self.name}" + (f": {self.detail}" if self.detail else "")


class _Failed(Exception):
    pass


class _Skipped(Exception):
    pass


def _expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise _Failed(otherwise)


class _Checks:
    """Each check raises, or returns a note."""

    def __init__(self, tracker: Any, options: Mapping[str, Any]) -> None:
        self.tracker, self.options = tracker, dict(options)
        self.frames, self.truth = zip(*islice(clip.render(), 0, 2 * _FRAMES, 2), strict=True)
        self._before = self._state()

    def adapter_fits(self) -> str:
        branch = RecordingBranch(self.tracker, {"preset": "off"})
        branch.start(self.frames[0], self.truth[0])
        adapter, own = branch.adapter, tensors_in(branch.seen.get("crop"))
        _expect(own and adapter.initialised, "The host's init did not pass through the adapter's seam.")
        pose = adapter.get_pose() + np.array((3, 2, 4, 1))
        adapter.set_pose(pose)
        _expect(
            np.allclose(adapter.get_pose(), pose, atol=1e-3), "get_pose does not return what set_pose set."
        )
        box = branch.advance(self.frames[1])
        _expect("response" in branch.seen, "The host's per-frame method did not pass through the seam.")
        again = adapter.read_result(adapter.make_result(box, 0.5, self.frames[1]))[0]
        _expect(np.allclose(again, box, atol=1e-3), "read_result does not undo make_result.")
        return adapter.name + (
            "" if branch.crops_like_host else ", but only the host's init can crop its templates"
        )

    def off_equals_stock(self) -> None:
        off = self._track(TripletWrapper(self.tracker, preset="off", engine="eager"))
        try:
            stock = self._track(stock_copy(self.tracker))
        except Exception as error:  # several upstreams no longer run without our repairs
            raise _Skipped(f"The stock tracker itself cannot run here ({describe(error)}).") from error
        self._expect_same(stock, off)

    def engine_agrees_with_eager(self) -> str:
        compiled, eager = (
            TripletWrapper(self.tracker, self.options | engine)._session.branches[0]
            for engine in ({}, {"engine": "eager", "precision": "fp32"})
        )
        worst = 0.0
        for frame, box in list(zip(self.frames, self.truth, strict=True))[::4]:
            outputs = [_outputs(branch, self.frames[0], frame, box) for branch in (eager, compiled)]
            worst = max(worst, disagreement(*outputs))
        runner = compiled.main_runner
        if runner.engine == "eager":
            raise _Skipped(f"Nothing was compiled: {runner.reason or 'the eager engine was asked for'}.")
        # Twice the allowance of one step, because the template's rounding adds to the search's.
        _expect(
            worst <= 2 * tolerance(runner.engine, runner.precision), f"The outputs differ by {worst:.2%}."
        )
        return f"{runner.engine} {runner.precision}, within {worst:.0e}"

    def runs_repeat(self) -> None:
        wrapper = TripletWrapper(self.tracker, self.options)
        self._track(wrapper)
        self._expect_same(self._wrapped, self._track(wrapper))

    def host_unchanged(self) -> None:
        after = self._state()
        changed = [name for name in self._before | after if self._before.get(name) != after.get(name)]
        _expect(not changed, f"Wrapping and tracking changed the host's {', '.join(changed)}.")

    def matches(self, recorded: dict[str, Any]) -> None:
        difference = baseline.first_difference(recorded, self.record)
        _expect(not difference, str(difference))

    @cached_property
    def record(self) -> dict[str, Any]:
        runs = {
            "stock": self._track(TripletWrapper(self.tracker, preset="off", engine="eager")),
            "wrapped": self._wrapped,
        }
        scores = {
            f"{name} mean IoU": round(float(iou(boxes, self.truth[1:]).mean()), 3)
            for name, boxes in runs.items()
        }
        return baseline.record(self.tracker, scores)

    @cached_property
    def _wrapped(self) -> Array:
        return self._track(TripletWrapper(self.tracker, self.options))

    def _track(self, tracker: Any) -> Array:
        driver = Driver(tracker)
        driver.init(self.frames[0], self.truth[0])
        return np.array([driver.update(frame) for frame in self.frames[1:]])

    def _expect_same(self, first: Array, second: Array) -> None:
        for index, (one, other) in enumerate(zip(first, second, strict=True), start=1):
            _expect(np.array_equal(one, other), f"Frame {index}: {one.tolist()} against {other.tolist()}.")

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


def _outputs(branch: Any, first: Array, frame: Array, box: Array) -> list[torch.Tensor]:
    """The network's outputs for one frame, searched from the true box."""
    seen: list[torch.Tensor] = []

    def respond(search: Any, template: Any) -> Any:
        outputs = branch.search(search, [template] * (1 + branch.options.uses_recent_template))
        seen.extend(tensor.clone() for tensor in tensors_in(outputs))
        return outputs["maps"]

    with torch.no_grad(), branch.adapter.repairs():
        branch.init(first, box, None)
        branch.step(frame, None, respond)
    return seen


def run_checks(
    *trackers: Any, against: PathLike | None = None, record: PathLike | None = None, **options: Any
) -> list[Outcome]:
    """Check stock trackers. `options` are those of `TripletWrapper`.

    Args:
        against: a baseline to compare with.
        record: where to store a new baseline, which happens only if nothing failed.
    """
    check_output(record, baseline.KIND)
    trackers = tuple(
        host
        for each in trackers
        for host in (each._session.recipe.hosts if isinstance(each, Wrapper) else [each])
    )
    recorded = baseline.read_baseline(against) if against else []
    if against and len(recorded) != len(trackers):
        raise InputError(f"{against} records {len(recorded)} trackers, but {len(trackers)} were given.")
    outcomes, suites = [], [_Checks(tracker, options) for tracker in trackers]
    for index, suite in enumerate(suites):
        checks = [
            suite.adapter_fits,
            suite.off_equals_stock,
            suite.engine_agrees_with_eager,
            suite.runs_repeat,
            suite.host_unchanged,
        ]
        named: dict[str, Callable[[], str | None]] = {
            check.__name__.replace("_", " "): check for check in checks
        }
        if against:
            named["matches baseline"] = partial(suite.matches, recorded[index])
        prefix = f"branch {index}: " if len(suites) > 1 else ""
        outcomes += [_run(prefix + name, check) for name, check in named.items()]
    if record and not failed(outcomes):
        baseline.write_baseline(record, [suite.record for suite in suites])
    return outcomes


def assert_checks_pass(*trackers: Any, **arguments: Any) -> None:
    """`run_checks` as one call for a test: it raises AssertionError with each failure."""
    if failures := failed(run_checks(*trackers, **arguments)):
        raise AssertionError("\n".join(map(str, failures)))


def failed(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.result == "failed"]


def write_junit(path: PathLike, outcomes: list[Outcome]) -> None:
    counts = {
        "tests": len(outcomes),
        "failures": len(failed(outcomes)),
        "skipped": sum(each.result == "skipped" for each in outcomes),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", {name: str(count) for name, count in counts.items()}, name="siam-plugins"
    )
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="siam-plugins", name=outcome.name, time=f"{outcome.seconds:.2f}"
        )
        if outcome.result != "passed":
            ElementTree.SubElement(
                case, "failure" if outcome.result == "failed" else "skipped", message=outcome.detail
            )
    write_text(path, ElementTree.tostring(root, encoding="unicode"))


def _run(name: str, check: Callable[[], str | None]) -> Outcome:
    began = time.perf_counter()
    try:
        result, detail = "passed", check() or ""
    except (_Failed, _Skipped) as error:
        result, detail = "failed" if isinstance(error, _Failed) else "skipped", str(error)
    except Exception as error:  # a tracker that now crashes has regressed
        result, detail = "failed", describe(error)
    return Outcome(name, result, detail, time.perf_counter() - began)

"""Follows one target with one branch. A frame is `look`, then `settle`; selection happens in between."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..boxes import Array, as_tuple, to_box
from ..inputs import MAX_BOX_IN_FRAMES
from ..status import State, Status
from .branch import Branch, Call
from .confidence import Confidence, Verdict, probability
from .drift import DriftWatch
from .observer import Observer, Peers
from .recovery import Recovery
from .sighting import Sighting
from .size import SizeKeeper, SizeReporter

_VELOCITY_RATE = 0.4
_APPEARANCE_EVERY = 5
_HOLD_SIZE_BELOW = {"linear": 0.2, "logit": 0.43}  # of the usual peak
_FITTING_LOOKS = 3


class Follower:
    def __init__(self, branch: Branch) -> None:
        self.branch = branch

    def start(self, frame: Array | None) -> None:
        """The host has just been initialised on `frame`, or was before it was wrapped."""
        options, pose = self.branch.options, self.branch.adapter.get_pose()
        self._observer, self._confidence = Observer(self.branch, frame), Confidence(self.branch.adapter.head)
        self._recovery = Recovery(pose, self.branch.adapter.head) if options.recovery else None
        self._drift, self._first_size = DriftWatch(), pose[2:]
        self._size: SizeKeeper | None = None
        self._previous, self._velocity = pose, np.zeros(2)
        self._frames = self._template_frame = self._appearance_frame = 0
        self._reporter = None
        # The first frame is the only one whose box is known, so it is worth more passes of the network.
        if options.steady_size and self.branch.adapter.head == "logit":
            fitted = pose if frame is None else self.rehearse(frame, _FITTING_LOOKS).pose
            self._reporter = SizeReporter(pose[2:], fitted[2:])
        if frame is not None and options.preset == "default":
            sighting = self.rehearse(frame)
            sighting.pose = pose
            self._measure(frame, sighting)
            if self._recovery:
                self._recovery.survey(frame, sighting, self._observer, partial(self._try, frame, None))

    def rehearse(self, frame: Array, looks: int = 1) -> Sighting:
        """The last of some looks at one frame, which leave the host where it was."""
        with self.branch.trial():
            for _ in range(looks):
                sighting = self._observer.look(frame, None)
                if not _plausible(sighting, max(frame.shape)):
                    break
        return sighting

    def step(self, frame: Array, call: Call | None) -> Any:
        return self.settle(frame, self.look(frame, call))

    def look(self, frame: Array, call: Call | None, peers: Peers = (), recover: bool = True) -> Sighting:
        adapter, options = self.branch.adapter, self.branch.options
        self._frames += 1
        self._previous = previous = adapter.get_pose()
        if options.momentum and self._confidence.state is not State.LOST:
            adapter.set_pose(previous + np.concatenate([options.momentum * self._velocity, (0, 0)]))
        try:
            sighting = self._look_from(previous, frame, call, peers)
        except Exception:
            adapter.set_pose(previous)
            raise
        if self._recovery and recover and sighting.response and not adapter.searching:
            evidence = self._confidence.smoothed(sighting.verdict.evidence)
            if found := self._recovery.step(
                frame, sighting, evidence, self._observer, partial(self._try, frame, call)
            ):
                sighting, self._previous, self._velocity = found, found.pose, np.zeros(2)
                self._confidence.restart()
        sighting.confidence = probability(self._confidence.smoothed(sighting.verdict.evidence))
        return sighting

    def settle(self, frame: Array, sighting: Sighting) -> Any:
        """Accept `sighting`, learn from it if it deserves that, and return it as the host would."""
        adapter, options, pose = self.branch.adapter, self.branch.options, sighting.pose
        if sighting.moved or not np.array_equal(pose, adapter.get_pose()):
            adapter.set_pose(pose)
        self._velocity = self._velocity + _VELOCITY_RATE * (pose[:2] - self._previous[:2] - self._velocity)
        self._confidence.update(sighting.verdict, sighting.cues)
        state = State.LOST if adapter.searching else self._confidence.state
        on_probation = self._recovery is not None and self._recovery.on_probation
        trusted = (
            state is not State.LOST
            and (sighting.verdict.unbroken or state is State.TRACKING)
            and not on_probation
        )
        if trusted and self._frames - self._appearance_frame >= _APPEARANCE_EVERY:
            self._observer.learn_appearance(sighting)
            self._appearance_frame = self._frames
        due = self._frames - self._template_frame >= options.refresh
        if due and (trusted or not options.gated) and not adapter.searching:
            self._observer.learn_template(frame)
            self._template_frame = self._frames

        if self._reporter:
            size = self._reporter.reported(self._previous[2:], pose[2:], self._frames)
            sighting.move(np.concatenate([pose[:2], size]))
        if adapter.searching:
            sighting.confidence = min(sighting.confidence, probability(-2))
        confidence = sighting.confidence
        reported = State.LOST if adapter.searching else self._confidence.reported
        if (colours := sighting.cues.get("first colours")) is not None:
            evidence, reported = self._drift.revised(self._confidence.evidence or 0.0, reported, colours)
            confidence = probability(evidence)
        self.status = Status(as_tuple(sighting.box), confidence, reported, self.branch.name)
        return (
            adapter.make_result(sighting.box, confidence, frame, sighting.result)
            if sighting.moved
            else sighting.result
        )

    def join(self, leader: "Follower") -> None:
        """Take up the box of the branch that has been running."""
        pose = leader.branch.adapter.get_pose()
        if not np.array_equal(pose, self.branch.adapter.get_pose()):
            self.branch.adapter.set_pose(pose)
        self._velocity, self._frames = leader._velocity, leader._frames
        self._confidence.evidence = leader._confidence.evidence

    def prepare(self, frame: Array, leader: "Follower") -> None:
        """On the frame before this idle branch runs: the paper's recent template is that frame's."""
        options = self.branch.options
        if options.uses_recent_template and not options.gated and not leader.branch.adapter.searching:
            self.join(leader)
            self._observer.learn_template(frame)

    def _try(self, frame: Array, call: Call | None, pose: Array) -> Sighting:
        with self.branch.trial():
            self.branch.adapter.set_pose(pose)
            return self._look_from(pose, frame, call, ())

    def _look_from(self, previous: Array, frame: Array, call: Call | None, peers: Peers) -> Sighting:
        """One look from the host's pose, corrected and measured. `previous` is the last frame's pose."""
        adapter, options = self.branch.adapter, self.branch.options
        rounding = adapter.crop_rounding() if options.momentum else 0
        sighting = self._observer.look(frame, call, peers)
        limits = np.array(frame.shape[1::-1], dtype=float)
        blind = sighting.response is not None and sighting.response.flat and options.preset != "off"
        if blind or not _plausible(sighting, limits.max()):
            sighting.pose, sighting.box, sighting.moved = previous, to_box(previous), True
            return sighting
        if options.momentum or options.recovery:
            sighting.move(np.concatenate([(sighting.pose[:2] + rounding).clip(0, limits), sighting.pose[2:]]))
        self._measure(frame, sighting)
        if options.steady_size and self._size:
            weak = sighting.verdict.peak < _HOLD_SIZE_BELOW[adapter.head]
            size = self._size.corrected(previous[2:], sighting.pose[2:], sighting.spill, sighting.stretch)
            held = weak or self._confidence.state is State.LOST
            sighting.move(
                np.concatenate([sighting.pose[:2], previous[2:] if held else np.minimum(size, limits)])
            )
        return sighting

    def _measure(self, frame: Array, sighting: Sighting) -> None:
        self._observer.measure(frame, sighting)
        if not sighting.cues:  # the host did not look, so nothing has changed
            sighting.verdict = Verdict(evidence := self._confidence.evidence or 0.0, evidence, 1.0)
            return
        sighting.verdict = self._confidence.weigh(sighting.cues)
        if self._size is None:
            self._size = SizeKeeper(self._first_size, sighting.spill, sighting.stretch)


def _plausible(sighting: Sighting, frame_side: float) -> bool:
    """False for what no host means: NaN, no size, or a box that has run away from the frame."""
    numbers = [*sighting.pose.tolist(), *sighting.box.tolist()]
    in_range = all(
        math.isfinite(number) and abs(number) < 2 * MAX_BOX_IN_FRAMES * frame_side for number in numbers
    )
    return in_range and min(numbers[2:4]) >= 0.5 and min(numbers[6:]) > 0

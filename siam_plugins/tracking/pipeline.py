"""One frame of one target, from start to finish."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..boxes import Array, as_tuple, to_box
from ..inputs import MAX_BOX_IN_FRAMES
from ..status import State, Status
from .confidence import Confidence, Verdict, probability
from .observation import Observation, Response
from .option import configured
from .part import Context
from .parts import PARTS, Recovery, Size
from .parts.drift import DriftWatch
from .parts.recovery import models
from .parts.size import SizeKeeper, SizeReporter
from .state import TargetState

_VELOCITY_RATE = 0.4
_APPEARANCE_EVERY = 5
_FITTING_LOOKS = 3
# Other branches' responses to the same frame, each with the share that it gets.
Peers = Sequence[tuple[Response, float]]


class Pipeline:
    def __init__(self, locator: Any, options: Any) -> None:
        self.locator, self.options = locator, options
        self.parts = [part for each in PARTS if (part := configured(each, options)).enabled]

    def step(self, frame: Array, call: Any) -> Any:
        context = self.context(frame, call)
        prediction = self.predict(context)
        observation = self.locate(context, prediction)
        self.judge(context, observation)
        observation = self.correct(context, observation)
        self.learn(context, observation)
        return self.report(context, observation)

    def start(self, frame: Array | None) -> None:
        pose, template = self.locator.get_pose(), self.locator.get_template()
        self.target = target = TargetState(pose, pose[2:], template, template)
        target.parts.update(
            confidence=Confidence(self.locator.head), drift=DriftWatch(), learnt=0, reporter=None
        )
        if self.options["steady_size"] and self.locator.head == "logit":
            fitted = pose if frame is None else self.first_look(frame, _FITTING_LOOKS).pose
            target.parts["reporter"] = SizeReporter(pose[2:], fitted[2:])
        if frame is not None and self.options["preset"] == "default":
            context, observation = self.context(frame, None), self.first_look(frame)
            observation.pose = pose
            self.judge(context, observation)
            if self.options["recovery"]:
                context.memory(Recovery).search.survey(
                    frame, observation, models(context), partial(self._probe, context)
                )

    def first_look(self, frame: Array, looks: int = 1) -> Observation:
        before, context = self.locator.copy.snapshot(), self.context(frame, None)
        for _ in range(looks):
            observation = self.locator.locate(
                frame, self.target.recent_template, partial(self._bias, context, ()), None
            )
            if not _plausible(observation, max(frame.shape)):
                break
        self.locator.copy.restore(before)
        return observation

    def context(self, frame: Array, call: Any) -> Context:
        return Context(
            frame, self.target, self.locator, None, self.locator.get_pose(), self._probe, call=call
        )

    def predict(self, context: Context) -> Array:
        self.target.frames += 1
        prediction = context.previous
        for part in self.parts:
            prediction = part.predict(context, prediction)
        return prediction

    def locate(self, context: Context, prediction: Array, peers: Peers = ()) -> Observation:
        locator, options, frame, previous = self.locator, self.options, context.frame, context.previous
        if prediction is not previous:
            locator.set_pose(prediction)
        rounding = locator.crop_rounding() if options["momentum"] else 0
        try:
            observation = locator.locate(
                frame, self.target.recent_template, partial(self._bias, context, peers), context.call
            )
        except Exception:
            locator.set_pose(previous)
            raise
        limits = np.array(frame.shape[1::-1], dtype=float)
        blind = observation.response is not None and observation.response.flat and options["preset"] != "off"
        if blind or not _plausible(observation, limits.max()):
            observation.pose, observation.box, observation.changed = previous, to_box(previous), True
            observation.cache["implausible"] = True
        elif options["momentum"] or options["recovery"]:
            observation.move(
                np.concatenate([(observation.pose[:2] + rounding).clip(0, limits), observation.pose[2:]])
            )
        return observation

    def judge(self, context: Context, observation: Observation) -> None:
        target, confidence = self.target, self.target.parts["confidence"]
        if "implausible" in observation.cache:
            observation.verdict = Verdict()
            return
        if observation.response is None:
            observation.verdict = Verdict(evidence := confidence.evidence or 0.0, evidence, 1.0)
            return
        for part in [] if target.started else self.parts:
            part.start(context, observation)
        for part in self.parts:
            observation.cues |= part.cues(context, observation)
        observation.verdict = confidence.weigh(observation.cues)
        if not target.started:
            context.memory(Size).keeper = SizeKeeper(
                target.given_size, observation.cues.get("spill"), observation.cues.get("stretch")
            )
        target.started = True

    def correct(self, context: Context, observation: Observation, recover: bool = True) -> Observation:
        for part in self.parts if self.target.started else ():
            if recover or not isinstance(part, Recovery):
                observation = part.correct(context, observation)
        observation.confidence = probability(
            self.target.parts["confidence"].smoothed(observation.verdict.evidence)
        )
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        target, pose, confidence = self.target, observation.pose, self.target.parts["confidence"]
        if observation.recovered:
            context.previous, target.velocity = pose, np.zeros(2)
        if observation.changed or not np.array_equal(pose, self.locator.get_pose()):
            self.locator.set_pose(pose)
        target.velocity = target.velocity + _VELOCITY_RATE * (
            pose[:2] - context.previous[:2] - target.velocity
        )
        confidence.update(observation.verdict, observation.cues)
        target.state = confidence.state
        state = State.LOST if self.locator.searching else confidence.state
        search = getattr(context.memory(Recovery), "search", None)
        context.trusted = (
            state is not State.LOST
            and (observation.verdict.unbroken or state is State.TRACKING)
            and not (search and search.on_probation)
        )
        if context.trusted and target.frames - target.parts["learnt"] >= _APPEARANCE_EVERY:
            observation.cache["learn"], target.parts["learnt"] = bool(observation.cues), target.frames
        for part in self.parts if target.started else ():
            part.learn(context, observation)

    def report(self, context: Context, observation: Observation) -> Any:
        target, pose, confidence = self.target, observation.pose, self.target.parts["confidence"]
        if reporter := target.parts["reporter"]:
            observation.report(
                np.concatenate([pose[:2], reporter.reported(context.previous[2:], pose[2:], target.frames)])
            )
        if self.locator.searching:
            observation.confidence = min(observation.confidence, probability(-2))
        shown, state = observation.confidence, State.LOST if self.locator.searching else confidence.reported
        if (colours := observation.cues.get("first colours")) is not None:
            evidence, state = target.parts["drift"].revised(confidence.evidence or 0.0, state, colours)
            shown = probability(evidence)
        self.status = Status(as_tuple(observation.box), shown, state, self.locator.name)
        return self.locator.result(context.frame, observation)

    def _bias(self, context: Context, peers: Peers, response: Response) -> Array | None:
        maps = [part.bias(context, response) for part in self.parts] if self.target.started else []
        maps += [
            share * (peer.scaled(response.grid) - response.scaled(response.grid)) for peer, share in peers
        ]
        total = sum((each for each in maps if each is not None), np.zeros_like(response.scores)).astype(
            np.float32
        )
        if peers and response.pyramid is not None:
            response.cache["scale bias"] = _scale_votes(response, total, peers)
        return total if total.any() else None

    def _probe(self, context: Context, pose: Array) -> Observation:
        before, context = self.locator.copy.snapshot(), replace(context, previous=pose)
        try:
            self.locator.set_pose(pose)
            observation = self.locate(context, pose)
            self.judge(context, observation)
            return self.correct(context, observation, recover=False)
        finally:
            self.locator.copy.restore(before)


def _scale_votes(response: Response, bias: Array, peers: Peers) -> Array:
    """(scales,): how much more the peers like each scale, at the place that the bias points to."""
    steered, grid = response.scores + np.ptp(response.scores) * bias, response.grid
    row, column = np.unravel_index(steered.argmax(), steered.shape)
    point = grid.centre + grid.offsets[[column, row]]
    own, votes = response.scale_peaks(point), [(peer.scale_peaks(point), share) for peer, share in peers]
    return sum((share * (peaks - own) for peaks, share in votes if len(peaks) == len(own)), 0 * own)


def _plausible(observation: Observation, frame_side: float) -> bool:
    """False for what no host means: NaN, no size, or a box that has run away from the frame."""
    numbers = [*observation.pose.tolist(), *observation.box.tolist()]
    in_range = all(
        math.isfinite(number) and abs(number) < 2 * MAX_BOX_IN_FRAMES * frame_side for number in numbers
    )
    return in_range and min(numbers[2:4]) >= 0.5 and min(numbers[6:]) > 0

"""One frame of one target, from start to finish. `Pipeline.step` is the place to start reading."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ..boxes import Array, as_tuple, to_box
from ..images import crop
from ..inputs import MAX_BOX_IN_FRAMES
from ..status import State, Status
from .confidence import NO_MATCH, extended, probability, state_of
from .locator import Locator
from .observation import Observation, Response
from .part import Context, Part
from .profile import Profile, predict
from .state import TargetState

_VELOCITY_RATE = 0.4
_EMPTY_BELOW = 1.5  # grey levels of standard deviation
logger = logging.getLogger("siam_plugins")


class Pipeline:
    """Follows one target with one locator.

    Args:
        hold_when_flat: keep the previous box when the response is flat, where a host would pick a corner.
    """

    target: TargetState

    def __init__(
        self, locator: Locator, parts: Sequence[Part], profile: Profile, hold_when_flat: bool = True
    ) -> None:
        self.locator, self.parts, self.profile = locator, parts, profile
        self._hold_when_flat = hold_when_flat

    def step(self, frame: Array, call: Any = None, taken: Sequence[Array] = ()) -> Any:
        """Track one frame, and return the box as the host would. `taken` are other targets' boxes."""
        context = self.context(frame, taken)
        prediction = self.predict(context)
        observation = self.locate(context, prediction, call)
        self.judge(context, observation)
        observation = self.correct(context, observation)
        self.learn(context, observation)
        return self.report(context, observation)

    def start(self, frame: Array | None) -> Response | None:
        """Take up the locator's target, and return the first frame's response.

        `frame` is None if the first frame is not known. The parts then start on the next one.
        """
        pose, template = self.locator.get_pose(), self.locator.get_template()
        self.target = TargetState(pose, pose[2:], template, template)
        if frame is None:
            return None
        self.target.empty = _is_empty(frame, pose)
        if first := self._look_at_given_box(frame):
            self._start_parts(context := self.context(frame), first)
            self._learn_from_user(context, first)
        return first.response if first else None

    def move(self, pose: Array, frame: Array | None = None) -> None:
        """Take a pose that the user gave. With its frame, the parts also learn from it."""
        target = self.target
        if not np.allclose(pose[2:], target.pose[2:]):
            target.given_size = pose[2:]
        target.velocity, target.history, target.state = np.zeros(2), {}, State.TRACKING
        self.set_pose(pose)
        if not target.started:
            return
        for part in self.parts:
            part.reset(target)
        if frame is not None and (observation := self._look_at_given_box(frame)):
            self._learn_from_user(replace(self.context(frame), given=True), observation)

    def rescale(self, factors: Array) -> None:
        """The frame's width and height have changed by these factors."""
        target = self.target
        target.given_size, target.velocity = target.given_size * factors, target.velocity * factors
        self.set_pose(np.concatenate([(target.pose[:2] + 0.5) * factors - 0.5, target.pose[2:] * factors]))
        for part in self.parts if target.started else ():
            part.reset(target)

    def set_pose(self, pose: Array) -> None:
        if not np.array_equal(pose, self.locator.get_pose()):
            self.locator.set_pose(pose)
            pose = self.locator.get_pose()  # a host may keep fewer digits
        self.target.pose = pose

    # The stages of `step`. Selection among branches calls them too.

    def context(self, frame: Array, taken: Sequence[Array] = ()) -> Context:
        return Context(frame, self.target, self.locator, self.profile, self.judge, taken)

    def predict(self, context: Context) -> Array:
        prediction = self.target.pose
        for part in self.parts if self.target.started else ():
            prediction = part.predict(context, prediction)
        return prediction

    def locate(
        self,
        context: Context,
        prediction: Array,
        call: Any,
        more_bias: Callable[[Response, Array], Array] | None = None,
    ) -> Observation:
        """Run the host. If it gives no usable box, the observation is the previous one with no match."""
        target, previous = self.target, self.target.pose

        def bias(response: Response) -> Array | None:
            maps = [part.bias(context, response) for part in self.parts] if target.started else []
            total = sum((each for each in maps if each is not None), np.zeros_like(response.scores))
            total = more_bias(response, total) if more_bias else total
            return total.astype(np.float32) if total.any() else None

        try:
            if prediction is not previous:
                self.locator.set_pose(prediction)
            observation = self.locator.locate(context.frame, target.recent_template, bias, call)
        except BaseException:
            self.set_pose(previous)
            raise
        flat = observation.response is not None and observation.response.flat
        if (flat and self._hold_when_flat) or not _is_plausible(observation, max(context.frame.shape)):
            return Observation(previous, to_box(previous), None, observation.result, changed=True)
        if observation.response is None:  # the host did not look, so nothing has changed
            observation.match = target.history.get("fast match", -NO_MATCH)
        elif not target.started and not flat:
            self._start_parts(context, observation)
        return observation

    def judge(self, context: Context, observation: Observation) -> None:
        """Measure the cues, and turn them into the log-odds that the box is on the target."""
        target = self.target
        if observation.response and not observation.response.flat and target.started and not target.empty:
            for part in self.parts:
                observation.cues |= part.cues(context, observation)
            observation.match = predict(self.profile.match, observation.cues)
        observation.history = extended(
            target.history, NO_MATCH if target.empty else observation.match, observation.cues
        )
        observation.log_odds = predict(self.profile.confidence, observation.history)

    def correct(self, context: Context, observation: Observation) -> Observation:
        for part in self.parts if observation.cues else ():
            observation = part.correct(context, observation)
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        target, previous = self.target, self.target.pose
        self.set_pose(observation.pose)
        if observation.jumped:
            target.velocity = np.zeros(2)
            for part in self.parts:
                part.reset(target)
        else:
            target.velocity = target.velocity + _VELOCITY_RATE * (
                target.pose[:2] - previous[:2] - target.velocity
            )
        target.frames += 1
        target.history = observation.history
        context.trusted = observation.history["fast match"] > 0 and not (
            observation.disputed or self.locator.searching
        )
        for part in self.parts if observation.cues else ():
            part.learn(context, observation)

    def report(self, context: Context, observation: Observation) -> Any:
        """Set `target.status`, and return the box as the host would."""
        target, log_odds, thresholds = self.target, observation.log_odds, self.profile.thresholds
        if self.locator.searching:
            log_odds = min(log_odds, thresholds["lost"] - 1)
        state = state_of(log_odds, self.profile)
        if observation.disputed and state is State.TRACKING:
            state = State.UNCERTAIN
        if observation.recovered:
            logger.info(
                "Frame %d: the box jumped to a better match, at %s.", target.frames, observation.box.round()
            )
        elif state is not target.state and State.LOST in (state, target.state):
            logger.info(
                "Frame %d: the target is %s.", target.frames, "lost" if state is State.LOST else "back"
            )
        target.state = state
        velocity = (float(target.velocity[0]), float(target.velocity[1]))
        confidence = probability(log_odds)
        target.status = Status(
            as_tuple(observation.box), confidence, state, self.locator.name, velocity, observation.recovered
        )
        return self.locator.result(context.frame, observation, confidence)

    def _look_at_given_box(self, frame: Array) -> Observation | None:
        pose = self.target.pose
        found = self.locator.probe(frame, pose, self.target.recent_template)
        return found and Observation(pose, to_box(pose), found.response)

    def _learn_from_user(self, context: Context, observation: Observation) -> None:
        context.trusted = True
        self.judge(context, observation)
        for part in self.parts:
            part.learn(context, observation)

    def _start_parts(self, context: Context, observation: Observation) -> None:
        for part in self.parts:
            part.start(context, observation)
        self.target.started = True


def _is_empty(frame: Array, pose: Array) -> bool:
    """Whether a box and its border are one flat colour, apart from noise."""
    patch = cv2.resize(
        crop(frame, pose[:2], 1.25 * pose[2:], (64, 64)), (16, 16), interpolation=cv2.INTER_AREA
    )
    return bool(patch.std(axis=(0, 1)).max() < _EMPTY_BELOW)


def _is_plausible(observation: Observation, frame_side: float) -> bool:
    """False for what no host means: NaN, no size, or a box that has run away from the frame."""
    numbers = [*observation.pose.tolist(), *observation.box.tolist()]
    in_range = all(
        math.isfinite(number) and abs(number) < 2 * MAX_BOX_IN_FRAMES * frame_side for number in numbers
    )
    return in_range and min(numbers[2:4]) >= 0.5 and min(numbers[6:]) > 0

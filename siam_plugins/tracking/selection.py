"""MBST: several pipelines share one box, and between selections only one of them runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..boxes import Array, as_tuple, iou
from ..errors import InputError
from ..images import in_colour
from ..status import Status
from .observation import Observation
from .parts import RecentTemplate
from .pipeline import Pipeline
from .rules import RULES, Candidate, SelectionOptions

_DOUBT = 0.8
# A plain correlation gains from a second opinion sooner: when its peak is this low, or this near a rival's.
_LOW_PEAK, _NARROW_MARGIN = 0.8, 0.3
_AGREEMENT = 0.5
# With three branches or more, demand may add this many branch runs a frame, saved up over this many frames.
_SPARE_RUNS, _SAVING_FRAMES = 0.5, 40


class Selector:
    """Frames arrive in the first branch's colour order, and results leave in its conventions."""

    def __init__(self, pipelines: Sequence[Pipeline], options: SelectionOptions) -> None:
        self._pipelines, self._options = pipelines, options
        self.scores: dict[str, float] = {}

    @property
    def _first(self) -> Any:
        return self._pipelines[0].locator

    @property
    def status(self) -> Status:
        return self._pipelines[self._leader].status

    def start(self, frame: Array | None) -> None:
        for pipeline in self._pipelines:
            pipeline.start(None if frame is None else self._for(pipeline, frame))
        self._leader, self._frames, self.scores = 0, 0, {}
        self._spare_runs, self._in_doubt = _SPARE_RUNS * _SAVING_FRAMES, False
        self._shown = self._first.get_pose()
        given = self._options.weights
        self._weights = list(self._calibrated(frame) if given is None else given)

    def step(self, frame: Array, call: Any) -> Any:
        leader = self._pipelines[self._leader]
        if self._leader and not np.array_equal(self._shown, pose := self._first.get_pose()):
            leader.locator.set_pose(pose)  # the user moved the wrapper
        self._spare_runs = min(self._spare_runs + _SPARE_RUNS, _SPARE_RUNS * _SAVING_FRAMES)
        if self._scheduled() or self._demanded():
            self._spare_runs = max(self._spare_runs - len(self._pipelines) + 1, -_SAVING_FRAMES)
            observation = self._select(frame, call)
        else:
            observation = self._observe(leader, frame, call)
        self._frames += 1

        leader = self._pipelines[self._leader]
        result = self._accept(leader, observation)
        self._in_doubt = observation.confidence < _DOUBT or _ambiguous(observation)
        if self._scheduled():
            for pipeline in self._others(leader):
                self._prepare(pipeline, leader, frame)
        if self._leader:
            self._first.set_pose(leader.locator.get_pose())
            self._shown = self._first.get_pose()
        if type(leader.locator.adapter) is type(self._first.adapter) and self._same_kind_as_first(leader):
            return result
        score = leader.locator.adapter.read_result(result)[1]
        return self._first.adapter.make_result(
            np.array(self.status.box), self.status.confidence if score is None else score, frame
        )

    def _observe(
        self, pipeline: Pipeline, frame: Array, call: Any, peers: Any = (), recover: bool = True
    ) -> Observation:
        context = pipeline.context(self._for(pipeline, frame), self._call_for(pipeline, call))
        observation = pipeline.locate(context, pipeline.predict(context), peers)
        pipeline.judge(context, observation)
        observation = pipeline.correct(context, observation, recover)
        observation.cache["context"] = context
        return observation

    def _accept(self, pipeline: Pipeline, observation: Observation) -> Any:
        pipeline.learn(observation.cache["context"], observation)
        return pipeline.report(observation.cache["context"], observation)

    def _prepare(self, pipeline: Pipeline, leader: Pipeline, frame: Array) -> None:
        for part in pipeline.parts:
            if isinstance(part, RecentTemplate) and not part.gated and not leader.locator.searching:
                _join(pipeline, leader)
                part.take_template(pipeline.context(self._for(pipeline, frame), None))

    def _scheduled(self) -> bool:
        return bool(self._options.interval) and self._frames % self._options.interval == 0

    def _demanded(self) -> bool:
        idle = len(self._pipelines) - 1
        affordable = idle == 1 or self._spare_runs >= min(idle, _SPARE_RUNS * _SAVING_FRAMES)
        return self._options.on_demand and affordable and self._in_doubt

    def _select(self, frame: Array, call: Any) -> Observation:
        """Run every branch and choose the leader, whose observation is left for the caller to settle."""
        leader, fusion = self._pipelines[self._leader], self._options.fusion
        seen: dict[Pipeline, Observation] = {}
        for pipeline in self._others(leader):
            _join(pipeline, leader)
            seen[pipeline] = self._observe(pipeline, frame, call, recover=False)
        peers = [(each.response, fusion / len(seen)) for each in seen.values() if fusion and each.response]
        seen[leader] = self._observe(leader, frame, call, peers)

        observations = [seen[pipeline] for pipeline in self._pipelines]
        candidates = [
            Candidate(
                pipeline.locator.name,
                weight * (observation.response.spread if observation.response else 0.0),
                observation.confidence,
                as_tuple(observation.box),
            )
            for pipeline, weight, observation in zip(
                self._pipelines, self._weights, observations, strict=True
            )
        ]
        self.scores = {candidate.name: candidate.score for candidate in candidates}
        rule = self._options.rule
        chosen = (rule if callable(rule) else RULES[rule])(candidates, self._leader)
        if chosen not in range(len(candidates)):
            raise InputError(f"The selection rule must return a branch's index, not {chosen!r}.")
        self._leader = int(chosen)

        winner, best = self._pipelines[self._leader], observations[self._leader]
        for pipeline in self._others(winner):
            if iou(seen[pipeline].box, best.box) > _AGREEMENT:
                seen[pipeline].move(best.pose)
                self._accept(pipeline, seen[pipeline])
        return best

    def _calibrated(self, frame: Array | None) -> list[float]:
        """Weights that equalise the first frame's response ranges. Networks of one shape share a scale."""
        kinds = [pipeline.locator.network_shape for pipeline in self._pipelines]
        if len(set(kinds)) == 1 or frame is None:
            return [1.0] * len(kinds)
        examples = {kind: self._pipelines[kinds.index(kind)] for kind in kinds}
        spreads = {
            kind: pipeline.first_look(self._for(pipeline, frame)).response.spread
            for kind, pipeline in examples.items()
        }
        return [spreads[kinds[0]] / max(spreads[kind], 1e-12) for kind in kinds]

    def _others(self, one: Pipeline) -> list[Pipeline]:
        return [pipeline for pipeline in self._pipelines if pipeline is not one]

    def _for(self, pipeline: Pipeline, frame: Array) -> Array:
        return in_colour(frame, self._first.colour, pipeline.locator.colour)

    def _call_for(self, pipeline: Pipeline, call: Any) -> Any:
        return call if type(pipeline.locator.adapter) is type(self._first.adapter) else None

    def _same_kind_as_first(self, pipeline: Pipeline) -> bool:
        return (
            pipeline.locator.copy.host_class.__name__ == self._pipelines[0].locator.copy.host_class.__name__
        )


def _ambiguous(observation: Observation) -> bool:
    if observation.response is None or observation.response.pyramid is None or not observation.cues:
        return False
    return observation.verdict.peak < _LOW_PEAK or observation.cues["margin"] < _NARROW_MARGIN


def _join(pipeline: Pipeline, leader: Pipeline) -> None:
    pose = leader.locator.get_pose()
    if not np.array_equal(pose, pipeline.locator.get_pose()):
        pipeline.locator.set_pose(pose)
    pipeline.target.velocity, pipeline.target.frames = leader.target.velocity, leader.target.frames
    pipeline.target.parts["confidence"].evidence = leader.target.parts["confidence"].evidence

"""MBST: several pipelines share one box, and between selections only one of them runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..boxes import Array, as_tuple, iou
from ..errors import InputError
from ..images import in_colour
from ..status import State
from .confidence import probability
from .observation import Observation, Response
from .part import Context
from .parts import RecentTemplate
from .pipeline import Pipeline
from .rules import RULES, Candidate, SelectionOptions

_DOUBT = 0.8
_CLOSE_RIVAL = 0.3  # of the response's range. A plain correlation then gains from a second opinion.
_AGREEMENT = 0.5  # IoU
# With three branches or more, demand may add this many branch runs a frame, saved up over this many frames.
_SPARE_RUNS, _SAVING_FRAMES = 0.5, 40
# Other branches' responses to the same frame, each with the share that it gets.
Peers = Sequence[tuple[Response, float]]


@dataclass
class SelectionState:
    """`leader` is the index of the branch that is running, and `scores` are those of the last selection."""

    weights: list[float]
    leader: int = 0
    frames: int = 0
    spare_runs: float = _SPARE_RUNS * _SAVING_FRAMES
    in_doubt: bool = False
    scores: dict[str, float] = field(default_factory=dict)


class Selector:
    """Frames arrive in the first branch's colour order."""

    state: SelectionState

    def __init__(self, pipelines: Sequence[Pipeline], options: SelectionOptions) -> None:
        self._pipelines, self._options = pipelines, options

    @property
    def leader(self) -> Pipeline:
        return self._pipelines[self.state.leader]

    def start(self, responses: Sequence[Response | None]) -> None:
        """`responses` are the first frame's. Weights equalise their ranges, unless the user gave some."""
        if self._options.weights is not None:
            self.state = SelectionState([float(each) for each in self._options.weights])
            return
        # Networks of one shape share a weight, as the paper's SiamFC branches do.
        shapes = [pipeline.locator.network_shape for pipeline in self._pipelines]
        spreads = [_spread(responses[shapes.index(shape)]) for shape in shapes]
        self.state = SelectionState([spreads[0] / spread if all(spreads) else 1.0 for spread in spreads])

    def step(self, frame: Array, calls: Sequence[Any], taken: Sequence[Array] = ()) -> Any:
        """Track one frame, and return the box as the leader's host would. `calls` has one for each branch."""
        state, first = self.state, self._pipelines[0]
        contexts = [
            each.context(in_colour(frame, first.locator.colour, each.locator.colour), taken)
            for each in self._pipelines
        ]
        state.spare_runs = min(state.spare_runs + _SPARE_RUNS, _SPARE_RUNS * _SAVING_FRAMES)
        if self._scheduled() or self._demanded():
            state.spare_runs = max(state.spare_runs - len(self._pipelines) + 1, -_SAVING_FRAMES)
            observation = self._select(contexts, calls)
        else:
            observation = self._observe(state.leader, contexts, calls)
        state.frames += 1

        leader, context = self.leader, contexts[state.leader]
        observation = leader.correct(context, observation)
        leader.learn(context, observation)
        result = leader.report(context, observation)
        state.in_doubt = probability(observation.log_odds) < _DOUBT or _has_close_rival(observation)
        if self._scheduled() and not leader.locator.searching:
            self._take_previous_templates(contexts)
        first.set_pose(leader.target.pose)  # the user reads the first host's attributes
        return result

    def _scheduled(self) -> bool:
        return bool(self._options.interval) and self.state.frames % self._options.interval == 0

    def _demanded(self) -> bool:
        idle = len(self._pipelines) - 1
        affordable = idle == 1 or self.state.spare_runs >= min(idle, _SPARE_RUNS * _SAVING_FRAMES)
        return self._options.on_demand and affordable and self.state.in_doubt

    def _idle(self) -> list[int]:
        return [index for index in range(len(self._pipelines)) if index != self.state.leader]

    def _observe(
        self, index: int, contexts: Sequence[Context], calls: Sequence[Any], peers: Peers = ()
    ) -> Observation:
        pipeline, context = self._pipelines[index], contexts[index]
        bias = partial(_with_peers, peers) if peers else None
        observation = pipeline.locate(context, pipeline.predict(context), calls[index], bias)
        pipeline.judge(context, observation)
        return observation

    def _select(self, contexts: Sequence[Context], calls: Sequence[Any]) -> Observation:
        """Run every branch, choose the leader and return its observation."""
        state, fusion = self.state, self._options.fusion
        seen = {}
        for index in self._idle():
            _join(self._pipelines[index], self.leader)
            seen[index] = self._observe(index, contexts, calls)
        peers = [(each.response, fusion / len(seen)) for each in seen.values() if fusion and each.response]
        seen[state.leader] = self._observe(state.leader, contexts, calls, peers)

        candidates = [
            Candidate(
                pipeline.locator.name,
                state.weights[index] * _spread(seen[index].response),
                probability(seen[index].log_odds),
                as_tuple(seen[index].box),
            )
            for index, pipeline in enumerate(self._pipelines)
        ]
        state.scores = {candidate.name: candidate.score for candidate in candidates}
        rule = self._options.rule
        chosen = (rule if callable(rule) else RULES[rule])(candidates, state.leader)
        if chosen not in range(len(candidates)):
            for pipeline in self._pipelines:
                pipeline.set_pose(pipeline.target.pose)
            raise InputError(f"The selection rule must return a branch's index, not {chosen!r}.")
        state.leader = int(chosen)

        best = seen[state.leader]
        for index in self._idle():
            if iou(seen[index].box, best.box) > _AGREEMENT:
                seen[index].move(best.pose)
                self._pipelines[index].learn(contexts[index], seen[index])
        return best

    def _take_previous_templates(self, contexts: Sequence[Context]) -> None:
        """Idle branches run on the next frame, and the paper's recent template is this frame's."""
        for index in self._idle():
            pipeline = self._pipelines[index]
            for part in pipeline.parts:
                if isinstance(part, RecentTemplate) and not part.gated and pipeline.target.started:
                    _join(pipeline, self.leader)
                    part.take_template(contexts[index])


def _join(pipeline: Pipeline, leader: Pipeline) -> None:
    """Take up the box of the branch that has been running."""
    mine, theirs = pipeline.target, leader.target
    pipeline.set_pose(theirs.pose)
    mine.velocity, mine.frames, mine.history = theirs.velocity, theirs.frames, theirs.history
    mine.state = State(theirs.state)


def _with_peers(peers: Peers, response: Response, bias: Array) -> Array:
    """`bias`, plus what mixes the peers' responses into this one. They also vote on a pyramid's scale."""
    grid = response.grid
    bias = bias + sum(share * (peer.scaled(grid) - response.scaled(grid)) for peer, share in peers)
    if response.pyramid is not None:
        row, column = divmod(int((response.scores + np.ptp(response.scores) * bias).argmax()), grid.cells)
        point = grid.point((column, row))
        own, votes = response.scale_peaks(point), [(peer.scale_peaks(point), share) for peer, share in peers]
        response.scale_bias = sum(
            (share * (each - own) for each, share in votes if len(each) == len(own)), 0 * own
        )
    return bias


def _spread(response: Response | None) -> float:
    return response.spread if response else 0.0


def _has_close_rival(observation: Observation) -> bool:
    response = observation.response
    if response is None or response.pyramid is None:
        return False
    return observation.peak - observation.rival()[0] < _CLOSE_RIVAL * float(np.ptp(response.scores))

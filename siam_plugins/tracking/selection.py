"""MBST: several followers share one box, and between selections only one of them runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..boxes import Array, as_tuple, iou
from ..errors import InputError
from ..hosting.adapter import Adapter
from ..images import in_colour
from ..status import Status
from .branch import Call
from .follower import Follower
from .rules import RULES, Candidate, SelectionOptions
from .sighting import Sighting

_DOUBT = 0.8
# A plain correlation gains from a second opinion sooner: when its peak is this low, or this near a rival's.
_LOW_PEAK, _NARROW_MARGIN = 0.8, 0.3
_AGREEMENT = 0.5
# With three branches or more, demand may add this many branch runs a frame, saved up over this many frames.
_SPARE_RUNS, _SAVING_FRAMES = 0.5, 40


class Selector:
    """Frames arrive in the first branch's colour order, and results leave in its conventions."""

    def __init__(self, followers: Sequence[Follower], options: SelectionOptions) -> None:
        self._followers, self._options = followers, options
        self.scores: dict[str, float] = {}

    @property
    def _first(self) -> Adapter:
        return self._followers[0].branch.adapter

    @property
    def status(self) -> Status:
        return self._followers[self._leader].status

    def start(self, frame: Array | None) -> None:
        for follower in self._followers:
            follower.start(None if frame is None else self._for(follower, frame))
        self._leader, self._frames, self.scores = 0, 0, {}
        self._spare_runs, self._in_doubt = _SPARE_RUNS * _SAVING_FRAMES, False
        self._shown = self._first.get_pose()
        given = self._options.weights
        self._weights = list(self._calibrated(frame) if given is None else given)

    def step(self, frame: Array, call: Call | None) -> Any:
        leader = self._followers[self._leader]
        if self._leader and not np.array_equal(self._shown, pose := self._first.get_pose()):
            leader.branch.adapter.set_pose(pose)  # the user moved the wrapper
        self._spare_runs = min(self._spare_runs + _SPARE_RUNS, _SPARE_RUNS * _SAVING_FRAMES)
        if self._scheduled() or self._demanded():
            self._spare_runs = max(self._spare_runs - len(self._followers) + 1, -_SAVING_FRAMES)
            sighting = self._select(frame, call)
        else:
            sighting = leader.look(self._for(leader, frame), self._call_for(leader, call))
        self._frames += 1

        leader = self._followers[self._leader]
        result = leader.settle(self._for(leader, frame), sighting)
        self._in_doubt = sighting.confidence < _DOUBT or _ambiguous(sighting)
        if self._scheduled():
            for follower in self._others(leader):
                follower.prepare(self._for(follower, frame), leader)
        if self._leader:
            self._first.set_pose(leader.branch.adapter.get_pose())
            self._shown = self._first.get_pose()
        if type(leader.branch.adapter) is type(self._first) and self._same_kind_as_first(leader):
            return result
        score = leader.branch.adapter.read_result(result)[1]
        return self._first.make_result(
            np.array(self.status.box), self.status.confidence if score is None else score, frame
        )

    def _scheduled(self) -> bool:
        return bool(self._options.interval) and self._frames % self._options.interval == 0

    def _demanded(self) -> bool:
        idle = len(self._followers) - 1
        affordable = idle == 1 or self._spare_runs >= min(idle, _SPARE_RUNS * _SAVING_FRAMES)
        return self._options.on_demand and affordable and self._in_doubt

    def _select(self, frame: Array, call: Call | None) -> Sighting:
        """Run every branch and choose the leader, whose sighting is left for the caller to settle."""
        leader, fusion = self._followers[self._leader], self._options.fusion
        seen: dict[Follower, Sighting] = {}
        for follower in self._others(leader):
            follower.join(leader)
            seen[follower] = follower.look(
                self._for(follower, frame), self._call_for(follower, call), recover=False
            )
        peers = [(each.response, fusion / len(seen)) for each in seen.values() if fusion and each.response]
        seen[leader] = leader.look(self._for(leader, frame), self._call_for(leader, call), peers=peers)

        sightings = [seen[follower] for follower in self._followers]
        candidates = [
            Candidate(
                follower.branch.name, weight * sighting.spread, sighting.confidence, as_tuple(sighting.box)
            )
            for follower, weight, sighting in zip(self._followers, self._weights, sightings, strict=True)
        ]
        self.scores = {candidate.name: candidate.score for candidate in candidates}
        rule = self._options.rule
        chosen = (rule if callable(rule) else RULES[rule])(candidates, self._leader)
        if chosen not in range(len(candidates)):
            raise InputError(f"The selection rule must return a branch's index, not {chosen!r}.")
        self._leader = int(chosen)

        winner, best = self._followers[self._leader], sightings[self._leader]
        for follower in self._others(winner):
            if iou(seen[follower].box, best.box) > _AGREEMENT:
                seen[follower].move(best.pose)
                follower.settle(self._for(follower, frame), seen[follower])
        return best

    def _calibrated(self, frame: Array | None) -> list[float]:
        """Weights that equalise the first frame's response ranges. Networks of one shape share a scale."""
        kinds = [_kind(follower) for follower in self._followers]
        if len(set(kinds)) == 1 or frame is None:
            return [1.0] * len(kinds)
        examples = {kind: self._followers[kinds.index(kind)] for kind in kinds}
        spreads = {
            kind: follower.rehearse(self._for(follower, frame)).spread for kind, follower in examples.items()
        }
        return [spreads[kinds[0]] / max(spreads[kind], 1e-12) for kind in kinds]

    def _others(self, one: Follower) -> list[Follower]:
        return [follower for follower in self._followers if follower is not one]

    def _for(self, follower: Follower, frame: Array) -> Array:
        return in_colour(frame, self._first.colour, follower.branch.adapter.colour)

    def _call_for(self, follower: Follower, call: Call | None) -> Call | None:
        return call if type(follower.branch.adapter) is type(self._first) else None

    def _same_kind_as_first(self, follower: Follower) -> bool:
        return follower.branch.host_class.__name__ == self._followers[0].branch.host_class.__name__


def _ambiguous(sighting: Sighting) -> bool:
    if sighting.response is None or sighting.response.pyramid is None or not sighting.cues:
        return False
    return sighting.verdict.peak < _LOW_PEAK or sighting.cues["margin"] < _NARROW_MARGIN


def _kind(follower: Follower) -> tuple[Any, ...]:
    adapter = follower.branch.adapter
    return (adapter.name, *(weight.shape for weight in adapter.network.parameters()))

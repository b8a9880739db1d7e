"""Finding a lost target, with the host's own choice kept alive until another one is proven.

While the host's box is likely to be wrong, one more pass of the network a frame follows a second
hypothesis. That is reported as soon as it is the likelier of the two. The host is moved only after it has
led for some frames.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from ...boxes import Array, iou, to_box
from ..confidence import extended
from ..observation import Observation
from ..part import Context
from ..profile import predict
from ..scanner import scan, thumbnail, windows
from ..state import TargetState
from .colour import target_likelihood
from .distractors import Distractors, RecoveryOption

_PROOF_FRAMES = 5
_DROP_BELOW = -3.0  # log-odds
_SAME_PLACE = 0.3  # IoU
_CALM_FRAMES = 15  # without doubt, after which the host's path replaces the old one
_PATIENCE = 30  # frames of doubt. Then the old path ends, and only every other frame is searched.
_TRIED_KEPT = 12
_SURVEY_EVERY = 20  # frames
_RATE = 0.1


@dataclass(frozen=True)
class Recovery(RecoveryOption):
    """Its memory holds the old path: the last pose before the doubt began, and the velocity there."""

    def start(self, context: Context, observation: Observation) -> None:
        context.memory(self).thumbnail = thumbnail(context.frame, observation.pose)
        self.reset(context.target)

    def reset(self, target: TargetState) -> None:
        memory = target.memory(self)
        memory.pose, memory.velocity, memory.hypothesis = target.pose, np.zeros(2), None
        memory.frames_since, memory.calm_frames, memory.scans, memory.tried = 0, _CALM_FRAMES, 0, []

    def correct(self, context: Context, observation: Observation) -> Observation:
        memory = context.memory(self)
        hypothesis, memory.hypothesis = memory.hypothesis, None
        memory.frames_since += 1
        # A host that is more likely on the target than off it is never overruled.
        if observation.history["fast match"] > 0 or context.locator.searching:
            memory.calm_frames += 1
            return observation
        memory.calm_frames = 0

        if hypothesis:
            found = self._judged(context, observation, context.probe(hypothesis.pose))
        else:
            found = self._search(context, observation)
            hypothesis = SimpleNamespace(history={}, age=0, leads=0)
        if found is None:
            return observation
        hypothesis.pose, hypothesis.age = found.pose, hypothesis.age + 1
        hypothesis.history = extended(hypothesis.history, found.match, found.cues | {"jump": 0})
        cues = self._dispute_cues(context, observation, found, hypothesis)
        observation.dispute = found.box, cues
        if cues["distractor"] > 0:  # what was seen beside the target cannot be the target
            return observation
        log_odds = predict(context.profile.switch, cues)
        if log_odds > 0:
            hypothesis.leads += 1
            return self._report(context, observation, found, hypothesis)
        if log_odds > _DROP_BELOW and hypothesis.age < _PROOF_FRAMES:
            hypothesis.leads, memory.hypothesis = 0, hypothesis
        return observation

    def learn(self, context: Context, observation: Observation) -> None:
        memory, pose = context.memory(self), observation.pose
        if memory.calm_frames < _CALM_FRAMES:
            return
        size = memory.pose[2:] + _RATE * (pose[2:] - memory.pose[2:])
        memory.pose = np.concatenate([pose[:2], size])
        memory.velocity = memory.velocity + 2 * _RATE * (context.target.velocity - memory.velocity)
        memory.frames_since, memory.scans, memory.tried = 0, 0, []
        if context.target.frames % _SURVEY_EVERY == 0 and not context.given:
            place = self._scan(context, observation)
            for other in self._candidates(replace(context, taken=()), observation, place):
                Distractors.note(context, other)
        if context.refresh_due:
            memory.thumbnail = memory.thumbnail + _RATE * (thumbnail(context.frame, pose) - memory.thumbnail)

    def _report(
        self, context: Context, host: Observation, found: Observation, hypothesis: SimpleNamespace
    ) -> Observation:
        """Report the hypothesis in place of the host's box. Once it is proven, the host goes there too."""
        if hypothesis.leads < _PROOF_FRAMES:
            context.memory(self).hypothesis = hypothesis
            host.box, host.disputed, chosen = found.box, True, host
        else:
            found.history, found.result, found.jumped, chosen = hypothesis.history, host.result, True, found
        chosen.log_odds = predict(context.profile.confidence, hypothesis.history)
        chosen.changed, chosen.recovered = True, hypothesis.leads == 1
        return chosen

    def _search(self, context: Context, host: Observation) -> Observation | None:
        """The better of the response's second peak and an extra look, on the old path or after a scan."""
        memory = context.memory(self)
        if memory.frames_since > _PATIENCE and memory.frames_since % 2:
            return None
        place: Array | None = (expected := self._on_path(context))
        off_path = iou(to_box(expected), host.box) < _SAME_PLACE
        if not (off_path and memory.frames_since <= _PATIENCE and memory.frames_since % 2):
            place = self._scan(context, host)
        judged = self._candidates(context, host, place)
        return max(judged, key=lambda each: each.match - self._distance(context, each), default=None)

    def _candidates(self, context: Context, host: Observation, place: Array | None) -> list[Observation]:
        """The response's second peak and the best box near `place`, judged."""
        found = host.seen.observe(*host.rival()[1:]), None if place is None else context.probe(place)
        return [each for each in found if each and self._judged(context, host, each)]

    def _scan(self, context: Context, host: Observation) -> Array | None:
        memory = context.memory(self)
        # The window in which the target was last seen gets every third turn.
        nearest, *others = windows(context.frame, memory.pose)
        turn, memory.scans = memory.scans, memory.scans + 1
        window = others[(turn - turn // 3 - 1) % len(others)] if others and turn % 3 else nearest
        avoid, likelihood = [host.pose[:2], *memory.tried], partial(target_likelihood, context)
        centre = scan(context.frame, window, memory.pose, memory.thumbnail, likelihood, avoid)
        if centre is None:
            memory.tried = []
            return None
        memory.tried = [*memory.tried, centre][-_TRIED_KEPT:]
        return np.concatenate([centre, memory.pose[2:]])

    def _judged(self, context: Context, host: Observation, found: Observation | None) -> Observation | None:
        """`found`, judged. None if it is the host's own box, another target's, or outside the frame."""
        if found is None or (iou(found.box, [host.box, *context.taken]) > _SAME_PLACE).any():
            return None
        if (found.pose[:2] < 0).any() or (found.pose[:2] > context.frame.shape[1::-1]).any():
            return None
        found.pose[2:] = np.sqrt(found.pose[2:] * found.seen.pose[2:])  # one frame's fit is noisy
        found.box = to_box(found.pose)
        context.judge(context, found)
        return found

    def _on_path(self, context: Context) -> Array:
        """Where the target would be now, had it gone on as it did before the doubt."""
        memory = context.memory(self)
        centre = memory.pose[:2] + memory.velocity * min(memory.frames_since, _PATIENCE)
        return np.concatenate([centre.clip(0, context.frame.shape[1::-1]), memory.pose[2:]])

    def _distance(self, context: Context, observation: Observation) -> float:
        """The log of the distance from the old path, in a unit that grows with the time since then."""
        expected = self._on_path(context)
        reach = math.sqrt(expected[2] * expected[3]) * (0.5 + context.memory(self).frames_since / _PATIENCE)
        return math.log1p(math.dist(observation.pose[:2], expected[:2]) / reach)

    def _dispute_cues(
        self, context: Context, host: Observation, found: Observation, hypothesis: SimpleNamespace
    ) -> dict[str, float]:
        """Each cue of the hypothesis, and how far it is ahead of the host's."""
        own = found.cues | hypothesis.history | {"distance": self._distance(context, found)}
        hosts = host.cues | host.history | {"distance": self._distance(context, host)}
        return own | {f"lead in {name}": value - hosts[name] for name, value in own.items() if name in hosts}

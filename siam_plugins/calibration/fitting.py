"""Fitting a profile's weights to recordings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..boxes import Array, iou, to_pose
from ..errors import InputError
from ..tracking.confidence import extended
from ..tracking.parts.refinement import COMPONENTS
from ..tracking.profile import Profile, Weights, predict
from .recording import Recording
from .regression import least_absolute, logistic

_ON_TARGET, _RIGHT = 0.3, 0.5  # IoU
# The share of right frames that may fall below each threshold, and the highest log-odds that it may be.
_THRESHOLDS = {"tracking": (0.07, 2.2), "lost": (0.015, 0.0)}
# What a wrong decision in a dispute costs: leaving a host that is right, or one that is lost as well.
_COST_IF_RIGHT, _COST_IF_LOST = 1.5, 0.5
_PULL = 0.02  # towards the prior, in sequences


def fit(recordings: Sequence[Recording], start: Profile, from_scratch: bool = False) -> Profile:
    """A profile with the terms of `start`. Weights are pulled to its own, or to 0 if `from_scratch`."""
    frames = _labelled_frames(recordings)
    if len(frames) < 50:
        raise InputError(f"Calibration needs at least 50 labelled frames, but there are {len(frames)}.")
    overlaps, weights = (np.array([frame[name] for frame in frames]) for name in ("overlap", "weight"))

    def classifier(terms: Weights, cues: Sequence[Weights], labels: Array, weights: Array) -> Weights:
        """A term that takes the opposite sign to the start's has only fitted noise, so it is dropped."""
        names = list(terms)
        while True:
            inputs = np.array(
                [[1 if name == "constant" else each.get(name, 0) for name in names] for each in cues]
            )
            prior = np.array([0 if from_scratch else terms[name] for name in names], dtype=float)
            found = logistic(inputs.reshape(-1, len(names)), labels, weights, prior, _PULL)
            signs = np.array([0 if name == "constant" else np.sign(terms[name]) for name in names])
            if (found * signs).min() >= 0:
                return _named(names, found)
            del names[int((found * signs).argmin())]

    # The match also judges second hypotheses, which are the look-alikes that it must tell from the target.
    rivals, rival_overlaps, rival_weights = _hypotheses(frames)
    cues, on_target = (
        [frame["cues"] for frame in frames] + rivals,
        np.append(overlaps, rival_overlaps) > _ON_TARGET,
    )
    match = classifier(start.match, cues, on_target, np.append(weights, rival_weights))
    histories = _histories(frames, match)
    confidence = classifier(start.confidence, histories, overlaps > _ON_TARGET, weights)
    hosts = overlaps[[frame["dispute"] is not None for frame in frames]]
    better = rival_overlaps > np.maximum(hosts, _ON_TARGET)
    costs = np.where(better, 1, np.where(hosts > _ON_TARGET, _COST_IF_RIGHT, _COST_IF_LOST))
    switch = classifier(start.switch, rivals, better, costs * rival_weights)

    right = [
        predict(confidence, each)
        for each, overlap in zip(histories, overlaps, strict=True)
        if overlap > _RIGHT
    ]
    thresholds = dict(start.thresholds)
    for name, (share, highest) in _THRESHOLDS.items() if right else ():
        thresholds[name] = round(min(float(np.quantile(right, share)), highest), 3)
    boxes = {name: _box_model(frames, name, getattr(start, name), from_scratch) for name in COMPONENTS}
    return replace(start, match=match, confidence=confidence, switch=switch, thresholds=thresholds, **boxes)  # type: ignore[arg-type]


def _labelled_frames(recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    """Each measured frame whose label is known. The frames of one sequence have a total weight of 1."""
    frames = []
    for recording in recordings:
        overlaps = np.where(
            recording.absent, 0, iou(np.reshape(recording.host_boxes, (-1, 4)), recording.truth)
        )
        restarts = True
        for seen, box, truth, overlap in zip(
            recording.observations, recording.host_boxes, recording.truth, overlaps, strict=True
        ):
            # On the frame of a jump, the cues are not those of the host's box.
            restarts = restarts or bool(seen and seen["jumped"])
            if seen and not seen["jumped"] and np.isfinite(overlap):
                known = {"clip": recording.clip, "box": box, "truth": truth, "overlap": overlap}
                frames.append(seen | known | {"restarts": restarts})
                restarts = False
    lengths = Counter(frame["clip"] for frame in frames)
    return [frame | {"weight": 1 / lengths[frame["clip"]]} for frame in frames]


def _histories(frames: Sequence[Mapping[str, Any]], match: Weights) -> list[Weights]:
    """What each frame's history would have been with these weights for the match."""
    histories: list[Weights] = []
    for frame in frames:
        before = {} if frame["restarts"] else histories[-1]
        histories.append(extended(before, predict(match, frame["cues"]), frame["cues"]))
    return histories


def _hypotheses(frames: Sequence[Mapping[str, Any]]) -> tuple[list[Weights], Array, Array]:
    """The cues, IoU and weight of each frame's second hypothesis, where there was one."""
    frames = [frame for frame in frames if frame["dispute"]]
    overlaps = np.nan_to_num([iou(frame["dispute"][0], frame["truth"]) for frame in frames])
    return (
        [frame["dispute"][1] for frame in frames],
        overlaps,
        np.array([frame["weight"] for frame in frames]),
    )


def _box_model(
    frames: Sequence[Mapping[str, Any]], model: str, terms: Weights, from_scratch: bool
) -> Weights:
    """Fits the host's error, on the frames in which it is on the target."""
    frames = [frame for frame in frames if frame["overlap"] > _ON_TARGET]
    if not frames or not terms:
        return terms
    rows, names = COMPONENTS[model], list(terms)
    own, true = (to_pose([frame[name] for frame in frames]) for name in ("box", "truth"))
    errors = np.concatenate(
        [(true[:, :2] - own[:, :2]) / own[:, 2:], np.log(true[:, 2:] / own[:, 2:])], axis=1
    )
    nothing = np.zeros(4)
    proposals = np.array([[frame["proposals"].get(name, nothing) for name in names] for frame in frames])
    inputs = (proposals @ rows.T).transpose(0, 2, 1).reshape(-1, len(names))
    weights = np.repeat([frame["weight"] for frame in frames], len(rows))
    prior = np.array([0 if from_scratch else terms[name] for name in names], dtype=float)
    return _named(names, least_absolute(inputs, (errors @ rows.T).ravel(), weights, prior, _PULL))


def _named(names: Sequence[str], values: Array) -> Weights:
    return dict(zip(names, values.round(3).tolist(), strict=True))

"""Benchmark metrics, by the rules of the got10k toolkit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..boxes import Array, iou, to_pose
from .labels import Labels

OVERLAPS = np.linspace(0, 1, 21)
DISTANCES = np.arange(51)
NORMALISED_DISTANCES = np.linspace(0, 0.5, 51)
_RESAMPLES = 10_000


@dataclass(frozen=True)
class Curves:
    """The share of `frames` that pass each threshold, and GOT-10k's overlaps."""

    success: Array
    precision: Array
    normalised_precision: Array
    overlaps: Array
    speeds: Array
    frames: int


def measure(boxes: Array, labels: Labels, seconds: Array, frame_size: Sequence[int]) -> Curves:
    """`boxes` is (frames, 4). Only the frames in which the target is visible count."""
    truth, labelled = labels.boxes, labels.visible
    boxes = np.concatenate([truth[:1], boxes[1:]])
    found, wanted = boxes[labelled], truth[labelled]
    offsets = to_pose(found)[:, :2] - to_pose(wanted)[:, :2]
    distances = np.sqrt((offsets**2).sum(axis=1))
    normalised = np.sqrt(((offsets / np.maximum(1, wanted[:, 2:])) ** 2).sum(axis=1))
    overlaps = iou(_clipped(boxes, frame_size), _clipped(truth, frame_size))
    return Curves(
        success=(iou(found, wanted)[:, None] > OVERLAPS).mean(axis=0),
        precision=(distances[:, None] <= DISTANCES).mean(axis=0),
        normalised_precision=(normalised[:, None] <= NORMALISED_DISTANCES).mean(axis=0),
        overlaps=overlaps[1:][labelled[1:]],
        speeds=1 / seconds[seconds > 0],
        frames=len(found),
    )


def pooled(runs: Sequence[Curves]) -> Curves:
    """The runs from each anchor of one sequence as one, weighted by their length."""
    lengths = [run.frames for run in runs]
    return Curves(
        success=np.average([run.success for run in runs], 0, lengths),
        precision=np.average([run.precision for run in runs], 0, lengths),
        normalised_precision=np.average([run.normalised_precision for run in runs], 0, lengths),
        overlaps=np.concatenate([run.overlaps for run in runs]),
        speeds=np.concatenate([run.speeds for run in runs]),
        frames=sum(lengths),
    )


def summarise(runs: Sequence[Curves]) -> dict[str, float]:
    """Curves are averaged over runs. AO and SR pool all frames, as GOT-10k does."""
    overlaps = np.concatenate([run.overlaps for run in runs])
    overlaps = overlaps if overlaps.size else np.zeros(1)
    return {
        "auc": float(np.mean([run.success for run in runs])),
        "precision": float(np.mean([run.precision[20] for run in runs])),
        "normalised_precision": float(np.mean([run.normalised_precision for run in runs])),
        "ao": float(overlaps.mean()),
        "sr50": float((overlaps > 0.5).mean()),
        "sr75": float((overlaps > 0.75).mean()),
        "fps": float(np.mean([run.speeds.mean() for run in runs])),
    }


@dataclass(frozen=True)
class Difference:
    """A mean paired difference with its 95% bootstrap interval, which one sequence cannot give."""

    mean: float
    low: float | None
    high: float | None
    verdict: str

    def __str__(self) -> str:
        interval = (
            ""
            if self.low is None or self.high is None
            else f" [{100 * self.low:+.1f}, {100 * self.high:+.1f}]"
        )
        return f"{100 * self.mean:+.1f}{interval}"


def paired_difference(differences: Array) -> Difference:
    """`differences` has one value for each sequence, since starts on one sequence are not independent."""
    if len(differences) < 2:
        return Difference(float(differences.mean()), None, None, "within noise")
    means = np.random.default_rng(0).choice(differences, (_RESAMPLES, len(differences))).mean(axis=1)
    low, high = np.percentile(means, (2.5, 97.5))
    # With under six sequences, even all of them agreeing happens by chance more than once in twenty.
    decided = len(differences) >= 6 and (low > 0 or high < 0)
    verdict = ("better" if low > 0 else "worse") if decided else "within noise"
    return Difference(float(differences.mean()), float(low), float(high), verdict)


def auroc(positives: Array, negatives: Array) -> float | None:
    """The chance that a positive scores above a negative, ties counting half."""
    if not len(positives) or not len(negatives):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / 2 / len(negatives))


def _clipped(boxes: Array, frame_size: Sequence[int]) -> Array:
    corners = np.clip(boxes[:, :2], 0, frame_size)
    return np.concatenate([corners, np.clip(boxes[:, 2:], 0, np.array(frame_size) - corners)], axis=1)

"""Benchmark metrics, each by the rule of the benchmark's own toolkit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..boxes import Array, iou, to_pose
from .labels import Labels, is_visible
from .runs import Run

OVERLAPS = np.linspace(0, 1, 21)
DISTANCES = np.arange(51)
_RESAMPLES = 10_000

RULES = ("visible", "otb", "trackingnet")
# These toolkits all descend from OTB's.
_OTB_FAMILY = ("otb", "uav123", "uavdt", "visdrone", "lasot")


def rule_of(benchmark: str | None) -> str:
    return "otb" if benchmark in _OTB_FAMILY else "trackingnet" if benchmark == "trackingnet" else "visible"


@dataclass(frozen=True)
class Curves:
    """One start on one sequence.

    Attributes:
        success, precision: the share of frames that pass each of `OVERLAPS` and `DISTANCES`.
        scores: the figures that are read from such curves.
        overlaps: what GOT-10k's AO and SR are made from.
    """

    success: Array
    precision: Array
    scores: dict[str, float]
    overlaps: Array
    speeds: Array


def measure(runs: Sequence[tuple[Run, Labels]], rule: str) -> Curves:
    """The frames of the runs from all anchors are pooled, which weights each run by its length."""
    errors = np.concatenate([_errors(run, labels, rule) for run, labels in runs], axis=1)
    overlaps, distances, normalised = errors[..., None]
    success, precision = (overlaps > OVERLAPS).mean(axis=0), (distances <= DISTANCES).mean(axis=0)
    if rule == "trackingnet":  # each figure is the area under a curve of 21 points
        area = _area((normalised <= np.linspace(0, 0.5, 21)).mean(axis=0))
        figures = _area(success), _area((distances <= np.linspace(0, 50, 21)).mean(axis=0)), area, area
    else:
        curve = (normalised <= DISTANCES / 100).mean(axis=0)
        figures = success.mean(), precision[20], curve[20], curve.mean()
    names = "auc", "precision", "normalised_precision", "normalised_precision_auc"
    seconds = np.concatenate([run.seconds for run, _ in runs])
    return Curves(
        success,
        precision,
        dict(zip(names, figures, strict=True)),
        np.concatenate([_clipped_overlaps(run, labels) for run, labels in runs]),
        1 / seconds[seconds > 0],
    )


def _errors(run: Run, labels: Labels, rule: str) -> Array:
    """(3, frames that count): the overlap, and the centre's error in pixels and in target sizes."""
    boxes, truth = np.concatenate([labels.written[:1], np.array(run.boxes)[1:]]), labels.written
    if rule == "otb":  # a result that is no box is replaced by the one before it
        boxes = boxes[np.maximum.accumulate(np.arange(len(boxes)) * is_visible(boxes))]
    if rule == "trackingnet":
        boxes, truth = boxes.round(), truth.round()
    offsets = to_pose(boxes)[:, :2] - to_pose(truth)[:, :2]
    with np.errstate(divide="ignore", invalid="ignore"):
        lengths = np.linalg.norm([offsets, offsets / truth[:, 2:]], axis=2)
    errors = np.stack([iou(boxes, truth), *lengths])
    if rule == "otb":
        # A label with a number that is not above 0 fails every overlap and passes every distance.
        errors[:, ~(truth > 0).all(axis=1)] = -1
        errors[:, labels.hidden] = np.nan  # LaSOT's absent frames fail both
    return errors[:, labels.visible if rule == "visible" else labels.labelled]


def _clipped_overlaps(run: Run, labels: Labels) -> Array:
    overlaps = iou(_clipped(np.array(run.boxes), run.frame_size), _clipped(labels.boxes, run.frame_size))
    return np.asarray(overlaps[1:][labels.visible[1:]])


def _area(curve: Array) -> float:
    return float((curve[1:] + curve[:-1]).mean() / 2)


def summarise(runs: Sequence[Curves]) -> dict[str, float]:
    """Curves' scores are averaged over runs. AO and SR pool all frames, as GOT-10k does."""
    overlaps = np.concatenate([run.overlaps for run in runs])
    overlaps = overlaps if overlaps.size else np.zeros(1)
    return {
        **{name: float(np.mean([run.scores[name] for run in runs])) for name in runs[0].scores},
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

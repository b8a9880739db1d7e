"""The outcome of an evaluation: its runs, their scores, and how each variant compares with the baseline."""

from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ..boxes import Array, iou
from ..setups import Setup
from ..version import __version__
from .metrics import Curves, Difference, auroc, measure, paired_difference, rule_of, summarise
from .runs import Run
from .sequences import Segment, Sequence

FORMAT = 2


@dataclass
class Evaluation:
    """Scores cover the sequences that every variant finished. The first variant is the baseline.

    Attributes:
        scoring: the rule for every sequence, in place of that of its benchmark.
        segments: what each sequence's runs cover. There is one segment for each anchor.
        runs: by variant, sequence name and run number, which is `segment * starts + start`.
        failures: why each failed sequence is in no score.
        truth: the boxes of the first segment of each scored sequence.
        curves: by variant, sequence name and start, with the segments pooled.
    """

    variants: dict[str, Setup]
    sequences: list[Sequence]
    starts: int
    anchors: int | None = None
    scoring: str | None = None
    segments: dict[str, list[Segment]] = field(default_factory=dict)
    runs: dict[tuple[str, str, int], Run] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    reused: int = 0
    truth: dict[str, Array] = field(default_factory=dict)
    curves: dict[tuple[str, str, int], Curves] = field(default_factory=dict)

    @property
    def baseline(self) -> str:
        return next(iter(self.variants))

    @property
    def max_frames(self) -> int | None:
        return next((sequence.max_frames for sequence in self.sequences), None)

    @property
    def finished(self) -> list[Sequence]:
        return [sequence for sequence in self.sequences if sequence.name not in self.failures]

    @property
    def rules(self) -> dict[str, str]:
        """The rule that scores each sequence."""
        return {
            each.name: self.scoring or rule_of(each.benchmark)
            for each in self.finished
            if each.name in self.truth
        }

    def scored(self) -> "Evaluation":
        for sequence in self.finished:
            if not self.segments[sequence.name][0].withheld:
                self.truth[sequence.name] = self.segments[sequence.name][0].boxes
        for (name, rule), variant in product(self.rules.items(), self.variants):
            runs = [
                (self.runs[place], self.segment(*place[1:]).labels) for place in self.places(variant, [name])
            ]
            for start in range(self.starts):
                self.curves[variant, name, start] = measure(runs[start :: self.starts], rule)
        return self

    def places(self, variant: str, names: list[str] | None = None) -> list[tuple[str, str, int]]:
        """The keys of a variant's runs."""
        return [
            (variant, name, number)
            for name in names or self.truth
            for number in range(self.starts * len(self.segments[name]))
        ]

    def segment(self, name: str, number: int) -> Segment:
        """What the run with this number covers."""
        return self.segments[name][number // self.starts]

    def curves_of(self, variant: str, names: list[str] | None = None) -> list[Curves]:
        return [
            self.curves[variant, name, start] for name in names or self.truth for start in range(self.starts)
        ]

    def scores(self, variant: str, names: list[str] | None = None) -> dict[str, float]:
        """auc, precision, normalised_precision and its _auc, ao, sr50 and sr75 from 0 to 1, and fps."""
        return summarise(self.curves_of(variant, names))

    def gains(self, variant: str, names: list[str] | None = None) -> dict[str, float]:
        """Each sequence's success AUC, less the baseline's."""
        return {
            name: self.scores(variant, [name])["auc"] - self.scores(self.baseline, [name])["auc"]
            for name in names or self.truth
        }

    def difference(self, variant: str, names: list[str] | None = None) -> Difference:
        return paired_difference(np.array(list(self.gains(variant, names).values())))

    def attributes(self) -> dict[str, list[str]]:
        """The scored sequences that have each attribute."""
        groups: dict[str, list[str]] = {}
        for sequence in self.finished:
            for attribute in set(sequence.attributes()) if sequence.name in self.truth else ():
                groups.setdefault(attribute, []).append(sequence.name)
        return dict(sorted(groups.items()))

    def awareness(self, variant: str) -> dict[str, float | None]:
        """How well confidence and the host's own score tell IoU above 0.5 from IoU below 0.1 or no target."""
        places = self.places(variant)
        overlaps = np.concatenate([self.overlaps(*place)[1:] for place in places])
        good, bad = overlaps > 0.5, overlaps < 0.1

        def column(name: str) -> Array:
            return np.array([value for place in places for value in getattr(self.runs[place], name)[1:]])

        def separation(values: Array) -> float | None:
            return auroc(values[good], values[bad]) if values.size and values.dtype != object else None

        states = column("state")
        return {
            "confidence_auroc": separation(column("confidence")),
            "host_score_auroc": separation(column("score")),
            "good_frames_called_lost": float((states[good] == "lost").mean())
            if states.size and good.any()
            else None,
        }

    def overlaps(self, variant: str, name: str, number: int) -> Array:
        """IoU in each frame of a run: 0 where the target is absent, and NaN where it is not labelled."""
        labels = self.segment(name, number).labels
        return np.where(labels.absent, 0, iou(self.runs[variant, name, number].boxes, labels.boxes))

    def as_json(self) -> dict[str, Any]:
        attributes = self.attributes()
        variants: dict[str, Any] = {}
        for variant, setup in self.variants.items():
            variants[variant] = {"setup": asdict(setup)}
            if self.truth:
                variants[variant] |= {
                    "overall": self.scores(variant) | self.awareness(variant),
                    "auc_difference": asdict(self.difference(variant)),
                    "sequences": {name: self.scores(variant, [name]) for name in self.truth},
                    "attributes": {name: self.scores(variant, names) for name, names in attributes.items()},
                }
        head = {"format": FORMAT, "version": __version__, "starts": self.starts, "baseline": self.baseline}
        extent = {"scored_sequences": len(self.truth), "max_frames": self.max_frames, "anchors": self.anchors}
        segments = {
            name: [[segment.numbers[0], segment.numbers[-1]] for segment in each]
            for name, each in self.segments.items()
        }
        covered = {"rules": self.rules, "segments": segments, "failures": self.failures}
        return {**head, **extent, **covered, "variants": variants}

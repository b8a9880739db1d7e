"""The check on a team's own footage: each sequence's AUC against the baseline's."""

from functools import cached_property
from tempfile import TemporaryDirectory

import numpy as np

from ...errors import InputError
from ...setups import Setup
from ..datasets import Sequence
from ..fingerprints import digest
from ..metrics import paired_difference
from ..runner import evaluate
from .baseline import Record, changes
from .outcomes import expect

# Rounding alone can lower every score by a trifle. With few sequences the interval is too narrow as well.
_SMALLEST_FALL, _SMALLEST_FALL_OF_FEW, _FEW = 0.002, 0.03, 5


class FootageCheck:
    """Whatever makes the comparison impossible is refused here, before anything is tracked."""

    def __init__(
        self, setup: Setup, sequences: list[Sequence], anchors: int | None, jobs: int, old: Record | None
    ) -> None:
        self._setup, self._anchors, self._jobs, self._old = setup, anchors, jobs, old
        self._extent = {"anchors": anchors, "max_frames": sequences[0].max_frames}
        self._labels = {each.name: _labels_digest(each) for each in sequences}
        self._sequences = sequences
        if old is None:
            return
        problems = list(changes(old, self._extent).values())
        for name, recorded in old["sequences"].items():
            if name not in self._labels:
                problems.append(f"{name} is missing")
            elif recorded["labels"] != self._labels[name]:
                problems.append(f"the labels of {name} changed")
        if problems:
            more = f"; and {len(problems) - 5} more" if problems[5:] else ""
            raise InputError(
                f"This is not the footage that the baseline records: {'; '.join(problems[:5])}{more}. "
                "Run it as it was recorded, or record the baseline again."
            )

    def compare(self) -> str:
        scores = {name: each["auc"] for name, each in self.record["sequences"].items()}
        if self._old is None:
            return f"{100 * np.mean(list(scores.values())):.1f} on {len(scores)} sequences"
        old = {name: each["auc"] for name, each in self._old["sequences"].items()}
        gains = {name: scores[name] - old[name] for name in old}
        difference, before = paired_difference(np.array(list(gains.values()))), np.mean(list(old.values()))
        after = before + difference.mean
        note = f"{100 * before:.1f} -> {100 * after:.1f} on {len(old)} sequences, {difference}."
        if falls := [name for name in sorted(gains, key=gains.__getitem__)[:3] if gains[name] < -0.01]:
            note += f" Largest falls: {', '.join(f'{name} {100 * gains[name]:+.1f}' for name in falls)}."
        if len(scores) > len(old):
            note += f" {len(scores) - len(old)} more are not in the baseline, and were not compared."
        smallest = _SMALLEST_FALL if len(old) > _FEW else _SMALLEST_FALL_OF_FEW
        expect(difference.mean > -smallest or (difference.high is not None and difference.high >= 0), note)
        return note

    @cached_property
    def record(self) -> Record:
        with TemporaryDirectory() as scratch:  # a check must never reuse a stored run
            evaluation = evaluate(
                self._sequences,
                {"wrapped": self._setup},
                scratch,
                jobs=self._jobs,
                anchors=self._anchors,
                progress=True,
            )
        expect(
            not evaluation.failures, " ".join(f"{name}: {why}" for name, why in evaluation.failures.items())
        )
        sequences = {
            name: {"auc": round(evaluation.scores("wrapped", [name])["auc"], 5), "labels": labels}
            for name, labels in self._labels.items()
        }
        return self._extent | {"sequences": sequences}


def _labels_digest(sequence: Sequence) -> str:
    """Of the numbers, so that a checkout with other line endings gives the same."""
    try:
        segment = sequence.segments()[0]
    except InputError as error:
        raise InputError(f"The sequence {sequence.name} cannot be read: {error}") from error
    if segment.withheld:
        raise InputError(f"The sequence {sequence.name} has only its first label, so it cannot be scored.")
    return digest(segment.boxes.round(2).tolist())[:12]

"""The accuracy gate: a fall below a committed score fails.

After a change that is meant to move the scores, write them again with `python tests/test_accuracy.py`.
These few clips show that something broke. Whether a change is better is for benchmarks/accuracy.py to say.
"""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hosts import SHARED, boxes, build, cases, needs

from siam_plugins import TripletWrapper, clip
from siam_plugins.boxes import iou
from siam_plugins.evaluation import read_dataset

SCORES = Path(__file__).parent / "data/accuracy.json"
ALLOWED_FALL = 3.0  # points. Another processor rounds differently, which can change a host's path.
REAL = ("otb_Crossing", "otb_Boy", "otb_Coke", "uav123_10fps_person11")


def rendered_runs():
    frames, truth = map(np.array, zip(*clip.render(), strict=True))
    return [
        (frames[order], truth[order]) for order in (slice(None), slice(None, None, -1), slice(10, None, 3))
    ]


def real_runs():
    for name in REAL:
        footage, truth = read_dataset(needs(SHARED / "data/dev" / name))[0].read()
        yield list(islice(footage.frames(), 100)), truth[:100]


def score(name, runs):
    """Mean IoU in points, where the target is visible."""
    tracker = TripletWrapper(build(name))
    return 100 * np.mean(
        [np.nanmean(iou(boxes(tracker, frames, truth[0]), truth[1:])) for frames, truth in runs()]
    )


TRAINED = ("nanotrack-v3", "siamfc-pytorch")
GATES = {"rendered": (rendered_runs, ("toy", *TRAINED)), "real": (real_runs, TRAINED)}


@pytest.mark.parametrize("footage", GATES)
@pytest.mark.parametrize("name", cases("toy", *TRAINED))
def test_accuracy_has_not_fallen(name, footage):
    runs, hosts = GATES[footage]
    if name not in hosts:
        pytest.skip("The toy host is made for rendered clips alone.")
    assert score(name, runs) > json.loads(SCORES.read_text())[footage][name] - ALLOWED_FALL


if __name__ == "__main__":
    scores = {
        kind: {name: round(score(name, runs), 1) for name in hosts} for kind, (runs, hosts) in GATES.items()
    }
    SCORES.write_text(json.dumps(scores, indent=1) + "\n")

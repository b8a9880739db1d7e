"""How soon a tracker notices that its target has gone, and finds it again.

    python benchmarks/absence.py DATASET --settings tracker.toml

Edited clips: after 25 frames the target is painted out for 20, then the picture is rolled so that it
comes back somewhere else. Real absences are runs of at least 5 unlabelled frames in the dataset.
A case counts if the tracker was on the target within the 5 frames before it went.
"""

import zlib
from itertools import groupby, islice

import click
import cv2
import numpy as np

from siam_plugins.boxes import iou
from siam_plugins.cli.common import PATH, echo_table, tracker_options
from siam_plugins.driver import Driver
from siam_plugins.evaluation import evaluate, read_dataset
from siam_plugins.evaluation.labels import is_visible
from siam_plugins.evaluation.runs import use_threads

BEFORE, GONE, AFTER, NOTICE = 25, 20, 30, 5


def painted_out(frame, box):
    """The box and a margin, filled in from their surroundings."""
    scale = min(1, 24 / np.sqrt(box[2] * box[3]))
    mask = np.zeros(frame.shape[:2], np.uint8)
    corners = np.round([box[:2] - 0.15 * box[2:], box[:2] + 1.15 * box[2:]]).astype(int).tolist()
    cv2.rectangle(mask, *corners, 255, -1)
    small, small_mask = (
        cv2.resize(each, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for each in (frame, mask)
    )
    filled = cv2.resize(cv2.inpaint(small, small_mask, 3, cv2.INPAINT_TELEA), frame.shape[1::-1])
    return np.where(mask[..., None], filled, frame)


def edited_run(tracker, sequence):
    footage, truth = sequence.read()
    truth = truth[: BEFORE + GONE + AFTER].copy()
    if len(truth) < BEFORE + GONE + AFTER or not is_visible(truth).all():
        return None
    driver, states, overlaps = Driver(tracker), [], []
    random = np.random.default_rng(zlib.crc32(sequence.name.encode()))
    for index, frame in enumerate(islice(footage.frames(), len(truth))):
        box, size = truth[index], np.array(frame.shape[1::-1])
        if index == BEFORE + GONE:
            places = random.uniform(0.1, 0.9, (4, 2)) * (size - box[2:])
            shift = max(places - box[:2], key=np.linalg.norm).astype(int)
        if index >= BEFORE + GONE:
            frame, box[:2] = (
                np.roll(frame, shift[::-1], (0, 1)),
                (box[:2] + box[2:] / 2 + shift) % size - box[2:] / 2,
            )
        elif index >= BEFORE:
            frame, truth[index] = painted_out(frame, box), np.nan
        driver.update(frame) if index else driver.init(frame, box)
        states.append(tracker.status.state)
        overlaps.append(np.nan_to_num(iou(tracker.status.box, box)))
    return is_visible(truth), np.array(overlaps), states


def outcomes(visible, overlaps, states):
    """For each absence: whether it was noticed, and whether the target was found again if it came back."""
    start = 0
    for present, run in groupby(visible):
        end = start + len(list(run))
        if not present and end - start >= NOTICE and overlaps[max(start - NOTICE, 0) : start].max() > 0.5:
            noticed = any(state != "tracking" for state in states[start : start + NOTICE])
            yield noticed, (overlaps[end : end + AFTER] > 0.5).any() if end < len(visible) else None
        start = end


def row(name, runs):
    cases = [case for run in runs for case in outcomes(*run)]
    columns = [[bool(case[index]) for case in cases if case[index] is not None] for index in (0, 1)]
    return [
        name,
        *(f"{sum(each)} of {len(each)} ({np.mean(each):.0%})" if each else "none" for each in columns),
    ]


@click.command()
@click.argument("dataset", type=PATH)
@click.option("--subset")
@click.option("--starts", default=3, help="Starts for the real absences. 0 leaves them out.")
@click.option(
    "-o", "--output", type=PATH, default="siam-results", help="Runs that `evaluate` stored here are reused."
)
@tracker_options
def main(dataset, subset, starts, output, setup):
    use_threads(1)
    sequences, tracker = read_dataset(dataset, subset), setup.build()
    rows = [["Absences", f"Noticed within {NOTICE} frames", f"Found within {AFTER} frames"]]
    rows.append(row("edited", filter(None, (edited_run(tracker, sequence) for sequence in sequences))))
    if starts:
        gaps = [sequence for sequence in sequences if not is_visible(sequence.read()[1]).all()]
        found = evaluate(gaps, {"wrapped": setup}, output, starts)
        runs = (
            (is_visible(found.truth[place[1]]), found.overlaps(*place), run.state)
            for place, run in found.runs.items()
        )
        rows.append(row("real", runs))
    echo_table(rows)


if __name__ == "__main__":
    main()

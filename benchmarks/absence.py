"""How soon a tracker notices that its target has gone, and finds it again.

    python benchmarks/absence.py DATASET --settings tracker.toml

Edited clips: after 25 frames the target is painted out for 20, then the picture is rolled so that it
comes back somewhere else. Real absences are runs of at least 5 unlabelled frames in the dataset.
A case counts if the tracker was on the target within the 5 frames before it went.
"""

from itertools import groupby

import click
import numpy as np

from siam_plugins.boxes import iou
from siam_plugins.calibration.absences import with_absence
from siam_plugins.cli.common import PATH, echo_table, tracker_options
from siam_plugins.driver import Driver
from siam_plugins.evaluation import evaluate, read_dataset
from siam_plugins.evaluation.labels import is_visible
from siam_plugins.evaluation.runs import use_threads

AFTER, NOTICE = 30, 5


def edited_run(tracker, sequence):
    if (edited := with_absence(sequence.segments()[0], sequence.name)) is None:
        return None
    (frames, truth, absent), driver, statuses = edited, Driver(tracker), []
    for index, frame in enumerate(frames):
        driver.update(frame) if index else driver.init(frame, truth[0])
        statuses.append(tracker.status)
    overlaps = np.nan_to_num(iou([status.box for status in statuses], truth))
    return ~absent, overlaps, [status.state for status in statuses]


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

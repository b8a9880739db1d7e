"""One self-contained HTML page about an evaluation."""

import base64
import io
from importlib import resources
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..drawing import BLUE, GREEN, WHITE, draw_box
from ..errors import require
from ..files import write_text
from . import tables
from .metrics import DISTANCES, OVERLAPS
from .results import Evaluation

_EXAMPLES, _PICTURE_WIDTH = 3, 320


def check_installed() -> None:
    for module in ("jinja2", "matplotlib"):
        require(module, "report")


def write_report(evaluation: Evaluation, path: Path, title: str) -> None:
    variant = list(evaluation.variants)[-1]
    gains = sorted(evaluation.gains(variant).items(), key=lambda item: -item[1])
    wins = [item for item in gains[:_EXAMPLES] if item[1] > 0]
    losses = [item for item in gains[::-1][:_EXAMPLES] if item[1] < 0]
    page = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = require("jinja2", "report").Environment(autoescape=True).from_string(page)
    html = template.render(
        title=title,
        evaluation=evaluation,
        variant=variant,
        difference=evaluation.difference(variant),
        overall=tables.overall(evaluation),
        attributes=tables.by_attribute(evaluation),
        sequences=tables.by_sequence(evaluation),
        plots=[
            _plot(evaluation, "success", OVERLAPS, "Overlap threshold"),
            _plot(evaluation, "precision", DISTANCES, "Centre error threshold (px)"),
        ],
        examples={
            heading: [(name, gain, _pictures(evaluation, variant, name, gain > 0)) for name, gain in items]
            for heading, items in (("Biggest wins", wins), ("Biggest losses", losses))
        },
        timelines=_timelines(evaluation, variant),
    )
    write_text(path, html)


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _plot(evaluation: Evaluation, curve: str, thresholds: Any, label: str) -> str:
    figure = require("matplotlib.figure", "report").Figure(figsize=(5, 3.6), layout="constrained")
    axes = figure.subplots()
    for variant in evaluation.variants:
        mean = np.mean([getattr(run, curve) for run in evaluation.curves_of(variant)], axis=0)
        axes.plot(thresholds, mean, label=variant.replace("$", r"\$"))
    axes.set(
        title=curve.capitalize(),
        xlabel=label,
        ylabel="Share of frames",
        xlim=thresholds[[0, -1]],
        ylim=(0, 1),
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(buffer := io.BytesIO(), format="svg")
    return _embedded(buffer.getvalue(), "svg+xml")


def _pictures(evaluation: Evaluation, variant: str, name: str, won: bool) -> list[tuple[int, str]]:
    """The first frame, and the frame of each third of the sequence in which the trackers differ most."""
    sign = 1 if won else -1
    gaps = [
        sign
        * np.nan_to_num(evaluation.overlaps(*place) - evaluation.overlaps(evaluation.baseline, *place[1:]))
        for place in evaluation.places(variant, [name])
    ]
    start = int(np.argmax([gap.sum() for gap in gaps]))
    segment = evaluation.segment(name, start)
    truth, thirds = segment.boxes, np.array_split(np.flatnonzero(segment.labels.visible), 3)
    chosen = {0, *(int(third[gaps[start][third].argmax()]) for third in thirds if third.size)}
    pictures = []
    for index, frame in islice(enumerate(segment.frames()), max(chosen) + 1):
        if index in chosen:
            scale = _PICTURE_WIDTH / frame.shape[1]
            small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            draw_box(small, truth[index] * scale, WHITE)
            for each, colour in ((evaluation.baseline, BLUE), (variant, GREEN)):
                draw_box(small, np.array(evaluation.runs[each, name, start].boxes[index]) * scale, colour)
            pictures.append(
                (segment.numbers[index] + 1, _embedded(cv2.imencode(".jpg", small)[1].tobytes(), "jpeg"))
            )
    return pictures


def _timelines(evaluation: Evaluation, variant: str) -> dict[str, Any]:
    """For a tracker with several branches: each one's hue, and each sequence's stretches of one branch."""
    if len(evaluation.variants[variant].hosts) < 2:
        return {}
    branches = {name: evaluation.runs[variant, name, 0].branch for name in evaluation.truth}
    names = sorted({branch for each in branches.values() for branch in each})
    return {
        "hues": {name: round(210 + 360 * index / len(names)) for index, name in enumerate(names)},
        "rows": {
            name: [(key, len(list(run))) for key, run in groupby(each)] for name, each in branches.items()
        },
    }

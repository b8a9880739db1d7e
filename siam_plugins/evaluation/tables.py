"""An evaluation as rows of text, for the terminal and the report alike."""

from typing import TypeAlias

from .results import Evaluation

# The first row holds the headings.
Table: TypeAlias = list[list[str]]
_SCORES = {
    "auc": "AUC",
    "precision": "Prec.",
    "normalised_precision": "Norm. prec.",
    "ao": "AO",
    "sr50": "SR0.5",
    "sr75": "SR0.75",
}


def overall(evaluation: Evaluation) -> Table:
    rows = [["Tracker", *_SCORES.values(), "FPS", "AUC difference [95%]", "Verdict"]]
    for variant in evaluation.variants:
        scores, difference = evaluation.scores(variant), evaluation.difference(variant)
        comparison = ["", ""] if variant == evaluation.baseline else [str(difference), difference.verdict]
        rows.append(
            [variant, *(f"{100 * scores[key]:.1f}" for key in _SCORES), f"{scores['fps']:.0f}", *comparison]
        )
    return rows


def by_sequence(evaluation: Evaluation) -> Table:
    return _grouped(evaluation, "Sequence", {name: [name] for name in evaluation.truth})


def by_attribute(evaluation: Evaluation) -> Table:
    groups = {f"{attribute} ({len(names)})": names for attribute, names in evaluation.attributes().items()}
    return _grouped(evaluation, "Attribute", groups)


def _grouped(evaluation: Evaluation, heading: str, groups: dict[str, list[str]]) -> Table:
    last = list(evaluation.variants)[-1]
    rows = [[heading, *(f"AUC {variant}" for variant in evaluation.variants), "Difference"]]
    for title, names in groups.items():
        scores = (f"{100 * evaluation.scores(variant, names)['auc']:.1f}" for variant in evaluation.variants)
        rows.append([title, *scores, str(evaluation.difference(last, names))])
    return rows

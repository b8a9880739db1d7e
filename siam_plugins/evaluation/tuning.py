"""Searching wrapper options on some sequences, and scoring the winner on the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, require
from ..hosting.registry import find_adapter
from ..options import TRIPLET_OPTIONS, resolve
from ..setups import Setup
from ..tracking.rules import SELECTION_OPTIONS
from .datasets import Sequence
from .results import Evaluation
from .runner import evaluate


def changed(setup: Setup, values: Mapping[str, Any]) -> Setup:
    """`setup` with options of either wrapper set."""
    selection = {name: values[name] for name in values.keys() & SELECTION_OPTIONS.keys() - {"preset"}}
    if selection and len(setup.hosts) < 2:
        raise InputError(f"The option {next(iter(selection))} needs several branches.")
    triplet = {name: value for name, value in values.items() if name not in selection}
    setup = setup.with_options(**triplet) if triplet else setup
    return replace(setup, selection=setup.selection | selection)


def sweep(
    sequences: list[Sequence], setup: Setup, option: str, values: list[Any], **running: Any
) -> Evaluation:
    """The stock host beside each value of one option. `running` goes to `evaluate`."""
    variants = {f"{option}={value}": changed(setup, {option: value}) for value in values}
    return evaluate(sequences, {"stock": setup.stock(), **variants}, **running)


def tune(
    sequences: list[Sequence], setup: Setup, trials: int, seed: int = 0, **running: Any
) -> tuple[Setup, Evaluation]:
    """The best setup found on half of the sequences, and its comparison with `setup` on the other half."""
    optuna = require("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searched, held_out = halves(sequences, seed)
    host = setup.hosts[0].build()
    start = resolve(setup.triplet or {}, find_adapter(host).head)
    # What the user set stays fixed, and a part that is off for this host stays off.
    ranges = {
        name: option.search
        for name, option in TRIPLET_OPTIONS.items()
        if option.search and start[name] and name not in (setup.triplet or {})
    }
    if not ranges:
        raise InputError("These options leave nothing to search.")

    def objective(trial: Any) -> float:
        values = {name: trial.suggest_float(name, *bounds) for name, bounds in ranges.items()}
        evaluation = evaluate(searched, {"trial": changed(setup, values)}, seed=seed, **running)
        for name, reason in evaluation.failures.items():
            raise InputError(f"The sequence {name} failed. {reason}")
        return evaluation.scores("trial")["auc"]

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({name: start[name] for name in ranges})
    study.optimize(objective, n_trials=trials, show_progress_bar=running.get("progress", False))
    best = changed(setup, study.best_params)
    return best, evaluate(held_out, {"untuned": setup, "tuned": best}, seed=seed, **running)


def halves(sequences: list[Sequence], seed: int) -> tuple[list[Sequence], list[Sequence]]:
    """Two targets in the same footage stay on the same side."""
    sources = [each.video for each in sequences]
    distinct = list(dict.fromkeys(sources))
    if len(distinct) < 2:
        raise InputError("This needs at least two videos: one to learn from, and one to score the result on.")
    searched = {distinct[index] for index in np.random.default_rng(seed).permutation(len(distinct))[::2]}
    pairs = list(zip(sequences, sources, strict=True))
    return [each for each, key in pairs if key in searched], [
        each for each, key in pairs if key not in searched
    ]

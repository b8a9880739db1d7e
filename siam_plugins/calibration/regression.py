"""Weighted linear regressions, each pulled towards prior weights so that little data cannot mislead it."""

import numpy as np

from ..boxes import Array

_STEPS = 15
_LEAST_RESIDUAL = 0.03


def logistic(inputs: Array, labels: Array, weights: Array, prior: Array, pull: float) -> Array:
    """Logistic regression of (n,) `labels` on (n, k) `inputs`, by Newton's method."""
    found, ridge = np.zeros_like(prior), pull * np.eye(len(prior))
    for _ in range(_STEPS):
        chances = (1 + np.tanh(inputs @ found / 2)) / 2
        curvature = (inputs.T * weights * chances * (1 - chances)) @ inputs + ridge
        step = np.linalg.solve(curvature, inputs.T @ (weights * (labels - chances)) - pull * (found - prior))
        found = found + step / max(1, np.abs(inputs @ step).max(initial=0) / 10)  # a full step can overshoot
    return found


def least_absolute(inputs: Array, values: Array, weights: Array, prior: Array, pull: float) -> Array:
    """Least absolute deviations, by reweighting. IoU falls with the error, and not with its square."""
    found = prior
    for _ in range(_STEPS):
        scaled = inputs.T * weights / np.maximum(np.abs(values - inputs @ found), _LEAST_RESIDUAL)
        found = np.linalg.solve(scaled @ inputs + pull * np.eye(len(prior)), scaled @ values + pull * prior)
    return found

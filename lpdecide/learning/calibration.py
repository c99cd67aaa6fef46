"""Recalibrate scores on labels, with a multinomial model of the log scores."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from lpdecide.rules.readers import log_scores
from lpdecide.util.arrays import Array, one_hot

# The model is a temperature plus a matrix that is pulled towards 0 with the weight of this many
# rows. Few rows then only sharpen or soften the scores, and many can also mix them.
_PULL = 100.0
_MOST_STEPS, _SETTLED = 100, 1e-8


def fit_calibration(scores: Array, labels: Array, counts: Array) -> Array:
    """The matrix for `recalibrated`. ``counts`` says how many rows each row stands for."""
    x, classes = log_scores(scores), scores.shape[1]
    pull = np.append(1.0, np.full(classes, _PULL))
    total, truth = counts.sum(), one_hot(labels, classes) * counts
    # In these coordinates the curvature is about the same in every direction.
    curvature = ((x.T * counts) @ x / (4 * classes) + np.diag(pull)) / total
    whiten = solve_triangular(np.linalg.cholesky(curvature), np.eye(classes + 1), lower=True).T
    identity = np.eye(classes + 1, classes, -1)

    def unpacked(values: Array) -> tuple[float, Array]:
        return values[0], whiten @ values[1:].reshape(classes + 1, classes)

    def loss(values: Array) -> tuple[float, Array]:
        sharpening, matrix = unpacked(values)
        logits = ((1 + sharpening) * identity + matrix).T @ x.T
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        sums = odds.sum(axis=0)
        pulled = pull[:, None] * matrix
        value = np.log(sums) @ counts - np.einsum("cr,cr", logits, truth)
        value += ((pulled * matrix).sum() + sharpening**2) / 2
        odds *= counts / sums
        odds -= truth
        slope = (odds @ x).T
        gradient = np.append((slope * identity).sum() + sharpening, whiten.T @ (slope + pulled))
        return value / total, gradient / total

    options = {"maxiter": _MOST_STEPS, "ftol": _SETTLED}
    found = minimize(
        loss, np.zeros(1 + identity.size), jac=True, method="L-BFGS-B", options=options
    )
    sharpening, matrix = unpacked(found.x)
    return (1 + sharpening) * identity + matrix

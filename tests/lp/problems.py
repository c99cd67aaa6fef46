"""Inputs that several tests of the LP share."""

import numpy as np

import lpdecide as lpd

ALARM = lpd.Problem.from_likelihood(
    {"calm": [0.7, 0.2, 0.1], "alarm": [0.1, 0.3, 0.6]}, {"calm": 0.5, "alarm": 0.5}
)


def confident_scores(rows, classes):
    return np.random.default_rng(0).dirichlet(np.linspace(0.1, 0.5, classes), rows)

"""Groups whose scores are shifted, and the true rates of any rule in each."""

import numpy as np
from scipy.special import expit, ndtri

import lpdecide as lpd

GAP = "gap(recall(1)) <= 5%"
NORMAL = ndtri((np.arange(2_000) + 0.5) / 2_000)


def rows_of(shifts, rows, seed=0, sizes=None):
    """Calibrated scores, whose log odds are shifted in each group."""
    random = np.random.default_rng(seed)
    groups = random.choice(len(shifts), rows, p=sizes)
    scores = expit(1.5 * random.normal(size=rows) - 1 + np.take(shifts, groups))
    return {"p_1": scores, "label": 1 * (random.random(rows) < scores), "group": groups}


def problem_of(rows, **stakes):
    return lpd.Problem.from_scores(rows, labels="label", groups="group", **stakes)


def truth(rule, shifts):
    """Each group's recall and share flagged, and the accuracy."""
    scores = expit(1.5 * NORMAL - 1 + np.array(shifts)[:, None])
    groups = np.repeat(np.arange(len(shifts)), len(NORMAL))
    flagged = rule.probabilities(scores.ravel(), groups=groups)[:, 1].reshape(scores.shape)
    accuracy = np.mean(flagged * scores + (1 - flagged) * (1 - scores))
    return (flagged * scores).sum(axis=1) / scores.sum(axis=1), flagged.mean(axis=1), accuracy

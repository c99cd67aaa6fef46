"""What the values of a column of classes say beside some scores: is it the truth, and how coded?"""

from __future__ import annotations

import numpy as np

from lpdecide.util.arrays import Array

# A pattern counts if chance alone gives it less often than this: once in 1,000 samples.
RARE = 1e-3
CLEAR_ERRORS = 3.1


def area_under_curve(scores: Array, is_class: Array, counts: Array) -> float:
    """P(a row of the class scores higher than another row), with ties as halves."""
    rank = np.unique(scores, return_inverse=True)[1]
    inside, outside = (np.bincount(rank, counts * side) for side in (is_class, ~is_class))
    return float(inside @ (outside.cumsum() - outside / 2) / (inside.sum() * outside.sum()))


def area_error(inside: Array | float, rows: float) -> Array:
    """The standard error of that area for scores that say nothing, by Mann and Whitney."""
    return np.sqrt((rows + 1) / (12 * inside * (rows - inside)))


def areas(scores: Array, labels: Array, count: int) -> Array:
    """The area for each label under each column of scores: (count, columns). 1/2 if unknown."""
    from scipy.stats import rankdata

    ranks = rankdata(np.nan_to_num(scores, nan=0.5), axis=0)
    inside = np.bincount(labels, minlength=count)[:, None]
    sums = np.zeros((count, scores.shape[1]))
    np.add.at(sums, labels, ranks)
    pairs = inside * (len(labels) - inside)
    return np.where(pairs > 0, (sums - inside * (inside + 1) / 2) / np.maximum(pairs, 1), 0.5)


def follows_scores(scores: Array, labels: Array) -> bool:
    """Whether each label is what the scores predict: their argmax, or one side of a cut-off.

    ``scores`` is (rows, classes), and ``labels`` holds positions among its columns.
    """
    known = ~np.isnan(scores).any(axis=1)
    scores, labels = scores[known], labels[known]
    if scores.shape[1] == 2 and 0 < labels.sum() < len(labels):
        return bool(scores[labels == 0, 1].max() <= scores[labels == 1, 1].min())
    return bool((scores[np.arange(len(labels)), labels] >= scores.max(axis=1)).all())


def chance_of_no_error(scores: Array, labels: Array, close_calls_only: bool) -> float:
    """The chance, by the scores, that true classes would be as well predicted as these labels.

    A cautious model can be right on all its easy rows. It cannot be on many *close calls*, where
    the next class is at least half as likely as the label.
    """
    chosen = scores[np.arange(len(labels)), labels]
    others = scores.copy()
    others[np.arange(len(labels)), labels] = 0
    runner_up = others.max(axis=1)
    counted = runner_up >= chosen / 2 if close_calls_only else runner_up > 0
    return float(np.prod(chosen[counted] / (chosen + runner_up)[counted]))

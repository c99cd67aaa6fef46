"""The two row-by-row loops that NumPy cannot vectorise, compiled by numba.

Importing numba is slow, so callers import this module only when they fit.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from lpdecide.classifiers.base import Floats, Ints


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True)(function)
    except RuntimeError:  # numba has no folder that it may write to, as in many containers.
        return njit(function)


@_compiled
def purest_cut(
    scores: Floats,
    order: Ints,
    labels: Ints,
    counts: Ints,
    n_log_n: NDArray[np.int64],
    least_leaf: int,
    least_gap: float,
    spreads: Floats,
) -> tuple[int, int, float]:
    """Find the candidate score, and the cut on it, that leave the least entropy.

    ``scores`` and its sorting ``order`` are (candidates, rows). ``counts`` holds the rows of each
    class. ``n_log_n`` is in fixed point, so that sums are exact and equal cuts tie exactly; the
    one in the widest gap, relative to the candidate's entry in ``spreads``, then wins. Gaps of at
    most ``least_gap`` times that entry are not cut.

    Returns the entropy summed over the rows, the candidate (-1 if none can be cut), and the cut.
    """
    rows = len(labels)
    best_entropy, best_candidate, best_cut, best_gap = 0, -1, 0.0, 0.0
    below = np.empty_like(counts)
    whole = 0
    for count in counts:
        whole += n_log_n[count]
    for candidate in range(len(scores)):
        values, ranked = scores[candidate], order[candidate]
        if values[ranked[0]] == values[ranked[-1]]:
            continue
        below[:] = 0
        by_class = whole
        for size in range(1, rows - least_leaf + 1):
            label = labels[ranked[size - 1]]
            left, right = below[label], counts[label] - below[label]
            by_class += n_log_n[left + 1] - n_log_n[left] + n_log_n[right - 1] - n_log_n[right]
            below[label] += 1
            low, high = values[ranked[size - 1]], values[ranked[size]]
            if size < least_leaf or high - low <= least_gap * spreads[candidate]:
                continue
            entropy = n_log_n[size] + n_log_n[rows - size] - by_class
            gap = (high - low) / spreads[candidate]
            if (
                best_candidate < 0
                or entropy < best_entropy
                or (entropy == best_entropy and gap > best_gap)
            ):
                best_entropy, best_candidate, best_gap = entropy, candidate, gap
                # Between adjacent floats, the midpoint may round up to the higher one.
                middle = (low + high) / 2
                best_cut = middle if middle < high else low
    return best_entropy, best_candidate, best_cut


@_compiled
def reinforce(rows: Floats, labels: Ints, order: Ints, weights: Floats, total: Floats) -> int:
    """Present the rows in ``order``, correct ``weights`` at each mistake, and count the mistakes.

    ``weights`` is (classes, features). ``total`` gains the weights as they stand after each row.
    """
    classes, features = weights.shape
    for label in range(classes):
        for feature in range(features):
            total[label, feature] += len(order) * weights[label, feature]
    mistakes = 0
    for step, row in enumerate(order):
        truth, rival = labels[row], -1
        correct, strongest = 0.0, -np.inf
        for label in range(classes):
            response = 0.0
            for feature in range(features):
                response += weights[label, feature] * rows[row, feature]
            if label == truth:
                correct = response
            elif response > strongest:
                rival, strongest = label, response
        if correct > strongest:
            continue
        mistakes += 1
        for label, sign in ((truth, 1), (rival, -1)):
            for feature in range(features):
                weights[label, feature] += sign * rows[row, feature]
                total[label, feature] += sign * rows[row, feature] * (len(order) - step)
    return mistakes

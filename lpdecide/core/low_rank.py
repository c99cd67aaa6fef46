"""A cost table as a sparse matrix plus one of rank two, which is far cheaper to apply:

    L[d, a]  =  per_feature[d]  +  per_action[a]  +  a few entries for each action.

Most wide tables have this form. Under capacities, for example, the cost of an action is a constant,
plus its price, less the score of its class. The terms cancel, so the form loses the digits that a
near tie turns on. It may therefore decide only the rows whose action wins by more than any
rounding, and the other rows need the table itself.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.util.arrays import Array, slices

# From this many entries in the table, NumPy is quicker on this form than BLAS is on the table.
WIDE = 2_500
# The low-rank part is estimated by medians of about this many rows or columns.
_MEDIAN_OF = 7
# Rows are taken in runs of this many numbers, which stay in the processor's cache.
_CACHED = 2**15


@dataclass(frozen=True, eq=False)
class SparsePlusLowRank:
    """The parts of a table (D, actions).

    Attributes
    ----------
    per_feature : (D,)
    per_action : (actions,)
    feature, value : (entries, actions)
        The sparse entries of each action, padded with zeros.
    largest : (D,)
        The table's largest entry for each feature.
    error : (D,)
        A bound on the rounding error of a cost, for each unit of a feature.
    """

    per_feature: Array
    per_action: Array
    feature: Array
    value: Array
    largest: Array
    error: Array

    @staticmethod
    def of(table: Array) -> SparsePlusLowRank:
        """Split the table without and with a part for each action, and keep the sparser split."""
        size, forms = np.abs(table).max(axis=1), []
        for per_action in (np.zeros(table.shape[1]), _median((table - table[:, :1]).T)):
            per_feature = _median(table - per_action)
            rest = table - per_action - per_feature[:, None]
            is_entry = np.abs(rest) > 16 * tol.EPSILON * size[:, None]
            counts = is_entry.sum(axis=0)
            forms.append((counts, per_action, per_feature, rest, is_entry))
            if counts.max() <= 1:
                break
        counts, per_action, per_feature, rest, is_entry = min(forms, key=lambda form: form[0].max())
        action, feature = np.nonzero(is_entry.T)
        place = np.arange(len(action)) - np.repeat(counts.cumsum() - counts, counts)
        features = np.zeros((max(counts.max(), 1), table.shape[1]), np.intp)
        values = np.zeros(features.shape)
        features[place, action], values[place, action] = feature, rest[feature, action]
        largest, error = table.max(axis=1), tol.SUMMED * (size + np.abs(per_action).max())
        return SparsePlusLowRank(per_feature, per_action, features, values, largest, error)

    @property
    def is_sparse(self) -> bool:
        """Whether the entries are so few that NumPy beats BLAS, given a `WIDE` table."""
        return 12 * len(self.value) <= len(self.per_feature)

    def relative_costs(self, x: Array) -> Array:
        """The costs (rows, actions), without the part that all the actions of a row share."""
        actions = np.arange(len(self.per_action))
        # If each action's first entry is on the diagonal, or is padding, x needs no gathering.
        is_diagonal = (
            len(actions) == x.shape[1] and (self.feature[0] == actions)[self.value[0] != 0].all()
        )
        costs = np.empty((len(x), len(actions)))
        for run in slices(len(x), len(actions), _CACHED):
            rows, out = x[run], costs[run]
            np.multiply(
                rows if is_diagonal else rows.take(self.feature[0], 1), self.value[0], out=out
            )
            for feature, value in zip(self.feature[1:], self.value[1:], strict=True):
                out += rows.take(feature, axis=1) * value
            if self.per_action.any():
                out += np.einsum("r,a->ra", rows @ np.ones(x.shape[1]), self.per_action)
        return costs

    def winners(self, block: Block, width: float) -> Array:
        """Each row's action if every other costs over 1 + ``width`` times as much, and else -1.

        The costs are those of `Level.costs`. `compiled_screen.winners` makes the same test.
        """
        found = np.empty(len(block), np.intp)
        for run in slices(len(block), len(self.per_action), _CACHED):
            x = block.x[run]
            costs = self.relative_costs(x)
            rows, best = np.arange(len(x)), costs.argmin(axis=1)
            least = costs[rows, best]
            costs[rows, best] = np.inf
            shared, rounding = x @ self.per_feature, x @ self.error
            if x.min() < 0:
                shared -= 2 * np.minimum(x, 0) @ self.largest
                rounding = np.abs(x) @ self.error
            margin = 2 * rounding + width * np.abs(least + shared)
            found[run] = np.where(costs.min(axis=1) > least + margin, best, -1)
        return found


def _median(table: Array) -> Array:
    """For each row, the median of a few of its values. It is one of them, never a mean of two."""
    some = np.sort(table[:, :: max(table.shape[1] // _MEDIAN_OF, 1)], axis=1)
    return some[:, some.shape[1] // 2]

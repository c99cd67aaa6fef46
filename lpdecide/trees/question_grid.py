"""The candidate questions. Each column is cut into bins, and a question is a set of them.

Every set is an earlier one, its *parent*, with one bin added. So the sums over all the questions
take one addition each, whether they are cuts, cuts with the empty cells, or sets of categories.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lpdecide.core.block import Block
from lpdecide.model.categories import distinct_values, positions_among
from lpdecide.model.sample import Covariate, Sample
from lpdecide.model.tree_size import Subject, TreeSize
from lpdecide.rules.tree_nodes import Question, numbers_of
from lpdecide.trees import histograms
from lpdecide.trees.cuts import cuts_among
from lpdecide.util.arrays import Array, pick, spaced
from lpdecide.util.tables import Names

# The quantiles come from about this many rows, and a cut may move by this share of a bin.
_SAMPLED_ROWS, _LEEWAY = 100_000, 1 / 16
# With this few values, every way to part them is a candidate. The commonest get bins of their own.
_ALL_SETS, _MOST_VALUES = 8, 200


class Steps(NamedTuple):
    """What the kernels need. Bins and questions are numbered across the columns.

    ``first_bin`` and ``first_question`` have an entry for each column, and then the totals.
    """

    first_bin: Array
    first_question: Array
    parent: Array
    added: Array


@dataclass(frozen=True, eq=False)
class Column:
    """``sets`` are the questions, as the bins in the order that they were added.

    A number has a bin for each interval of its ``cuts``, which may be all there are. A category has
    one for each of its ``values``, and one for any other. The last bin is for empty cells.
    """

    subject: Subject
    sets: list[tuple[int, ...]]
    cuts: Array | None = None
    has_every_cut: bool = True
    values: Names = ()

    @property
    def size(self) -> int:
        return len(self.values if self.cuts is None else self.cuts) + 2

    def question(self, at: int) -> Question:
        filled = [index for index in self.sets[at] if index != self.size - 1]
        empty_is_yes = len(filled) < len(self.sets[at])
        if self.cuts is None:
            values = tuple(self.values[index] for index in sorted(filled))
            return Question(self.subject, None, values, empty_is_yes)
        cut = float(self.cuts[filled[-1]]) if filled else None
        return Question(self.subject, cut, (), empty_is_yes)


class QuestionGrid:
    """``bins`` is (rows, columns), numbered within each column."""

    def __init__(self, size: TreeSize, sample: Sample, block: Block, loss: Array) -> None:
        """``loss`` (D, actions) on the ``block`` puts a category's many values in order."""
        self.bins = np.empty((len(sample), len(size.subjects)), np.uint16)
        self.columns: list[Column] = []
        for subject, bins in zip(size.subjects, self.bins.T, strict=True):
            if isinstance(subject, Covariate) and subject.is_category:
                self.columns.append(_of_category(subject, size.cuts, sample, bins, block, loss))
            else:
                self.columns.append(_of_number(subject, size.cuts, sample, bins))
        first_bin = np.cumsum([0, *(column.size for column in self.columns)])
        first_question = np.cumsum([0, *(len(column.sets) for column in self.columns)])
        parent, added = [], []
        for column, bin_, question in zip(self.columns, first_bin, first_question, strict=False):
            position = {bins: question + at for at, bins in enumerate(column.sets)}
            parent += [position.get(bins[:-1], -1) for bins in column.sets]
            added += [bin_ + bins[-1] for bins in column.sets]
        self.steps = Steps(first_bin, first_question, np.array(parent, int), np.array(added, int))

    def __len__(self) -> int:
        return len(self.steps.parent)

    def column_of(self, question: int) -> int:
        return int(np.searchsorted(self.steps.first_question, question, "right")) - 1

    def question(self, at: int) -> Question:
        column = self.column_of(at)
        return self.columns[column].question(at - self.steps.first_question[column])

    def members(self, at: int) -> Array:
        """Marks the bins of the question's column that say yes."""
        column = self.column_of(at)
        marks = np.zeros(self.columns[column].size, bool)
        marks[list(self.columns[column].sets[at - self.steps.first_question[column]])] = True
        return marks

    def holds(self, at: int, rows: Array) -> Array:
        return self.members(at)[self.bins[rows, self.column_of(at)]]

    def by_question(self, by_bin: Array) -> Array:
        """Sums (bins, channels) as those of each question's yes: (questions, channels)."""
        found = np.empty((len(self), by_bin.shape[1]))
        histograms.accumulate(found, by_bin, self.steps.parent, self.steps.added)
        return found

    def sums(self, rows: Array, values: Array) -> Array:
        """Of the values (rows, channels) of these rows, for each question's yes."""
        by_bin = np.zeros((1, self.steps.first_bin[-1], values.shape[1]))
        nowhere = np.zeros(len(rows), np.intp)
        histograms.add_by_bin(
            by_bin, self.bins, self.steps.first_bin, rows, nowhere, nowhere, values
        )
        return self.by_question(by_bin[0])


def _prefixes(order: Sequence[int]) -> list[tuple[int, ...]]:
    return [tuple(order[: at + 1]) for at in range(len(order))]


def _of_number(subject: Subject, most: int, sample: Sample, bins: Array) -> Column:
    numbers = numbers_of(subject, sample)
    is_empty = np.isnan(numbers)
    has_gaps = bool(is_empty.any())
    rows = np.flatnonzero(~is_empty) if has_gaps else np.arange(len(numbers))
    is_sampled = len(rows) > 2 * _SAMPLED_ROWS
    rows = rows[spaced(len(rows), len(rows) / _SAMPLED_ROWS)] if is_sampled else rows
    cuts, is_whole = cuts_among(numbers[rows], pick(sample.counts, rows), most, _LEEWAY)
    histograms.fill_bins(bins, np.ascontiguousarray(numbers), cuts)
    if is_sampled and is_whole and len(distinct := np.unique(numbers[~is_empty])) > len(cuts) + 1:
        cuts, is_whole = cuts_among(distinct, None, most, _LEEWAY)  # The sample missed a few.
        histograms.fill_bins(bins, np.ascontiguousarray(numbers), cuts)
    sets = _prefixes(range(len(cuts)))
    if has_gaps:
        bins[is_empty] = len(cuts) + 1
        sets += _prefixes([len(cuts) + 1, *range(len(cuts))])
    return Column(subject, sets, cuts, is_whole)


def _of_category(
    subject: Covariate, most: int, sample: Sample, bins: Array, block: Block, loss: Array
) -> Column:
    coded = sample.covariates[subject]
    every, rows, _ = distinct_values(subject.column, coded, sample.counts)
    values = tuple(every[at] for at in np.argsort(-rows, kind="stable")[:_MOST_VALUES])
    bins[:] = positions_among(coded, values)
    weights = np.bincount(bins, block.weight, len(values) + 2)
    # The values without a bin stay on the no branch, with those that no fitted row has.
    present = [at for at in np.flatnonzero(weights).tolist() if at != len(values)]
    if len(present) <= _ALL_SETS:
        rarer = present[1:]
        sizes = range(1, len(rarer) + 1)
        return Column(
            subject, [s for size in sizes for s in combinations(rarer, size)], values=values
        )
    costs = block.costs(loss[None]) * block.weight
    means = (
        np.array([np.bincount(bins, row, len(weights))[present] for row in costs])
        / weights[present]
    )
    order = [present[at] for at in _principal_order(means, weights[present])]
    alone = [(at,) for at in present[:most] if at != order[0]]
    return Column(subject, [*_prefixes(order[:-1]), *alone], values=values)


def _principal_order(means: Array, weights: Array) -> Array:
    """The values along the first principal component of their actions' mean losses.

    With two actions, the best set at any price of a share is a prefix of this order (Breiman).
    """
    regrets = means - means.mean(axis=0)
    centred = regrets - np.average(regrets, axis=1, weights=weights)[:, None]
    direction = np.linalg.eigh((centred * weights) @ centred.T)[1][:, -1]
    return np.argsort(direction @ centred, kind="stable")

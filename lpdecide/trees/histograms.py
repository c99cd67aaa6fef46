"""The compiled loops of the search for the tree of least cost.

A row's *values* are the cost of each action less that of the first, and then its count if leaves
have a least size. So a leaf costs the least of 0 and its summed values. A *histogram* holds those
sums for each pair of bins (b, a), where the column of a is no later than that of b. From it, the
four cells of any two questions take a few additions, so one sweep prices every tree of depth 2.
"""

from __future__ import annotations

import numpy as np

from lpdecide.util.arrays import Array
from lpdecide.util.compiled import compiled

# The cost of a leaf that has too few rows.
TOO_SMALL = 1e300


@compiled
def fill_bins(bins: Array, numbers: Array, cuts: Array) -> None:
    for row in range(len(numbers)):
        below, number = 0, numbers[row]
        for at in range(len(cuts)):
            below += cuts[at] < number
        bins[row] = below


@compiled
def accumulate(out: Array, by_bin: Array, parent: Array, added: Array) -> None:
    for question in range(len(parent)):
        for channel in range(out.shape[1]):
            before = out[parent[question], channel] if parent[question] >= 0 else 0.0
            out[question, channel] = before + by_bin[added[question], channel]


@compiled
def add_by_bin(
    out: Array, bins: Array, first_bin: Array, rows: Array, cell: Array, start: Array, values: Array
) -> None:
    """Adds values[i] to out[cell[i], each bin of rows[i], from the channel start[i] on]."""
    for at in range(len(rows)):
        for column in range(bins.shape[1]):
            place = first_bin[column] + bins[rows[at], column]
            for channel in range(values.shape[1]):
                out[cell[at], place, start[at] + channel] += values[at, channel]


@compiled
def add_pairs(histogram: Array, bins: Array, first_bin: Array, rows: Array, values: Array) -> None:
    """``values`` has an entry for every row, and those of ``rows`` are added."""
    columns, channels = bins.shape[1], values.shape[1]
    flat, width = histogram.reshape(-1), np.uint64(histogram.shape[1])
    places = np.empty(columns, np.uint64)  # An unsigned index needs no test of its sign.
    for row in rows:
        for column in range(columns):
            places[column] = (first_bin[column] + bins[row, column]) * channels
        for channel in range(channels):
            value = values[row, channel]
            for later in range(columns):
                line = places[later] * width + np.uint64(channel)
                for earlier in range(later + 1):
                    flat[line + places[earlier]] += value


@compiled
def _leaf(sums: Array, actions: int, min_rows: float) -> float:
    if min_rows > 0 and sums[actions] < min_rows:
        return TOO_SMALL
    least = 0.0
    for action in range(actions):
        least = min(least, sums[action])
    return least


@compiled
def sweep(
    histogram: Array,
    first_bin: Array,
    first_question: Array,
    parent: Array,
    added: Array,
    min_rows: float,
) -> tuple[Array, float]:
    """For each question as the root, the least cost of its two branches with up to 1 and 2 leaves:
    (2 branches, 2 sizes, questions). Also the cost of one leaf for all the rows.
    """
    questions, channels = len(parent), histogram.shape[2]
    actions = channels - (min_rows > 0)
    total, yes = np.zeros(channels), np.empty((channels, questions))
    for place in range(first_bin[1]):
        total += histogram[place, place]
    best = np.empty((2, 2, questions))
    for q in range(questions):
        for c in range(channels):
            before = yes[c, parent[q]] if parent[q] >= 0 else 0.0
            yes[c, q] = before + histogram[added[q], added[q], c]
    rest = np.empty(channels)
    for q in range(questions):
        for c in range(channels):
            rest[c] = total[c] - yes[c, q]
        best[0, 0, q] = best[0, 1, q] = _leaf(yes[:, q], actions, min_rows)
        best[1, 0, q] = best[1, 1, q] = _leaf(rest, actions, min_rows)
    by_bin = np.empty((np.diff(first_bin).max(), channels, questions))
    both = np.empty((np.diff(first_question).max() + 1, channels, questions))
    both[-1] = 0  # It stands for the parent that a first question lacks.
    cells = np.empty((4, questions))
    for column in range(len(first_bin) - 1):
        start, stop = first_question[column], first_question[column + 1]
        for place in range(first_bin[column], first_bin[column + 1]):
            for c in range(channels):
                _running_sums(
                    by_bin[place - first_bin[column], c], histogram[place], c, parent, added, stop
                )
        for q in range(start, stop):
            earlier = both[parent[q] - start if parent[q] >= 0 else len(both) - 1]
            now, more = both[q - start], by_bin[added[q] - first_bin[column]]
            cells[:, :stop] = 0
            for c in range(channels):
                is_count = c == actions
                _add_channel(
                    cells,
                    now[c],
                    earlier[c],
                    more[c],
                    yes[c],
                    q,
                    total[c],
                    stop,
                    is_count,
                    min_rows,
                )
            _keep_best(best[0, 1], best[1, 1], cells, q, stop)
    return best, _leaf(total, actions, 0.0)


@compiled
def _running_sums(
    out: Array, line: Array, channel: int, parent: Array, added: Array, stop: int
) -> None:
    running = 0.0
    for q in range(stop):
        if parent[q] != q - 1:
            running = out[parent[q]] if parent[q] >= 0 else 0.0
        running += line[np.uint64(added[q]), channel]
        out[q] = running


@compiled
def _add_channel(
    cells: Array,
    now: Array,
    earlier: Array,
    more: Array,
    yes: Array,
    second: int,
    total: float,
    stop: int,
    is_count: bool,
    min_rows: float,
) -> None:
    """Lets one action, or the count, bear on the cells of each question with the ``second``."""
    both, first_only, second_only, neither = cells[0], cells[1], cells[2], cells[3]
    its_yes, its_no = yes[second], total - yes[second]
    for q in range(stop):
        now[q] = earlier[q] + more[q]
    if is_count:
        for q in range(stop):
            both[q] = TOO_SMALL if now[q] < min_rows else both[q]
            first_only[q] = TOO_SMALL if yes[q] - now[q] < min_rows else first_only[q]
            second_only[q] = TOO_SMALL if its_yes - now[q] < min_rows else second_only[q]
            neither[q] = TOO_SMALL if its_no - yes[q] + now[q] < min_rows else neither[q]
        return
    for q in range(stop):
        both[q] = min(both[q], now[q])
        second_only[q] = min(second_only[q], its_yes - now[q])
    for q in range(stop):
        first_only[q] = min(first_only[q], yes[q] - now[q])
        neither[q] = min(neither[q], its_no - yes[q] + now[q])


@compiled
def _keep_best(under_yes: Array, under_no: Array, cells: Array, second: int, stop: int) -> None:
    """Either of two questions may be the root, and the other part its branches."""
    both, first_only, second_only, neither = cells[0], cells[1], cells[2], cells[3]
    for q in range(stop):
        under_yes[q] = min(under_yes[q], both[q] + first_only[q])
        under_no[q] = min(under_no[q], second_only[q] + neither[q])
    # Here the roles are exchanged, which makes each a least over the other questions.
    for q in range(stop):
        both[q] += second_only[q]
        neither[q] += first_only[q]
    under_yes[second] = min(under_yes[second], _least(both, stop))
    under_no[second] = min(under_no[second], _least(neither, stop))


@compiled
def _least(costs: Array, stop: int) -> float:
    """Four at a time, since a running least waits for itself."""
    a = b = c = d = costs[0]
    for at in range(0, stop - 3, 4):
        a, b = min(a, costs[at]), min(b, costs[at + 1])
        c, d = min(c, costs[at + 2]), min(d, costs[at + 3])
    for at in range(stop - stop % 4, stop):
        a = min(a, costs[at])
    return min(a, b, c, d)


@compiled
def by_leaves(best: Array, one_leaf: float) -> Array:
    """From what `sweep` gives: the least cost of depth 2 with up to 1, 2, 3 and 4 leaves."""
    costs = np.full(4, one_leaf)
    for q in range(best.shape[2]):
        for yes in range(2):
            for no in range(2):
                costs[1 + yes + no] = min(costs[1 + yes + no], best[0, yes, q] + best[1, no, q])
    for size in range(1, 4):
        costs[size] = min(costs[size], costs[size - 1])
    return costs

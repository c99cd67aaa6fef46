"""Heat maps: the rule of a table, and the confusion table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from lpdecide.errors import InputError
from lpdecide.plot import style
from lpdecide.plot.fonts import labels
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array
from lpdecide.util.text import percent

_MOST_NAMED = 50
_MOST_NUMBERED = 30
_MOST_IN_FULL = 8


def confusion(result: Evaluation, ax: Axes | None = None) -> Axes:
    """The confusion table: the share of each true class that gets each action.

    Parameters
    ----------
    result : Solution or Evaluation
        For new rows, pass a solution's ``held_out``.
    ax : matplotlib Axes, optional
    """
    problem = style.expect(result, Evaluation, "confusion").problem
    if not problem.classes:
        raise InputError("confusion: the table is by class, and values have none")
    with style.canvas(ax, "What is done with each true class (% of the class)") as ax:
        _heat_map(ax, result.given_class, problem.classes, problem.actions, "true class")
    return ax


def draw_table(rule: Rule, ax: Axes) -> None:
    matrix, title = rule.matrix, "measurement"
    if len(matrix) > _MOST_NAMED:
        matrix = matrix[np.argsort(matrix.argmax(axis=1), kind="stable")]
        title = f"{len(matrix):,} measurements, sorted by action"
    _heat_map(ax, matrix, rule.measurements, rule.actions, title)


def _heat_map(
    ax: Axes, shares: Array, rows: Sequence[object], actions: Sequence[object], title: str
) -> None:
    # Small shares are the errors, which a square-root scale keeps visible.
    scale = PowerNorm(0.5, 0, 1)
    image = ax.imshow(shares, cmap="Blues", norm=scale, aspect="auto", interpolation="nearest")
    size = 10 if max(shares.shape) <= 15 else 8
    down, across = (labels(names) if len(names) <= _MOST_NAMED else [] for names in (rows, actions))
    longest = max(map(len, across), default=0)
    slanted = longest > 2 and longest * len(across) > 48
    ax.set_yticks(range(len(down)), down, fontsize=size)
    ax.set_xticks(range(len(across)), across, fontsize=size)
    for text in ax.get_xticklabels() if slanted else ():
        text.set(rotation=35, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0)
    style.name_axes(ax, "action" if across else f"{len(actions):,} actions", title)
    if max(shares.shape) <= _MOST_NUMBERED:
        _numbers(ax, shares, size)
    else:
        ax.figure.colorbar(image, ax=ax, format=style.percentages())
    height = max(1.2 + 0.45 * min(len(rows), 7), 1.2 + 0.22 * len(down))
    width = max(7.2, 0.26 * len(across) + 0.07 * max(map(len, down), default=0))
    style.resize(ax, width, height + 0.04 * longest * slanted)


def _numbers(ax: Axes, shares: Array, size: int) -> None:
    """In a wide table there is room for whole percentages only."""
    in_full = shares.shape[1] <= _MOST_IN_FULL
    for row, column in np.argwhere(shares >= (0 if in_full else 0.005)):
        share = shares[row, column]
        ax.text(
            column,
            row,
            percent(share) if in_full else f"{100 * share:.0f}",
            color="white" if share > 0.42 else style.INK,
            fontsize=size - (not in_full),
            ha="center",
            va="center",
            in_layout=False,
        )

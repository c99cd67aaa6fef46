"""A rule on the number line: the densities, the region of each action, and the errors."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lpdecide.core.steps import Steps
from lpdecide.densities.line import Line
from lpdecide.model.measures import wrong_actions
from lpdecide.model.problem import Problem
from lpdecide.plot import style
from lpdecide.plot.fonts import labels
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import digits_for

_CELLS, _MOST_MARKED = 300, 6
_ERROR_HATCHES = ("...", "|||", "xxx", "---")


def draw_densities(
    regions: Steps, actions: Names, line: Line, problem: Problem, variable: str, ax: Axes
) -> None:
    edges = edges_for(line, regions.cuts)
    middles = (edges[1:] + edges[:-1]) / 2
    # Mean heights over cells stay finite at a pole, and are the probabilities of single counts.
    heights = line.masses(edges)[1:-1] / np.diff(edges)[:, None]
    if problem.prior is not None:
        heights = heights * problem.prior
    cuts = regions.cuts[(edges[0] < regions.cuts) & (regions.cuts < edges[-1])]
    spans = np.concatenate([edges[:1], cuts, edges[-1:]])
    areas = style.stack(ax, spans, regions.shares((spans[1:] + spans[:-1]) / 2).T, 0.16)
    entries = [(area, f"decide {name}") for area, name in style.area_legend(areas, actions)]
    draw_cuts(ax, cuts, line)
    stairs = np.repeat(edges, 2)[1:-1]
    for index, (name, curve) in enumerate(zip(labels(problem.classes), heights.T, strict=True)):
        points = (stairs, np.repeat(curve, 2)) if line.is_discrete else (middles, curve)
        entries.append((ax.plot(*points, **style.line_style(index))[0], f"class {name}"))
    errors = heights.T * (wrong_actions(problem.classes, actions) @ regions.shares(middles))
    for index, (name, missed) in enumerate(zip(labels(problem.classes), errors, strict=True)):
        if missed.any():
            colour, hatch = (
                style.line_style(index)["color"],
                _ERROR_HATCHES[index % len(_ERROR_HATCHES)],
            )
            look: dict[str, Any] = {
                "facecolor": colour,
                "edgecolor": style.INK,
                "hatch": hatch,
                "lw": 0,
            }
            entries.append(
                (ax.fill_between(stairs, np.repeat(missed, 2), alpha=0.7, **look), f"{name} missed")
            )
    ax.set_xlim(edges[0], edges[-1])
    ax.set_ylim(0, 1.15 * heights.max() or 1)
    if line.is_discrete:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    height = "probability" if line.is_discrete else "density"
    style.name_axes(ax, variable, height + " times prior" * (problem.prior is not None))
    style.legend(ax, entries)


def draw_cuts(ax: Axes, cuts: Array, line: Line) -> None:
    """A line at each threshold, with its value."""
    place = ax.get_xaxis_transform()
    ax.vlines(cuts, 0, 1, transform=place, color=style.INK, lw=0.8)
    for at, cut in enumerate(cuts if len(cuts) <= _MOST_MARKED else ()):
        digits = digits_for(cut, 100 * line.spread) if abs(cut) > 100 * line.spread else 4
        side = "right" if len(cuts) > 1 and at % 2 == 0 else "left"
        ax.text(cut, 0.99, f" {cut:.{digits}g} ", transform=place, size=9, ha=side, va="top")


def edges_for(line: Line, cuts: Array) -> Array:
    """Cells over the bulk of the classes, and over any boundary that is not far outside it."""
    low, high = line.plot_range()
    width = high - low
    near = cuts[(low - width < cuts) & (cuts < high + width)]
    ends = np.concatenate([[low, high], near - width / 20, near + width / 20])
    ends = ends.clip(line.supports.min(), line.supports.max())
    edges = np.linspace(ends.min(), ends.max(), _CELLS + 1)
    return np.union1d(np.floor(edges) + 0.5 if line.is_discrete else edges, near)

"""Each class's posterior along one measurement."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lpdecide.densities.line import Line
from lpdecide.errors import InputError
from lpdecide.plot import style
from lpdecide.plot.densities import draw_cuts, edges_for
from lpdecide.plot.fonts import labels
from lpdecide.results.evaluation import Evaluation


def posteriors(result: Evaluation, ax: Axes | None = None) -> Axes:
    """P(class | measurement) for one measurement, with the rule's chance of error at each point.

    For a maximin solution they are under the worst prior.

    Parameters
    ----------
    result : Solution or Evaluation
    ax : matplotlib Axes, optional
    """
    problem = style.expect(result, Evaluation, "posteriors").problem
    if not isinstance(line := problem.source, Line):
        raise InputError("posteriors: this plot is for the densities of one measurement")
    (steps,) = result.rule.form.steps
    edges = edges_for(line, steps.cuts)
    points = (edges[1:] + edges[:-1]) / 2
    points = np.unique(points.round()) if line.is_discrete else points
    working = result.working(points)
    is_worst = getattr(result, "worst_prior", None)
    title = "The posteriors under the worst prior" if is_worst else "The posteriors"
    with style.canvas(ax, title) as ax:
        entries: list[tuple[Any, str]] = []
        marker = "o" if line.is_discrete and len(points) < 40 else ""
        for at, name in enumerate(labels(problem.classes)):
            chances = working.posterior[:, at]
            (curve,) = ax.plot(points, chances, marker=marker, **style.line_style(at))
            entries.append((curve, f"class {name}"))
        if working.assigns:
            error = ax.fill_between(
                points, working.error, step="mid", color=style.INK, alpha=0.2, lw=0
            )
            entries.append((error, "chance of error"))
        draw_cuts(ax, steps.cuts[(edges[0] < steps.cuts) & (steps.cuts < edges[-1])], line)
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1.1))
        ax.set_yticks(np.linspace(0, 1, 6))
        ax.yaxis.set_major_formatter(style.percentages())
        variable = "count" if line.is_discrete else "measurement"
        style.name_axes(ax, variable, f"probability given the {variable}")
        style.legend(ax, entries)
    return ax

"""The frontier of a sweep."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lpdecide.api import Solver
from lpdecide.densities.line import Line
from lpdecide.errors import LpdecideError
from lpdecide.plot import style
from lpdecide.plot.fonts import labels
from lpdecide.results.objective_words import in_objective, is_rate, objective_title
from lpdecide.sweeps.result import Sweep
from lpdecide.sweeps.stepping import Step, attempt
from lpdecide.util.text import fold

_MOST_POINTS, _MOST_ADDED = 2_000, 12
# A chord that leaves the curve by this share of its height can be seen.
_SEEN = 0.005
# A line this many heights of the curve away would flatten it.
_FAR = 2
# A longer table has more corners than the eye can tell from the line through the steps.
_MOST_MEASUREMENTS = 30
_WITHOUT_RULE = {"infeasible": ("x", style.RED), "error": ("^", style.GREY)}


def frontier(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """The objective against the swept bound, with the chosen point and the steps without a rule.

    For labels or a trial it is the value on new rows, with a band. Other lines show the constant
    actions, the baseline, and the same spending on rows drawn at random.

    Parameters
    ----------
    sweep : Sweep
    ax : matplotlib Axes, optional
    """
    limit = style.expect(sweep, Sweep, "frontier").limit
    with style.canvas(ax, sweep.problem.name or f"What the limit on {limit.measure} costs") as ax:
        entries = _held_out(ax, sweep) if sweep.has_held_out else _curve(ax, sweep)
        entries += [*_diagonal(ax, sweep), *_references(ax, sweep)]
        for status, (marker, colour) in _WITHOUT_RULE.items():
            if bounds := [step.bound for step in sweep.steps if step.status == status]:
                floor, place = [0.03] * len(bounds), ax.get_xaxis_transform()
                (marks,) = ax.plot(bounds, floor, marker, color=colour, transform=place)
                entries.append((marks, "no rule found" if status == "error" else status))
        if (chosen := sweep.chosen) is not None:
            mark = ax.axvline(chosen.bound, color=style.GREY, ls=":")
            outcome = chosen.status
            if chosen.value is not None:
                new = chosen.held_out
                value, interval = (new.value, new.interval) if new else (chosen.value, None)
                (mark,) = ax.plot(chosen.bound, value, **style.STAR)
                outcome = in_objective(sweep, value, interval).number
            entries.append((mark, f"chosen: {limit.measure.shown(chosen.bound)}\n({outcome})"))
        side = "at most" if limit.sense == "<=" else "at least"
        style.name_axes(ax, f"{limit.measure} {side}", objective_title(sweep))
        if limit.measure.is_rate:
            ax.xaxis.set_major_formatter(style.percentages())
        if is_rate(sweep):
            ax.yaxis.set_major_formatter(style.percentages())
        ax.grid(alpha=0.25)
        style.legend(ax, entries)
    return ax


def _held_out(ax: Axes, sweep: Sweep) -> list[tuple[Any, str]]:
    columns, bounds = sweep.columns(), sweep.bounds
    value, low, high = (np.array(columns[name], float) for name in ("held_out", "low", "high"))
    band = ax.fill_between(bounds, low, high, color=style.BLUE, alpha=0.15, lw=0)
    (line,) = ax.plot(bounds, value, ".-", color=style.BLUE, lw=2)
    return [(line, "on new rows"), (band, "95% interval\nat each bound")]


def _references(ax: Axes, sweep: Sweep) -> list[tuple[Any, str]]:
    """One that lies far off the curve's worse side is named with its value, and not drawn."""
    entries, at_random = [], np.array([step.untargeted for step in sweep.steps], float)
    sign, (low, high) = sweep.goal.objective.sign(sweep.problem), ax.get_ylim()
    worst = (low if sign > 0 else high) - sign * _FAR * (high - low)
    if (sign * at_random >= sign * worst).any():
        (line,) = ax.plot(sweep.bounds, at_random, "-.", color=style.GREY)
        entries.append((line, "the same spending\nat random"))
    for at, each in enumerate(sweep.references, 1):
        look, name = style.line_style(at) | {"lw": 1.3}, labels([each.name])[0]
        if sign * each.value >= sign * worst:
            entries.append((ax.axhline(each.value, **look), name))
        else:
            entries.append(
                (Line2D([], [], ls=""), f"{name}: {sweep.figure(each.value)}\n(off the scale)")
            )
    return entries


def _diagonal(ax: Axes, sweep: Sweep) -> list[tuple[Any, str]]:
    """On a ROC curve, what a rule reaches that takes no notice of the measurement."""
    swept, objective = sweep.limit.measure, sweep.goal.objective.measure
    if objective is None or swept.kind != "false_alarm" or objective.kind not in ("recall", "miss"):
        return []
    if fold(swept.base.name) != fold(objective.base.name):
        return []
    ends = np.array([sweep.bounds[0], sweep.bounds[-1]])
    heights = ends if objective.kind == "recall" else 1 - ends
    return [(ax.plot(ends, heights, ":", color=style.GREY)[0], "guessing")]


def _at_bends(sweep: Sweep) -> list[Step]:
    """The steps, and for densities more where the prices show that the curve leaves its chords."""
    steps = sorted(filter(None, [*sweep.steps, sweep.chosen]), key=lambda step: step.bound)
    if not isinstance(sweep.problem.source, Line) or sweep.goal.deterministic:
        return steps
    solver, height = Solver(sweep.problem), np.ptp([x for x in sweep.values if x is not None])

    def bend(left: Step, right: Step) -> float:
        if left.value is None or right.value is None or left.price is None or right.price is None:
            return 0.0
        turn = abs(left.price - right.price) * (right.bound - left.bound) / 4
        return min(turn, abs(left.value - right.value))

    for _ in range(_MOST_ADDED):
        bends = [bend(*pair) for pair in pairwise(steps)]
        if bends[at := int(np.argmax(bends))] <= _SEEN * height:
            break
        middle = sweep.limit.at(steps[at].bound / 2 + steps[at + 1].bound / 2)
        steps.insert(at + 1, attempt(solver, sweep.goal, middle))
    return steps


def _curve(ax: Axes, sweep: Sweep) -> list[tuple[Any, str]]:
    if all(value is None for value in sweep.values):
        ax.set_yticks([])
        return []
    corners, source = None, sweep.problem.source
    if 0 < len(source.measurements) <= _MOST_MEASUREMENTS:
        with suppress(LpdecideError):
            corners = sweep.breakpoints
    if sweep.curve is not None:
        some = np.unique(np.linspace(0, len(sweep.curve) - 1, _MOST_POINTS).astype(int))
        (line,) = ax.plot(
            sweep.curve.bounds[some], sweep.curve.values[some], color=style.BLUE, lw=2
        )
        return [(line, "best possible")]
    if corners:
        (line,) = ax.plot(*np.transpose(corners), "o-", color=style.BLUE, lw=2, ms=5)
        return [(line, "best possible\n(exact corners)")]
    # A rule that never draws is still allowed at a looser bound, but nothing between two is.
    stairs = "steps-post" if sweep.limit.sense == "<=" else "steps-pre"
    points = {step.bound: step.value for step in _at_bends(sweep)}
    (line,) = ax.plot(
        sorted(points),
        np.array([points[bound] for bound in sorted(points)], float),
        ".-",
        color=style.BLUE,
        lw=2,
        drawstyle=stairs if sweep.goal.deterministic else "default",
    )
    proved = all(step.status != "feasible" for step in sweep.steps)
    basis = "\non the fitted rows" * sweep.problem.labelled
    return [(line, ("best possible at each dot" if proved else "best found") + basis)]

"""How else a course states an optimum: by likelihood ratio, as a mixture, or by its priors."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.priors import worst_prior
from lpdecide.densities.line import Line
from lpdecide.densities.normals import Normals
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import judged_by_class, prior_bounds
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array

_MOST_CLASSES, _MOST_ACTIONS, _MOST_MEASUREMENTS = 8, 12, 2_000
# A rule is named by its place in the list of all rules, so only where that list is this short.
_MOST_RULES = 100_000
# A narrower range of priors may be rounding error.
_WIDE = 1e-4


def likelihood_ratio(problem: Problem, rule: Rule) -> dict[str, Any] | None:
    """Thresholds on p(d | second class) / p(d | first class), if they give the rule's actions.

    Divided by p(d | first class), each action's priced loss is a line in that ratio.
    """
    source = problem.source
    if len(problem.classes) != 2 or len(problem.actions) > _MOST_ACTIONS:
        return None
    points: Any
    if len(source.measurements) > 1:
        points = list(source.measurements)
    elif isinstance(source, Line):
        knots = source.knots
        points = np.ceil(knots) if source.is_discrete else knots[1:] / 2 + knots[:-1] / 2
    elif isinstance(source, Normals):
        low, high = source.plot_range()
        points = np.linspace(low, high, 101)
    else:
        return None
    read = rule.reader.read(points, None, None)
    evidence = rule.reader.evidence(read)
    costs = evidence.costs(rule.priced)
    room = tol.WIDEST_TIE * evidence.costs(np.abs(rule.priced)).max(axis=0)
    if ((rule.shares(read) > 0) & (costs > costs.min(axis=0) + room)).any():
        return None
    levels, slopes = rule.priced[0] * problem.class_mass[:, None]
    chosen, thresholds = [int(np.lexsort((slopes, levels))[0])], []
    while len(flatter := np.flatnonzero(slopes < slopes[chosen[-1]])):
        crossings = (levels[flatter] - levels[chosen[-1]]) / (slopes[chosen[-1]] - slopes[flatter])
        first = np.lexsort((slopes[flatter], crossings))[0]
        thresholds.append(float(crossings[first]))
        chosen.append(int(flatter[first]))
    # Between two actions with the same line, the ratio does not decide.
    lines = np.column_stack([levels, slopes])
    is_alike = np.isclose(lines[:, None], lines[chosen], rtol=tol.WIDEST_TIE, atol=0).all(axis=2)
    if not thresholds or is_alike.sum() > len(chosen):
        return None
    actions = [problem.actions[at] for at in chosen]
    return {
        "of": problem.classes[1],
        "over": problem.classes[0],
        "thresholds": thresholds,
        "actions": actions,
    }


def rule_number(choices: Iterable[int], actions: int) -> int:
    """Its place in `enumerate_rules`, from 0. The choices are its digits in base ``actions``."""
    number = 0
    for choice in choices:
        number = number * actions + int(choice)
    return number


def mixture(problem: Problem, rule: Rule) -> list[dict[str, Any]] | None:
    """A table's rule that draws, as deterministic rules with weights. One draw serves every row."""
    source, actions = problem.source, len(problem.actions)
    if not source.measurements or source.rows * np.log(actions) > np.log(_MOST_RULES + 0.5):
        return None
    running = rule.matrix.cumsum(axis=1)
    ends = sorted({0.0, 1.0, *running.ravel().clip(0, 1).round(12).tolist()})
    parts = []
    for low, high in pairwise(ends):
        choices = (running <= (low + high) / 2).sum(axis=1)
        chosen = dict(
            zip(source.measurements, (problem.actions[at] for at in choices), strict=True)
        )
        name = f"f{rule_number(choices, actions) + 1}"
        parts.append({"name": name, "weight": high - low, "rule": chosen})
    return parts if len(parts) > 1 else None


def worst_priors(
    problem: Problem, goal: Goal, rule: Rule, tally: Array
) -> dict[Hashable, list[float]] | None:
    """The range of each class's worst prior, for a table where more than one prior is worst.

    By complementary slackness, a prior is worst just if the optimal rule is a Bayes rule for it,
    and does no better there than it guarantees.
    """
    source, classes = problem.source, len(problem.classes)
    if not isinstance(source, Table) or goal.limits or goal.deterministic:
        return None
    if source.rows > _MOST_MEASUREMENTS or classes > _MOST_CLASSES or not problem.class_mass.all():
        return None
    row, action = np.nonzero(rule.matrix)
    likelihood, bounds = source.block.x * problem.per_class, prior_bounds(problem, goal)
    excess = likelihood[row, None] * (problem.loss.T[action, None] - problem.loss.T)
    excess = _on_one_scale(excess.reshape(-1, classes))
    # Two actions that share a row give one equation. Most often those settle the prior.
    equations = excess[(rule.matrix[row] > 0).ravel()]
    if len(equations) and np.linalg.matrix_rank(equations, tol.PRINTED) >= classes - 1:
        return None
    losses = -goal.objective.sign(problem) * judged_by_class(problem, goal, tally)
    shortfall = (worst_prior(losses, bounds) @ losses - losses) / (np.ptp(problem.loss) or 1)
    shortfall[np.abs(shortfall) < tol.OPTIMAL] = 0
    matrix = np.vstack([excess, _on_one_scale(shortfall[None])])
    from lpdecide.lp.backends import minimiser  # scipy takes longer to load than a table to solve.

    capped, sums_to_one = (matrix, np.zeros(len(matrix))), (np.ones((1, classes)), np.ones(1))
    ranges = []
    for at, unit in enumerate(np.eye(classes)):
        lowest, highest = (minimiser(cost, capped, sums_to_one, *bounds) for cost in (unit, -unit))
        if lowest is None or highest is None:
            return None
        ranges.append([float(lowest[at]) + 0.0, float(highest[at]) + 0.0])
    is_range = np.ptp(ranges, axis=1).max() > _WIDE
    return dict(zip(problem.classes, ranges, strict=True)) if is_range else None


def _on_one_scale(rows: Array) -> Array:
    return rows / (np.abs(rows).max(axis=1, keepdims=True) + tol.TINY)

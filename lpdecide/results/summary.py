"""The figures and sentences of a result, in the user's names. The text and the page share them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.problem import Problem
from lpdecide.results.elements import Statistic
from lpdecide.results.expected_gap import GapCost
from lpdecide.results.figures import Figures, LimitResult, Solved
from lpdecide.results.saving import Saving
from lpdecide.util.text import figure, joined, listing, percent, printable, shown

_MOST_CLASSES = 8
# The numbers that it may take to count every constant action.
_MOST_CONSTANT = 10_000_000


class Asked(Protocol):
    """A result or a sweep."""

    @property
    def problem(self) -> Problem: ...

    @property
    def goal(self) -> Goal: ...


def objective_name(result: Asked) -> str:
    """Such as "expected loss", or the measure."""
    objective = result.goal.objective
    if objective.measure is not None:
        return printable(objective.measure)
    word = "regret" if objective.kind == REGRET else result.problem.payoff.word
    name = "accuracy" if _is_accuracy(result) else f"expected {word}"
    return name + (" under the worst prior" if objective.is_worst_case else "")


def objective_word(result: Asked) -> str:
    """The objective as its user would say it: on losses, maximin is minimax."""
    objective = result.goal.objective
    is_minimax = objective.kind == "maximin" and result.problem.payoff.is_loss
    return "minimax" if is_minimax else printable(objective)


def is_rate(result: Asked) -> bool:
    """Whether the objective is shown as a percentage."""
    measure = result.goal.objective.measure
    return _is_accuracy(result) if measure is None else measure.is_rate


def _is_accuracy(result: Asked) -> bool:
    return result.problem.is_accuracy and result.goal.objective.kind != REGRET


def objective_figure(result: Asked, value: float | None) -> str:
    return percent(value) if is_rate(result) else figure(value)


def objective_statistic(result: Figures) -> Statistic:
    return Statistic.of(partial(objective_figure, result), result.value, result.interval)


def improving_verb(result: Asked) -> str:
    """What a looser limit does to the objective."""
    return "adds" if result.goal.objective.sign(result.problem) > 0 else "saves"


def limit_statistic(result: LimitResult, brief: bool = False) -> Statistic:
    """The limit's measure, with a verdict if it is not met. A ``brief`` verdict fits in a cell."""
    if result.met:
        verdict = ""
    elif result.broken:
        verdict = "BROKEN"
    elif brief:
        side = "over" if result.limit.sense == "<=" else "under"
        verdict = f"{side}, within sampling error"
    else:
        verdict = "beyond the bound, but within sampling error"
    return Statistic.of(result.limit.measure.shown, result.value, result.interval, verdict=verdict)


def slack_words(result: LimitResult) -> str:
    if result.slack is None:
        return "-"
    if result.slack <= tol.OPTIMAL_INTEGRATED * abs(result.limit.bound):
        return "none"
    return _points(result.slack, 4) if result.limit.measure.is_rate else figure(result.slack)


def price_words(solution: Solved, index: int) -> str:
    """What loosening a limit is worth: by solving again where that is quick, else as a slope."""
    result, step = solution.limits[index], solution.one_point_looser.get(index)
    verb = improving_verb(solution)
    if step is not None:
        return f"one point looser {verb} {_amount(solution, step)}" if step > 0 else ""
    if not result.price or solution.status != "optimal":
        return ""
    measure, volume = result.limit.measure, solution.problem.volume
    if measure.is_rate:
        return f"at the margin, loosening {verb} {_amount(solution, result.price / 100)} per point"
    worth = _amount(solution, result.price)
    if measure.base.kind != "mean" and solution.goal.objective.kind == "bayes" and volume:
        worth = f"{figure(result.price * volume, 3)} in total {solution.problem.payoff.word}"
    return f"at the margin, loosening {verb} {worth} per unit"


def _amount(solution: Solved, change: float) -> str:
    if not is_rate(solution):
        return f"{figure(change, 3)} in {objective_name(solution)}"
    return f"{_points(change, 3)} of {objective_name(solution)}"


def _points(difference: float, digits: int) -> str:
    """A difference of two rates, in percentage points."""
    number = figure(100 * difference, digits)
    return f"{number} point" if number == "1" else f"{number} points"


def share_words(shares: Mapping[Hashable, float]) -> str:
    return ", ".join(f"{shown(name)} {percent(share)}" for name, share in shares.items())


def proof_words(solution: Solved) -> str:
    how, size = f"{solution.method}, by {solution.backend}", solution.goal.tree
    trees = f"tree of {size} on these cuts"
    if solution.status == "optimal":
        if size is not None:
            return f"Proved optimal: no {trees} is better."
        within = f", to within {figure(solution.gap, 1)}" if solution.gap else ""
        return f"Proved optimal{within} ({how})."
    met = "The limits are met. " if solution.goal.limits else ""
    if solution.gap is None:
        form = "rule" if size is None else "tree"
        return f"{met}Nothing proves that this {form} is the best ({how})."
    better = f"is better by more than {figure(solution.gap, 2)}"
    return f"{met}No rule {better} ({how})." if size is None else f"{met}No {trees} {better}."


def simplicity(solution: Solved) -> list[str]:
    """What being a tree costs."""
    if (cost := solution.tree_cost) is None:
        return []
    tree = f"this tree of {cost.leaves} {'leaf' if cost.leaves == 1 else 'leaves'}"
    tree = f"on new rows, {tree}" if solution.held_out else tree
    ours, best = (objective_figure(solution, x) for x in (cost.value, cost.unrestricted_value))
    figures = f"its {objective_name(solution)} is {ours}, against {best}"
    if solution.goal.objective.sign(solution.problem) * (cost.value - cost.unrestricted_value) >= 0:
        return [f"{tree} does as well as the best rule without a tree: {figures}"]
    if cost.kept is None or cost.kept < 0:
        return [f"{tree} does less well than the best rule without a tree: {figures}"]
    kept = f"{min(round(100 * cost.kept), 99)}%"
    return [f"{tree} keeps {kept} of what the best rule gains over a constant action: {figures}"]


def new_rows_method(solution: Solved) -> str:
    how = (
        "counted on the rows that tested the rule" if solution.goal.guarantee else "cross-validated"
    )
    return f"{how}, with 95% intervals"


def working_title(solution: Solved) -> str:
    title = "Working, under the worst prior" if solution.worst_prior else "Working"
    return f"{title}, before the prices of the limits" if solution.goal.limits else title


def restated(solution: Solved) -> list[str]:
    """The rule in the other forms that a course uses, or what its form costs."""
    lines = []
    if ratio := solution.likelihood_ratio:
        first, *others = map(shown, ratio["actions"])
        pairs = zip(others, ratio["thresholds"], strict=True)
        above = ", ".join(f"{action} above {figure(threshold)}" for action, threshold in pairs)
        of, over = (f"p(d | {shown(ratio[key])})" for key in ("of", "over"))
        below = f"{first} below {figure(ratio['thresholds'][0])}"
        lines.append(f"by the likelihood ratio {of} / {over}: {below}, {above}")
    lines += simplicity(solution)
    if parts := solution.mixture:
        each = (
            f"{percent(part['weight'])} {part['name']} "
            f"({', '.join(map(shown, part['rule'].values()))})"
            for part in parts
        )
        lines.append(f"as a mixture of deterministic rules: {' and '.join(each)}")
    return lines


def savings(solution: Figures) -> list[Statistic]:
    """The saving over the baseline in the objective's unit, and then its total for the volume."""
    if (saving := solution.saving) is None:
        return []
    each = saving_statistic(solution, saving)
    if saving.total is None:
        return [each]
    rows = f"over {figure(solution.problem.volume, 7)} rows"
    total_unit = f"more right {rows}" if is_rate(solution) else rows
    return [
        replace(each, unit=each.unit or "a row"),
        Statistic.of(figure, saving.total, saving.total_interval, total_unit),
    ]


def saving_statistic(result: Asked, saving: Saving) -> Statistic:
    in_points = is_rate(result)

    def show(value: float) -> str:
        return figure(100 * value if in_points else value, 4)

    return Statistic.of(show, saving.value, saving.interval, "points" if in_points else "")


def cost_of_limits(solution: Solved) -> list[str]:
    """The value beside that with no limits, which takes one more solve."""
    if not solution.limits or solution.value is None or solution.value_without_limits is None:
        return []
    rows = "on the fitted rows " if solution.problem.labelled else ""
    limited = objective_figure(solution, solution.value)
    free = objective_figure(solution, solution.value_without_limits)
    name = objective_name(solution)
    return [f"{rows}the {name} is {limited}, and with no limits it would be {free}"]


def gap_warnings(solution: Solved) -> list[str]:
    """A few lines on each parity limit that the rows cannot pin down."""
    return [line for cost in solution.gap_costs for line in _gap_lines(solution, cost)]


def _gap_lines(solution: Solved, gap: GapCost) -> list[str]:
    shown_as, limit = gap.limit.measure.shown, printable(gap.limit)
    together = ", with the other limits on parity," if len(solution.gaps) > 1 else ""
    if gap.cost is None:
        outcome = "A constant action is mixed in to hold it on new rows."
    else:
        outcome = f"Holding it on new rows{together} costs {_amount(solution, gap.cost)}."
    bounds = f"A bound of {shown_as(gap.free_bound)} would cost next to nothing"
    if gap.supported_cost is not None and gap.supported_bound != gap.free_bound:
        cost = _amount(solution, gap.supported_cost)
        bounds += f", and one of {shown_as(gap.supported_bound)} would cost {cost}"
    cause = f"Too few rows in: {listing(gap.small_groups)}. Bring more, or merge groups."
    if gap.limit.bound == (1 if gap.limit.measure.kind == "ratio" else 0):
        cause = "No number of rows can show that groups are exactly equal."
    return [
        f"These rows cannot pin down {limit}. {outcome}",
        cause,
        f"{bounds}. For a limit on these rows alone, set confidence: fitted.",
    ]


def constant_words(result: Figures) -> list[str]:
    """For rows, the best that can be done without looking at them. A trial has its own table."""
    problem = result.problem
    is_quick = (
        len(problem.actions) * np.prod(problem.shape) * (1 + len(result.limits)) <= _MOST_CONSTANT
    )
    if (
        not (problem.source.has_columns and is_quick and result.has_objective)
        or problem.inputs.trial
    ):
        return []
    if (best := result.best_constant) is None:
        return ["no constant action meets the limits"] if result.limits else []
    within = " within the limits" if result.limits else ""
    value = f"{objective_name(result)} {objective_figure(result, best[1])}"
    return [f"the best constant action{within} is {shown(best[0])}, with {value}"]


def comparisons(solution: Solved) -> list[str]:
    """What never drawing costs, what information is worth, and which priors are worst."""
    lines = constant_words(solution)
    if solution.randomised_value is not None and solution.value is not None:
        cost = objective_figure(solution, abs(solution.value - solution.randomised_value))
        drawing = objective_figure(solution, solution.randomised_value)
        lines.append(
            f"this deterministic rule is {cost} worse than a randomised one, which has {drawing}"
        )
    if worth := solution.information:
        lines.append(f"value of the measurement (EVSI): {figure(worth['measurement'])}")
        lines.append(f"value of perfect information (EVPI): {figure(worth['perfect'])}")
    if ranges := solution.worst_prior_range:
        parts = [
            f"{shown(c)} {percent(low)} to {percent(high)}" for c, (low, high) in ranges.items()
        ]
        lines.append(f"a range of priors is equally bad: {', '.join(parts)}")
    if prior := solution.worst_prior:
        heaviest = sorted(prior, key=lambda name: -prior[name])[:_MOST_CLASSES]
        parts = [f"{shown(name)} {percent(prior[name])}" for name in heaviest]
        start = "one of them: " if ranges else "the worst prior: "
        lines.append(start + joined(parts, len(prior)))
    return lines

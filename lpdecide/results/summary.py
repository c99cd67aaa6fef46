"""The figures and sentences of a result, in the user's names. The text and the page share them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Measure
from lpdecide.model.problem import Problem
from lpdecide.results.elements import Statistic, within_ends
from lpdecide.results.expected_gap import GapCost
from lpdecide.results.figures import Figures, LimitResult, constants_are_quick
from lpdecide.results.objective_words import (
    Asked,
    beside_objective,
    difference,
    improving_verb,
    in_points,
    is_rate,
    objective_figure,
    objective_name,
    objective_unit,
)
from lpdecide.results.saving import Saving
from lpdecide.results.solved import Solved
from lpdecide.rules import describe
from lpdecide.rules.words import Description
from lpdecide.util.text import figure, joined, listing, percent, printable, shown

_MOST_CLASSES, _MOST_ACTIONS = 8, 5
# With more numbers than this, rows lie so close that a cut-off needs its digits.
_MOST_READ = 1_000_000


def limit_statistic(result: LimitResult, brief: bool = False, promise: str = "") -> Statistic:
    """The limit's measure, with a verdict. A ``brief`` one fits in a cell.

    ``promise`` is the verdict on a limit that was set to hold on new rows, unless it is broken.
    """
    limit, measure = result.limit, result.limit.measure

    def side(value: float) -> object:
        is_within = promise or limit.slack(value) >= -tol.PRINTED * abs(limit.bound)
        return is_within, within_ends(value) if measure.is_rate else np.sign(value)

    if result.broken:
        verdict = "BROKEN"
    elif promise and result.value is not None:
        verdict = promise
    elif result.met:
        is_close = any(limit.slack(end) < 0 for end in result.interval or ())
        verdict = "" if result.value is None else "holds" + ", but not by a clear margin" * is_close
    elif brief:
        verdict = f"{'over' if limit.sense == '<=' else 'under'}, within sampling error"
    else:
        verdict = "beyond the bound, but within sampling error"
    return Statistic.of(measure.shown, result.value, result.interval, "", verdict, side)


def promise_verdict(solution: Solved) -> str:
    """How the limits of a learned rule hold on new rows; empty if nothing is promised."""
    if level := solution.goal.guarantee:
        return f"holds with {percent(level)} confidence"
    return "" if solution.goal.confidence == FITTED else "holds on average"


def slack_words(result: LimitResult) -> str:
    if result.slack is None:
        return "-"
    if result.slack <= tol.OPTIMAL_INTEGRATED * abs(result.limit.bound):
        return "none"
    return in_points(result.slack, 4) if result.limit.measure.is_rate else figure(result.slack)


def price_words(solution: Solved, index: int) -> str:
    """What loosening a limit is worth: by solving again where that is quick, else as a slope."""
    result, step = solution.limits[index], solution.one_point_looser.get(index)
    verb = improving_verb(solution)
    if step is not None:
        return f"one point looser {verb} {_amount(solution, step)}" if step > 0 else ""
    if not result.price or solution.status != "optimal":
        return ""
    measure = result.limit.measure
    worth = marginal_amount(solution, measure, result.price)
    if not _is_in_total(solution, measure):
        worth += f" {'of' if is_rate(solution) else 'in'} {objective_name(solution)}"
    return f"at the margin, loosening {verb} {worth} per {'point' if measure.is_rate else 'unit'}"


def marginal_amount(result: Asked, measure: Measure, price: float) -> str:
    """What a price comes to for a point of a rate, or a unit of anything else."""
    if measure.is_rate:
        return difference(result, price / 100)
    if not _is_in_total(result, measure):
        return difference(result, price)
    total = f"{figure(price * (result.problem.volume or 0), 3)} {objective_unit(result)}".rstrip()
    return f"{total} in total {result.problem.payoff.word}"


def _is_in_total(result: Asked, measure: Measure) -> bool:
    """A unit of a total or a count is set against the total gain or loss."""
    is_total = not measure.is_rate and measure.base.kind in ("total", "count")
    return is_total and result.goal.objective.kind == "bayes" and bool(result.problem.volume)


def _amount(result: Asked, change: float) -> str:
    return (
        f"{difference(result, change)} {'of' if is_rate(result) else 'in'} {objective_name(result)}"
    )


def share_words(shares: Mapping[Hashable, float]) -> str:
    return ", ".join(f"{shown(name)} {percent(share)}" for name, share in shares.items())


def action_words(result: Figures) -> list[str]:
    """How often a rule on rows takes each action, and how often the baseline did."""
    problem, shares = result.problem, result.shares
    if shares is None or not problem.source.has_columns:
        return []
    before, parts = (result.baseline.shares or {}) if result.baseline else {}, []
    for name in main_actions(problem):
        was = f" (was {percent(before[name], 3)})" if before else ""
        parts.append(f"{shown(name)} {percent(shares[name], 3)}{was}")
    if switches := result.switches:
        moved = sum(x for old, row in switches.items() for new, x in row.items() if new != old)
        parts.append(f"and {percent(moved, 3)} switch")
    rows = " on the fitted rows" if getattr(result, "held_out", None) else ""
    return [f"actions{rows}: {', '.join(parts)}"] if parts else []


def main_actions(problem: Problem) -> list[Hashable]:
    """Of many actions, only a few that assign no class."""
    if len(problem.actions) <= _MOST_ACTIONS:
        return list(problem.actions)
    return [name for name in problem.actions if name not in problem.classes][:_MOST_ACTIONS]


def decision(solution: Solved, most: int = describe.MOST_GROUPS) -> Description:
    """The rule in words, with cut-offs as short as the fitted rows allow."""
    problem, rows = solution.problem, None
    is_held = problem.source.has_columns and problem.scores.load is None
    if is_held and problem.source.rows * problem.features.size <= _MOST_READ:
        rows = problem.scores.with_columns(*solution.rule.reader.columns).sample().scored()
    return describe.described(solution.rule, most, rows)


def proof_words(solution: Solved) -> str:
    how, size = f"{solution.method}, by {solution.backend}", solution.goal.tree
    trees = f"tree of {size} on these cuts"
    if solution.status == "optimal":
        if size is not None:
            return f"Proved optimal: no {trees} is better."
        within = f", to within {figure(solution.gap, 1)}" if solution.gap else ""
        return f"Proved optimal{within} ({how})."
    if solution.gap is None and solution.held_out is not None:
        method, estimates = solution.method, "Its figures for new rows are estimates."
        if method.startswith(("the ", "one ")):
            return f"This is {method}. {estimates}"
        return f"This rule was found by {method}, and nothing proves it the best. {estimates}"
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
    ours, best = (beside_objective(solution, x) for x in (cost.value, cost.unrestricted_value))
    figures = f"its {objective_name(solution)} is {ours}, against {best}"
    if solution.goal.objective.sign(solution.problem) * (cost.value - cost.unrestricted_value) >= 0:
        return [f"{tree} does as well as the best rule without a tree: {figures}"]
    if cost.kept is None or cost.kept < 0:
        return [f"{tree} does less well than the best rule without a tree: {figures}"]
    kept = f"{min(round(100 * cost.kept), 99)}%"
    return [f"{tree} keeps {kept} of what the best rule gains over a constant action: {figures}"]


def new_rows_method(goal: Goal) -> str:
    how = "counted on the rows that tested the rule" if goal.guarantee else "cross-validated"
    return f"{how}, with 95% intervals"


def working_title(solution: Solved) -> str:
    title = "Working, under the worst prior" if solution.worst_prior else "Working"
    is_priced = solution.shown_working is not None and solution.shown_working.prices is not None
    return f"{title}, with the prices of the limits" if is_priced else title


def restated(solution: Solved) -> list[str]:
    """The rule in the other forms that a course uses."""
    lines = []
    if ratio := solution.likelihood_ratio:
        marks = [*map(figure, ratio["thresholds"])]
        spans = [f"below {marks[0]}", *(f"from {a} to {b}" for a, b in pairwise(marks))]
        pairs = zip(ratio["actions"], [*spans, f"above {marks[-1]}"], strict=True)
        of, over = (f"p(d | {shown(ratio[key])})" for key in ("of", "over"))
        each = ", ".join(f"{shown(action)} {span}" for action, span in pairs)
        lines.append(f"by the likelihood ratio {of} / {over}: {each}")
    if parts := solution.mixture:
        lines.append("as a draw between fixed rules, which `lpdecide enumerate` lists by name:")
        for part in parts:
            taken = ", ".join(f"{shown(a)} on {shown(d)}" for d, a in part["rule"].items())
            lines.append(f"  {percent(part['weight'])} of the time {part['name']}: {taken}")
    return lines


def savings(solution: Figures) -> list[Statistic]:
    """The saving over the baseline in the objective's unit, and then its total for the volume."""
    if (saving := solution.saving) is None:
        return []
    each = saving_statistic(solution, saving)
    if saving.total is None:
        return [each]
    rows = f"over {figure(solution.problem.volume, 7)} rows"
    total_unit = (
        f"{'more right' if is_rate(solution) else objective_unit(solution)} {rows}".lstrip()
    )
    return [
        each if is_rate(solution) else replace(each, unit=f"{each.unit} a row".lstrip()),
        Statistic.of(figure, saving.total, saving.total_interval, total_unit),
    ]


def saving_statistic(result: Asked, saving: Saving) -> Statistic:
    in_points = is_rate(result)

    def show(value: float) -> str:
        return figure(100 * value if in_points else value, 4)

    unit = "points" if in_points else objective_unit(result)
    return Statistic.of(show, saving.value, saving.interval, unit)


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
    is_known = constants_are_quick(problem, len(result.limits)) and result.has_objective
    if not is_known or problem.inputs.trial:
        return []
    if (best := result.best_constant) is None:
        return ["no constant action meets the limits"] if result.limits else []
    within = " within the limits" if result.limits else ""
    value = f"{objective_name(result)} {beside_objective(result, best[1])}"
    return [f"the best constant action{within} is {shown(best[0])}, with {value}"]


def comparisons(solution: Solved) -> list[str]:
    """What never drawing costs, what information is worth, and which priors are worst."""
    lines = constant_words(solution)
    if solution.randomised_value is not None and solution.value is not None:
        cost = difference(solution, abs(solution.value - solution.randomised_value))
        side = "lower" if solution.value < solution.randomised_value else "higher"
        drawing = objective_figure(solution, solution.randomised_value)
        lines.append(
            f"never drawing makes the {objective_name(solution)} {cost} {side}: a rule that may "
            f"draw has {drawing}"
            if solution.value != solution.randomised_value
            else "never drawing costs nothing"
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

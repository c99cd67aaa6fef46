"""The product's answer to a mix of limits, judged by the reference."""

from dataclasses import replace

import numpy as np

import lpdecide as lpd

# A slope is taken over each of these shares of its scale in turn, in case a kink lies within one.
STEPS = (1e-5, 1e-6, 1e-7, 1e-8)


def solved(mix, **settings):
    job = mix.job
    columns = {name: np.repeat(column, job.copies) for name, column in job.columns.items()}
    if job.source == "table":
        joint = dict(zip(job.classes, job.joint.T.tolist(), strict=True))
        problem = lpd.Problem.from_joint(joint, **job.stakes)
    elif job.source == "scores":
        problem = lpd.Problem.from_scores(columns, job.classes, weights="w", **job.stakes)
    else:
        problem = lpd.Problem.from_values(columns, weights="w", **job.stakes)
    return lpd.solve(problem, mix.objective, mix.limits, prior_range=mix.prior_range, **settings)


def verdict(mix, inspect=None, **settings):
    """``right``, ``not found``, ``uncertified``, or what is wrong with the product's answer.

    Where a goal is not convex, the reference bounds it by the goal without those limits. A search
    may then find no rule, or one that it does not call optimal. ``inspect`` sees the solution.
    """
    goal = mix.goal
    relaxed = replace(goal, limits=tuple(x for x in goal.limits if x.measure.is_convex))
    if goal.measure is not None and not goal.measure.is_convex:
        relaxed = replace(relaxed, kind="bayes", measure=None)
    is_convex = (relaxed.limits, relaxed.measure) == (goal.limits, goal.measure)
    try:
        solution = solved(mix, **settings)
    except lpd.SolverError as error:
        return "not found" if not is_convex and "search" in str(error) else "uncertified"
    except lpd.InfeasibleError:
        return "called infeasible" if relaxed.is_feasible() else "right"
    if inspect is not None:
        inspect(solution)
    if not relaxed.is_feasible():
        return "called feasible"
    if fault := _misreported(mix, solution):
        return fault
    if solution.status != "optimal":
        return "uncertified" if is_convex else "right"
    if relaxed.measure is not goal.measure:
        return "right" if _is_near(solution.value, goal.kind == "maximize") else "not optimal"
    best = relaxed.optimum()
    if not _is_near(solution.value, best):
        return "not optimal"
    for at, result in enumerate(solution.limits if is_convex else ()):
        if not is_slope(result.price, goal, at, best):
            return f"misprices {result.limit}"
    return "right"


def is_slope(price, goal, at, best):
    """Whether the optimum improves at that rate as the limit is loosened, or for None jumps."""
    measure = goal.limits[at].measure
    group = measure.groups[0]
    size = 1 if measure.is_rate else max(np.abs(group.top).max() / group.bottom.max(), 1)
    for step in STEPS:
        gain = goal.sign * (goal.loosened(at, step * size).optimum() - best)
        if price is None:
            return gain > 100 * step
        if abs(gain - price * step * size) <= 1e-3 * gain + 1e-12 * max(abs(best), 1):
            return True
    return False


def _misreported(mix, solution):
    """What is wrong with the figures, which are counted again from the rule as users apply it."""
    goal, rule = mix.goal, solution.rule
    matrix = rule.matrix if mix.job.source == "table" else rule.probabilities(mix.job.columns)
    if not _is_near(solution.value, goal.value(matrix)):
        return "misreports its value"
    for limit, result in zip(goal.limits, solution.limits, strict=True):
        value = goal.worst(limit, matrix)[0]
        if not result.met or limit.sign * (value - limit.bound) > 1e-8 * max(1, abs(limit.bound)):
            return f"breaks {result.limit}"
        if not _is_near(result.value, value):
            return f"misreports {result.limit}"
    return None


def _is_near(reported, value):
    if reported is None or np.isnan(value):
        return reported is None and np.isnan(value)
    return abs(reported - value) <= 1e-8 * max(abs(value), 1)

"""Seeded small problems, their translation for the product, and the verdict on its answers."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import numpy as np

import lpdecide as lpd
from tests.solvers.oracle import KINDS, Limit, Rate, Task

WANTED_HIGH = ("recall", "precision", "precision_of_action")


def ordinary(seed, limits=None, objective=None, deterministic=False):
    """Round numbers, so that ties, kinks and limits met exactly are common."""
    return _task(Random(seed), False, limits, objective, deterministic)


def hostile(seed, deterministic=False):
    """Probabilities, gains and caps over twelve orders of magnitude."""
    return _task(Random(seed), True, None, None, deterministic)


def _task(random, harsh, limits, objective, deterministic):
    classes = random.choice([2, 2, 3])
    actions, measurements = classes + random.randint(0, 1), random.randint(2, 4 + harsh)

    def spread(chance):
        return Fraction(10) ** random.randint(1, 12) if harsh and random.random() < chance else 1

    def distribution(size, least):
        weights = [Fraction(random.randint(least, 6)) / spread(0.3) for _ in range(size)]
        return np.array(weights) / sum(weights) if any(weights) else distribution(size, least)

    likelihood = np.array([distribution(measurements, 0) for _ in range(classes)])
    if random.random() < 0.2 and measurements < 4:
        likelihood = np.column_stack([likelihood[:, :1] / 2] * 2 + [likelihood[:, 1:]])
    gain = [
        [
            Fraction(random.randint(1, 9) if a == c else random.randint(-9, 2) * spread(0.2))
            for a in range(actions)
        ]
        for c in range(classes)
    ]
    scale = Fraction(spread(0.2)) / spread(0.2)
    task = Task(likelihood, distribution(classes, 1), np.array(gain) * scale)

    def rate(kind):
        return Rate(kind or random.choice([*KINDS]), *map(random.randrange, (classes, actions)))

    def limit(kind):
        chosen = rate(kind)
        usual = random.random() < 0.85
        bound = Fraction(random.choice([0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14]), 20) / spread(0.4)
        if (chosen.kind in WANTED_HIGH) == usual:
            return Limit(chosen, ">=", 1 - bound if usual else bound)
        return Limit(chosen, "<=", bound if usual else 1 - bound)

    kinds = [None] * random.choice([0, 1, 1, 2, 2, 3]) if limits is None else limits
    task = replace(task, limits=tuple(map(limit, kinds)), deterministic=deterministic)
    objective = objective or random.choice(["bayes", "bayes", "maximin", "range", "rate", "rate"])
    if objective == "range":
        ranges = tuple((p * random.randint(0, 4) / 4, (1 + 3 * p) / 4) for p in task.prior)
        return replace(task, objective="maximin", prior_range=ranges)
    if objective in ("bayes", "maximin"):
        return replace(task, objective=objective)
    chosen = rate(None if objective == "rate" else objective)
    upward = (chosen.kind in WANTED_HIGH) == (random.random() < 0.8)
    return replace(task, objective="maximize" if upward else "minimize", rate=chosen)


def names_of(task):
    return [*"abc"[: len(task.prior)], "reject"][: task.shape[1]]


def solved(task, names=None, order=slice(None), **settings):
    """The product's solution. ``order`` is that in which it is told of the classes."""
    names = names or names_of(task)
    classes = np.arange(len(task.prior))[order]

    def by_class(table):
        return {names[c]: np.array(table, float)[c].tolist() for c in classes}

    problem = lpd.Problem.from_likelihood(
        by_class(task.likelihood), by_class(task.prior), gain=by_class(task.gain), actions=names
    )
    return lpd.solve(
        problem,
        f"{task.objective} {task.rate.spelt(names)}" if task.rate else task.objective,
        [limit.spelt(names) for limit in task.limits],
        prior_range=task.prior_range and by_class(task.prior_range),
        deterministic=task.deterministic,
        **settings,
    )


def exact_rule(solution):
    rows = [np.array([*map(Fraction, row)]) for row in solution.rule.matrix.tolist()]
    return np.concatenate([row / row.sum() for row in rows])


def verdict(task, **settings):
    """``right``, ``uncertified``, or what is wrong with the product's answer."""
    try:
        solution = solved(task, **settings)
    except lpd.SolverError:
        return "uncertified"
    except lpd.InfeasibleError:
        return "right" if task.optimum is None else "called infeasible"
    rule = exact_rule(solution)
    if task.deterministic and not set(rule) <= {0, 1}:
        return "draws"
    # The product promises each limit to within 1e-9 of its bound's size.
    loose = replace(task, limits=tuple(x.loosened(x.bound / 10**9) for x in task.limits))
    if any(row @ rule > 0 for row in loose.rows):
        return "breaks a limit"
    best, value = loose.optimum if task.optimum is None else task.optimum, task.value_of(rule)
    if best is None or value is None:
        return "called feasible"
    # Where gains cancel, their rounding to floats is large beside the value.
    sizes = max(abs(task.conditional) @ rule) if task.rate is None else 0
    tolerance = abs(best) / 10**8 + sizes / 10**13
    if abs(solution.value - value) > tolerance + abs(value) / 10**15:  # It is a float.
        return "misreports its value"
    if solution.status != "optimal":
        return "uncertified"
    return "right" if task.sign * (best - value) <= tolerance else "not optimal"

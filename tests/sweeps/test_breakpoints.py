"""The corners of a table's curve, against optima in exact fractions."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.sweeps import breakpoints
from tests.solvers.tasks import names_of, ordinary, solved

KINDS = ["miss", "false_alarm", "recall", "error", "share", "share_among"]
SCAN = lpd.Problem.from_likelihood({"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]}, [0.5, 0.5])


@pytest.mark.parametrize("seed", range(20, 44))
def test_the_breakpoints_are_all_the_corners_and_only_those(seed):
    objective = ["bayes", "maximin", "range", "recall"][seed % 4]
    task = ordinary(seed, [KINDS[seed % 6], KINDS[seed % 5]], objective)
    (swept, other), names = task.limits, names_of(task)
    if other.sense == swept.sense and np.array_equal(
        *(limit.rate.tables(*task.gain.shape) for limit in task.limits)
    ):
        other = None
    kept = [other] if other else []
    free = solved(replace(task, limits=()))
    points = lpd.sweep(
        lpd.Case(free.problem, free.goal),
        f"{swept.rate.spelt(names)} {swept.sense} 0..1",
        2 + seed % 3,
        limits=[limit.spelt(names) for limit in kept],
    ).breakpoints

    def exact(bound):
        return replace(task, limits=(*kept, replace(swept, bound=bound))).optimum

    if not points:
        assert exact(Fraction(swept.sense == "<=")) is None
        return
    bounds = [Fraction(point.bound).limit_denominator(10**7) for point in points]
    values = [exact(bound) for bound in bounds]
    assert np.array(points) == pytest.approx(np.array([bounds, values], float).T, abs=1e-9)
    # A concave curve that meets a chord in the middle is straight all along it.
    slopes = []
    for (low, at_low), (high, at_high) in pairwise(zip(bounds, values, strict=True)):
        assert exact((low + high) / 2) == (at_low + at_high) / 2
        slopes.append((at_high - at_low) / (high - low))
    assert len(set(slopes)) == len(slopes)
    tightest, loosest = (bounds[0], bounds[-1])[:: swept.sign]
    assert loosest == (swept.sense == "<=")
    assert tightest in (0, 1) or exact(tightest - Fraction(swept.sign, 10**12)) is None


@pytest.mark.parametrize(
    ("limit", "settings"),
    [
        ("precision(b) >= 0..1", {}),
        ("recall(b) >= 0.1..1", {"objective": "maximize precision(b)"}),
        ("recall(b) >= 0..1", {"deterministic": True}),
    ],
)
def test_a_curve_that_is_not_piecewise_linear_has_none(limit, settings):
    assert lpd.sweep(SCAN, limit, 3, **settings).breakpoints is None


def test_too_many_corners_are_refused(monkeypatch):
    monkeypatch.setattr(breakpoints, "MAX_BREAKPOINT_SOLVES", 1)
    result = lpd.sweep(SCAN, "miss(a) <= 0..1", 2, objective="maximize recall(b)")
    with pytest.raises(lpd.InputError, match="narrower range"):
        _ = result.breakpoints

"""A rule does without draws on lone rows, and keeps its limits."""

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd
from tests.data import population
from tests.rules.databases import actions_in
from tests.rules.jobs import MONEY, applied

# Each has its limits, and a count of whether some actions keep them.
LIMITS = {
    "a cap": (["share(review) <= 7.77%"], lambda rows, a: (a == "review").mean() <= 0.0777),
    "a floor": (["share(refuse) >= 71.11%"], lambda rows, a: (a == "refuse").mean() >= 0.7111),
    "two": (
        ["share(review) <= 7.77%", "share(lend, weight=pages) >= 80%"],
        lambda rows, a: (
            (a == "review").mean() <= 0.0777
            and np.average(a == "lend", weights=rows["pages"]) >= 0.8
        ),
    ),
    "a gap": (
        ["gap(share(lend), by=lot) <= 7%"],
        lambda rows, a: np.ptp([(a[rows["lot"] == n] == "lend").mean() for n in range(20)]) <= 0.07,
    ),
}


def solved(limits, seed, **more):
    rows = pl.DataFrame(population(2_000, 2, seed)[0]).with_columns(u=0.5)
    problem = lpd.Problem.from_scores(rows, range(2), **MONEY, **more)
    return rows, lpd.solve(problem, limits=limits)


@pytest.mark.parametrize("name", LIMITS)
def test_an_exact_rule_is_exported_with_the_sides_that_keep_its_limits(command, name):
    limits, are_kept = LIMITS[name]
    rows, solution = solved(limits, 5)
    is_sure = solution.rule.probabilities(rows).max(axis=1) == 1
    assert not is_sure.all()
    expected = np.array(applied(command, solution.rule, rows))
    ran = command("export rule.json --dialect duckdb")
    assert "the side that keeps the limits" in ran.err
    assert "the side that keeps the limits" in ran.out.splitlines()[0]
    found = np.array(actions_in("duckdb", rows, ran.out))
    assert are_kept(rows, found)
    assert (found == expected)[is_sure].all()
    ran = command("export rule.json --dialect duckdb --draw u")
    assert (actions_in("duckdb", rows, ran.out), ran.err) == (expected.tolist(), "")


@pytest.mark.parametrize("name", ["a cap", "a floor", "two"])
def test_a_rule_for_new_rows_does_not_draw_on_lone_rows(name):
    limits, are_kept = LIMITS[name]
    rows, solution = solved(limits, 6, labels="label")
    assert solution.rule.probabilities(rows).max(axis=1).min() == 1
    assert are_kept(rows, solution.rule.decide(rows))
    assert solution.rule.to_sql().startswith("WITH")


@pytest.mark.parametrize(
    ("counts", "limits"),
    [
        ([500, 500, 500], ["share(1) <= 50%"]),
        (None, ["share(1) <= 50%", "share(1) >= 50%"]),
    ],
    ids=["real mass", "no side keeps the limits"],
)
def test_a_draw_that_is_needed_stays(counts, limits):
    problem = lpd.Problem.from_scores([0.6, 0.7, 0.8], counts=counts)
    with pytest.raises(lpd.InputError, match="--draw"):
        lpd.solve(problem, limits=limits).rule.to_sql()


def test_cutoffs_on_labels_have_sides_too():
    scores, labels = np.array([0.1, 0.5, 0.9]), [0, 0, 1]
    problem = lpd.Problem.from_scores(scores, labels=labels)
    rule = lpd.solve(problem, limits=["share(1) <= 20%"], confidence="fitted").rule
    assert rule.probabilities(scores)[:, 1] == pytest.approx([0, 0, 0.6])
    rows = pl.DataFrame({"p_1": scores})
    assert actions_in("duckdb", rows, rule.to_sql(dialect="duckdb")) == [0, 0, 0]

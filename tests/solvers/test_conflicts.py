"""A clash is explained in few solves, and what is said of it is exact."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.lp import elastic, smoothing
from lpdecide.lp.elastic import Elastic
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal
from lpdecide.solvers import conflict
from lpdecide.solvers.exact import AllRules, rows_of
from lpdecide.solvers.formulation import formulate
from tests.benchmarks.measure import scores
from tests.solvers.oracle import Limit, Rate
from tests.solvers.plain import Rows


@pytest.fixture
def solves(monkeypatch):
    """The objective of each solve that goes to explaining a clash."""
    made, solved = [], conflict._Search._solved
    monkeypatch.setattr(
        conflict._Search, "_solved", lambda *given: made.append(given[1]) or solved(*given)
    )
    return made


def test_a_few_solves_show_that_a_limit_left_out_makes_no_smaller_clash(solves):
    p = np.random.default_rng(0).dirichlet(np.linspace(0.1, 1.6, 14), 400)
    problem = lpd.Problem.from_scores(p)
    floor = lpd.solve(problem, "maximin").value + 0.03
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem, limits=[lpd.recall("*") >= floor])
    assert len(caught.value.conflict) < 14
    assert len(solves) <= 2 * 14  # One for each subset would make 71.


def test_a_small_clash_is_found_when_the_proof_names_a_larger_one():
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([1] * 4, 50))
    limits = [lpd.share(c) <= 0.2 for c in range(4)] + [lpd.share(3) >= 0.3]
    goal = Goal(limits=tuple(limits))
    proof = NoRule(prices=[1, 1, 1, 1, 0])
    error = conflict.explained(problem, goal, AllRules(problem, rows_of(problem)).fit, proof)
    assert [clash.limit for clash in error.conflict] == limits[3:]


def test_a_clash_takes_about_one_solve_for_each_of_its_limits(solves, monkeypatch):
    problem = lpd.Problem.from_scores(
        np.random.default_rng(0).dirichlet(np.linspace(0.1, 0.3, 8), 400)
    )
    limits = [lpd.recall(c) >= lpd.solve(problem, "maximin").value + 0.001 for c in range(8)]
    loose = [lpd.share(c) <= 0.9 for c in range(8)]
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem, limits=[*itertools.chain(*zip(loose, limits, strict=True))])
    assert [clash.limit for clash in caught.value.conflict] == limits
    assert len(solves) <= 10
    monkeypatch.setattr(conflict, "MOST_EXPLAINED", 5)
    with pytest.raises(lpd.InfeasibleError, match="these 8 limits together, though fewer"):
        lpd.solve(problem, limits=[*loose, *limits])


@pytest.mark.parametrize(("above", "needs_all"), [(0.002, True), (0.02, False)])
def test_one_set_of_duals_explains_a_clash_of_linear_limits(above, needs_all, solves, monkeypatch):
    p = np.random.default_rng(0).dirichlet(np.linspace(0.05, 0.4, 6), 1_200)
    problem = lpd.Problem.from_scores(p)
    floor = lpd.solve(problem, "maximin").value + above
    searched, duals = [], smoothing.Smoothing.duals

    def watched(method, *given):
        searched.append(len(method.block))
        return duals(method, *given)

    monkeypatch.setattr(smoothing.Smoothing, "duals", watched)
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem, limits=[lpd.recall("*") >= floor])
    reached = {clash.limit.measure.name: clash.reachable for clash in caught.value.conflict}
    assert (len(reached) == 6) == needs_all
    for own, value in reached.items():
        others = tuple(Limit(Rate("recall", c), ">=", Fraction(floor)) for c in reached if c != own)
        plain = Rows(p, np.eye(6), "maximize", Rate("recall", own), others)
        assert value == pytest.approx(plain.optimum(), abs=1e-8)
        assert value < floor
    assert not any(objective.kind == "maximize" for objective in solves)
    assert searched.count(len(p)) - len(solves) <= 3


@pytest.mark.parametrize(("margin", "is_widened"), [(0.04, False), (0.001, True)])
def test_each_best_value_is_exact_on_few_rows(margin, is_widened, solves, monkeypatch):
    random = np.random.default_rng(1)
    p, groups = random.dirichlet([0.2] * 6, 12_000), random.integers(2, size=12_000)
    problem = lpd.Problem.from_scores(p, groups=groups)
    floor = lpd.solve(problem, "maximin").value + 0.01
    sizes, solve = [], elastic.solve_linear
    monkeypatch.setattr(
        elastic, "solve_linear", lambda *given: sizes.append(len(given[1])) or solve(*given)
    )
    monkeypatch.setattr(elastic, "_NOISE", 0)
    monkeypatch.setattr(elastic, "_BIAS", margin)
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem, limits=[lpd.recall("*") >= floor])
    clashes = caught.value.conflict
    assert (len(clashes), len(sizes) > 6, solves) == (6, is_widened, [])
    assert max(sizes) < len(p) / 5
    for clash in clashes:
        others = [other.limit for other in clashes if other is not clash]
        best = lpd.solve(problem, f"maximize {clash.limit.measure}", others)
        assert clash.reachable == pytest.approx(best.value, abs=1e-11)


def test_the_time_limit_also_ends_the_solves_that_share_their_duals():
    problem = lpd.Problem.from_scores(scores(2_000, 5))
    floor = lpd.solve(problem, "maximin").value + 0.002
    with pytest.raises(lpd.InfeasibleError, match="these 5 limits together, though fewer"):
        lpd.solve(problem, limits=[lpd.recall("*") >= floor], time_limit=1e-9)


def test_the_elastic_duals_foretell_those_that_give_a_limit_its_best_value():
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([0.2] * 6, 10_000))
    floor = lpd.solve(problem, "maximin").value + 0.02
    limits = tuple(lpd.recall(c) >= floor for c in range(6))
    block = problem.features.block(problem.source.sample())
    start = Elastic.of(formulate(problem, Goal(limits=limits)), block).starts[0]
    exact = lpd.solve(problem, "maximize recall(0)", limits[1:]).duals
    assert exact[1:].min() > 1.3
    assert start == pytest.approx(exact, rel=0.04)


def test_limits_with_room_to_spare_need_no_solve_to_show_that_they_hold_together(solves):
    problem = lpd.Problem.from_scores(scores(20_000, 20))
    floor = lpd.solve(problem, "maximin").value + 0.01
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem, limits=[lpd.recall("*") >= floor])
    assert len(caught.value.conflict) == 19
    assert not solves

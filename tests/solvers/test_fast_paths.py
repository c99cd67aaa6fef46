"""The lean form, the compiled sieve and smoothing change the time, and never the answer."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import lpdecide as lpd
from lpdecide.core import sieve
from lpdecide.core.argmin import Level, near_least, regrets
from lpdecide.core.block import Block
from lpdecide.core.lean import Lean
from lpdecide.lp import backends, linear, smoothing
from lpdecide.model.binding import bind
from lpdecide.model.goal import Goal, read_goal
from lpdecide.solvers.formulation import formulate
from tests.data import population

SIZE = 60
TABLES = {
    "diagonal": lambda r: (1 - np.eye(SIZE)) * r.random((SIZE, 1)),
    "capacities": lambda r: (1 - np.eye(SIZE)) + r.random(SIZE) / 20,
    "dense": lambda r: r.random((SIZE, SIZE)),
    "equal actions": lambda r: (1 - np.eye(SIZE))[:, np.arange(SIZE) // 2],
}


def rows_for(random, signed):
    """Some tie exactly, some nearly, and some have nearly all their weight on one class."""
    x = np.vstack([random.dirichlet(np.full(SIZE, shape), 700) for shape in (1, 0.002)])
    x[:200] = random.multinomial(4, np.full(SIZE, 1 / SIZE), 200) / 4
    x[100:200] *= 1 + random.normal(0, 1e-11, (100, SIZE))
    return Block(
        x - signed * random.random(x.shape) / 50,
        random.random(len(x)),
        random.integers(3, size=len(x)),
    )


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("width", [1e-10, 0.01])
@pytest.mark.parametrize("name", TABLES)
def test_both_sieves_settle_only_what_the_exact_costs_settle(name, width, signed):
    random = np.random.default_rng(0)
    level, block = Level(regrets(TABLES[name](random))[None], width), rows_for(random, signed)
    near, lean = near_least(level.costs(block), width), Lean.of(level.loss[0])
    best = lean.winners(block, width)
    settled = best >= 0
    assert (near[:, settled] == (np.arange(SIZE)[:, None] == best[settled])).all()
    assert settled.sum() >= 0.7 * (near.sum(axis=0) == 1).sum()
    assert (level.narrow(block) == near).all()
    tally, rest = sieve.Sieve(lean, width, 3, is_compiled=True).split(block)
    assert (rest.x == block.x[~settled]).all()
    np.testing.assert_allclose(tally, block.tally(near & settled, 3), atol=1e-12)


def test_the_lean_form_has_one_entry_for_each_action_of_a_capacity():
    counts = [
        len(Lean.of(regrets(TABLES[name](np.random.default_rng(0)))).value) for name in TABLES
    ]
    assert counts[:2] == [1, 1]


def test_the_sieve_settles_no_row_that_the_certificate_would_charge():
    random = np.random.default_rng(0)
    level, block = Level(TABLES["diagonal"](random)[None]), rows_for(random, 0)
    other, block = level.loss + random.random(level.loss.shape) / 1e3, Block(block.x, block.weight)
    tally, _ = sieve.Sieve.of(level, 1e-10, 1, other).split(block)
    alike = level.costs(block).argmin(axis=0) == block.costs(other).argmin(axis=0)
    assert 0 < tally.sum() <= block.weight[alike].sum() < block.weight.sum()


@pytest.mark.parametrize("limits", [[], ["share(1 | region=east) <= 20%", "miss(2) <= 30%"]])
def test_the_compiled_sieve_runs_once_it_pays_and_gives_the_same_rule(limits, monkeypatch):
    from lpdecide.core import kernels

    calls, loop, frame = [], kernels.winners, population(70_000, 3, 0)[0]
    monkeypatch.setattr(kernels, "winners", lambda *given: calls.append(1) or loop(*given))
    monkeypatch.setattr(sieve, "_screened", 0)
    problem = lpd.Problem.from_scores(frame, range(3))
    plain = lpd.solve(problem, "maximin", limits)
    assert not calls
    monkeypatch.setattr(sieve, "COMPILED_FROM", 300_000)
    fused = lpd.solve(problem, "maximin", limits)
    assert bool(calls) == (not limits)
    assert (fused.status, fused.value) == ("optimal", pytest.approx(plain.value, abs=1e-12))


def test_moves_are_the_differences_of_the_plain_columns():
    frame = population(200, 4, 0)[0]
    problem = lpd.Problem.from_scores(frame, range(4), quantities={"m": {1: "2 + pages"}})
    limits = [
        "share(*) <= 40%",
        "mean(m) <= 1",
        "gap(recall(0), by=region) <= 5%",
        "precision(2) >= 70%",
    ]
    problem, goal = bind(
        problem, read_goal(Goal(), problem.classes, objective="maximin", limits=limits)
    )
    program, block = formulate(problem, goal), problem.features.block(problem.source.sample())
    row, (old, new) = np.arange(200), np.random.default_rng(0).integers(4, size=(2, 200))
    plain = (program.columns(block, row, new) - program.columns(block, row, old)).toarray()
    moves = program.moves.between(block, row, old, new)
    np.testing.assert_allclose(moves.toarray().T, plain, atol=1e-15)


def test_capacities_take_one_small_lp_and_equal_the_assignment_problem(monkeypatch):
    sizes, solve = [], backends.by_cvxpy
    monkeypatch.setattr(
        backends, "by_cvxpy", lambda lp, how: sizes.append(len(lp.cost)) or solve(lp, how)
    )
    p = np.random.default_rng(0).dirichlet(np.linspace(0.4, 1.6, SIZE), 6_000)[:1_200]
    solution = lpd.solve(lpd.Problem.from_scores(p), limits=[lpd.share("*") <= 22 / 1_200])
    places = np.repeat(p, 22, axis=1)
    assert solution.value == pytest.approx(
        places[linear_sum_assignment(places, maximize=True)].mean()
    )
    assert (solution.status, solution.method) == ("optimal", "smoothing")
    assert sizes[0] < 2_000


def test_pairs_that_poor_duals_left_out_are_brought_in(monkeypatch):
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([1, 2, 3], 9_000))
    right, duals = lpd.solve(problem, "maximin"), smoothing.Smoothing.duals
    monkeypatch.setattr(
        smoothing.Smoothing, "duals", lambda *given: duals(*given) * [1.06, 0.96, 0.98]
    )
    found = lpd.solve(problem, "maximin")
    assert (found.path, found.value) == (("all rows", "smoothing"), pytest.approx(right.value))


def test_a_program_of_very_many_constraints_is_held_to_the_time_limit(monkeypatch):
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([1, 2, 3], 50))
    assert lpd.solve(problem, "maximin", time_limit=1e-9).status == "optimal"
    monkeypatch.setattr(linear, "MOST_UNTIMED", 2)
    with pytest.raises(lpd.SolverError, match="raise time_limit"):
        lpd.solve(problem, "maximin", time_limit=1e-9)


def test_maximin_with_a_rare_class_needs_one_screening():
    p = np.random.default_rng(0).dirichlet([1, 1, 0.001], 200_000)
    solution = lpd.solve(lpd.Problem.from_scores(p), "maximin")
    assert (solution.status, solution.path) == ("optimal", ("screening", "refinement"))

"""The optimum of small tables, against the exact oracle and against the product's other paths."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import lpdecide as lpd
from tests.solvers.oracle import KINDS, Limit, Rate, Task
from tests.solvers.tasks import exact_rule, hostile, names_of, ordinary, solved, verdict


def feasible(seed, **choices):
    tasks = (ordinary(1000 * seed + attempt, **choices) for attempt in range(1000))
    return next(task for task in tasks if task.optimum is not None)


def close(value):
    return pytest.approx(float(value), rel=1e-9, abs=1e-11)


def test_the_oracle_finds_planted_optima():
    likelihood = np.array([[7, 2, 1], [1, 3, 6]]) * Fraction(1, 10)
    task = Task(likelihood, np.array([Fraction(1, 2)] * 2), np.eye(2, dtype=object))
    assert task.optimum == Fraction(4, 5)
    assert replace(task, objective="maximin").optimum == Fraction(39, 50)
    cap = Limit(Rate("false_alarm", 1), "<=", Fraction(1, 5))
    powerful = replace(task, objective="maximize", rate=Rate("recall", 1), limits=(cap,))
    assert powerful.optimum == Fraction(3, 4)
    assert replace(powerful, deterministic=True).optimum == Fraction(3, 5)
    assert replace(powerful, rate=Rate("precision", 1)).optimum == Fraction(6, 7)
    floor = Limit(Rate("precision", 1), ">=", Fraction(9, 10))
    assert replace(task, limits=(floor,)).optimum is None


@pytest.mark.parametrize("backend", ["cvxpy", "scipy", "enumerate"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_rate_serves_as_limit_and_as_objective(kind, backend):
    for seed in range(4):
        assert verdict(ordinary(seed, limits=[kind]), backend=backend) == "right"
        assert verdict(ordinary(seed + 10, objective=kind), backend=backend) == "right"


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_limits_gives_the_exact_optimum_or_is_truly_infeasible(seed):
    assert verdict(ordinary(seed)) == "right"


@pytest.mark.parametrize("seed", range(45))
def test_a_rule_that_never_draws_is_the_best_by_brute_force(seed):
    backend = ["cvxpy", "scipy", "enumerate"][seed % 3]
    assert verdict(ordinary(seed, deterministic=True), backend=backend) == "right"


@pytest.mark.parametrize("seed", range(30))
def test_hostile_numbers_give_the_right_answer(seed):
    assert verdict(hostile(seed, deterministic=seed % 5 == 0)) == "right"


def test_a_value_whose_gains_cancel_is_optimal_beside_itself_and_not_beside_them():
    assert verdict(hostile(702_999)) == "right"


def test_a_cap_within_a_hair_of_one_keeps_its_digits():
    assert verdict(hostile(704_333), backend="enumerate") == "right"


@pytest.mark.parametrize("seed", [401, 660])
def test_an_optimum_that_rounding_nearly_hides_is_found(seed):
    assert verdict(hostile(seed, deterministic=seed % 5 == 0)) == "right"


def test_an_optimum_that_rounding_hides_is_not_claimed():
    assert verdict(hostile(104_304)) == "uncertified"


def test_a_precision_that_not_even_a_very_rare_measurement_reaches_is_proved_infeasible():
    problem = lpd.Problem.from_joint({"a": [0.3, 0.2, 8e-15], "b": [0.1, 0.4, 2e-15]})
    with pytest.raises(lpd.InfeasibleError):
        lpd.solve(problem, limits="precision(a) >= 81%")
    rule = lpd.solve(problem, limits="precision(a) >= 79%").rule
    assert rule.matrix[2, 0] == 1


def test_an_integer_program_on_which_highs_presolve_crashes_gets_its_answer():
    assert verdict(hostile(801_084)) == "right"


def test_a_program_on_which_scipys_presolve_corrupts_memory_gets_its_answer():
    task = hostile(101_905, deterministic=True)
    assert verdict(task, backend="scipy") == "right"


@pytest.mark.parametrize("seed", range(12))
def test_the_bayes_argmax_equals_the_linear_program(seed):
    task = ordinary(seed, limits=[], objective="bayes")
    argmax = solved(task)
    program = solved(replace(task, limits=(Limit(Rate("share"), "<=", Fraction(1)),)))
    assert (argmax.backend, program.backend) == ("argmax", "cvxpy")
    assert argmax.value == close(program.value) == close(task.optimum)
    blind = max(task.prior @ task.gain)
    assert argmax.information == {
        "measurement": close(task.optimum - blind),
        "perfect": close(task.prior @ task.gain.max(axis=1) - blind),
    }


@pytest.mark.parametrize("objective", ["maximin", "range"])
@pytest.mark.parametrize("seed", range(8))
def test_maximin_is_the_lowest_bayes_gain_over_priors(seed, objective):
    task = ordinary(seed, limits=[], objective=objective)
    solution = solved(task)

    def bayes_gain(prior):
        return ((task.likelihood.T * prior) @ task.gain).max(axis=1).sum()

    worst = np.array(list(solution.worst_prior.values()))
    assert worst.sum() == close(1)
    for share, (low, high) in zip(worst, task.prior_range or [(0, 1)] * len(worst), strict=True):
        assert low - 1e-12 <= share <= high + 1e-12
    assert bayes_gain(worst) == close(solution.value)
    for weights in np.random.default_rng(seed).dirichlet(np.ones(len(task.priors)), 20):
        assert bayes_gain(weights @ np.array(task.priors)) >= solution.value - 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_renaming_and_reordering_the_classes_leaves_the_optimum(seed):
    task = feasible(seed)
    names = ["no", 7, "癌症", "NA"][: task.shape[1]]
    assert solved(task, names, order=slice(None, None, -1)).value == close(task.optimum)


@pytest.mark.parametrize("objective", ["bayes", "maximin", "range"])
@pytest.mark.parametrize(("scale", "shift"), [(10**9, 0), (Fraction(1, 10**9), 0), (3, -(10**6))])
def test_scaling_and_shifting_the_gains_leaves_the_rule_optimal(scale, shift, objective):
    for seed in range(3):
        task = feasible(seed, objective=objective)
        solution = solved(replace(task, gain=task.gain * scale + shift))
        assert solution.value == pytest.approx(float(task.optimum * scale + shift), rel=1e-9)
        assert float(task.value_of(exact_rule(solution))) == close(task.optimum)


@pytest.mark.parametrize("seed", [*range(30), 74, 114, 164, 383, 456])
def test_a_price_is_the_gain_per_unit_of_loosening(seed):
    task, step = feasible(seed, limits=[None] * (1 + seed % 3)), Fraction(1, 10**15)
    for index, result in enumerate(solved(task).limits):
        limits = [x.loosened(step * (at == index)) for at, x in enumerate(task.limits)]
        slope = task.sign * (replace(task, limits=tuple(limits)).optimum - task.optimum) / step
        # Where the value jumps, as when a first rule with a denominator appears, it has no slope.
        if slope < 1e9:
            assert result.price == pytest.approx(float(slope), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("seed", range(25))
def test_a_conflict_is_smallest_and_says_what_each_limit_can_reach(seed):
    choices = {"limits": [None] * 4, "objective": "bayes", "deterministic": seed % 5 == 0}
    tasks = (ordinary(1000 * seed + attempt, **choices) for attempt in range(1000))
    task = next(task for task in tasks if task.optimum is None)
    with pytest.raises(lpd.InfeasibleError) as caught:
        solved(task)
    by_text = {limit.spelt(names_of(task)): limit for limit in task.limits}
    clashing = [by_text[str(clash.limit)] for clash in caught.value.conflict]
    assert replace(task, limits=tuple(clashing)).optimum is None
    for kept in product([False, True], repeat=4):
        if sum(kept) == len(clashing) - 1:
            assert replace(task, limits=tuple(np.array(task.limits)[[*kept]])).optimum is not None
    for limit, clash in zip(clashing, caught.value.conflict, strict=True):
        best = replace(
            task,
            objective="minimize" if limit.sense == "<=" else "maximize",
            rate=limit.rate,
            limits=tuple(other for other in clashing if other is not limit),
        ).optimum
        assert clash.reachable == (None if best is None else close(best))


@pytest.mark.parametrize("seed", range(50))
def test_no_other_optimal_rule_is_better_on_every_class(seed):
    task = feasible(seed)
    assert task.room_to_improve(exact_rule(solved(task))) < 1e-7


@pytest.mark.parametrize("seed", range(30))
def test_no_other_optimal_rule_that_never_draws_is_better_on_every_class(seed):
    task = feasible(seed, deterministic=True)
    rule = exact_rule(solved(task))
    for rival in task.whole_rules:
        rise = task.conditional @ (rival - rule)
        narrower = task.rate and task.parts(task.rate)[1] @ (rival - rule) < 0
        assert task.value_of(rival) != task.optimum or narrower or min(rise) < 0 or max(rise) == 0


@pytest.mark.parametrize("seed", range(60))
def test_a_rule_draws_no_more_than_it_must(seed):
    task = feasible(seed)
    matrix = solved(task).rule.matrix
    splits = np.count_nonzero(matrix) - len(matrix)
    assert splits <= len(task.limits) + (len(task.prior) - 1) * (task.objective == "maximin")
    if splits:
        optimal = [rule for rule in task.whole_rules if task.value_of(rule) == task.optimum]
        assert all(task.room_to_improve(rule) > 0 for rule in optimal)

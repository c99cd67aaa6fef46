"""Search for a rule on labelled scores of many classes, or with amounts.

Labels must not enter a per-row LP, which would learn them by heart. They only measure whole
rules. Each rule is a least-loss choice on the scores; an LP mixes the measured rules, and its
prices suggest the next ones. Nothing proves that no better rule exists.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Argmin, Level, candidates, first_of, regrets
from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.learning.calibration import fit_calibration
from lpdecide.learning.families import Family, Sweep, one_class_families, plain_families
from lpdecide.learning.integer import best_single, pick_integer
from lpdecide.learning.rows import counts_of, folds_of, in_order
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import cleaned
from lpdecide.lp.master import Master, solve_master
from lpdecide.lp.outcome import NoRule, Unsolved
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.forms import Component, Mixture
from lpdecide.rules.readers import ScoreReader, recalibrated
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.fractional import optimum
from lpdecide.solvers.losses import even_regret, per_row
from lpdecide.util.arrays import Array, frozen

_FOLDS = 3
_ROUNDS, _ROUNDS_PER_PRICE, _PATIENCE = 30, 5, 3
# A smaller gain than this, relative to the distance from perfection, is chance more than progress.
_SETTLED = 1e-3
# Ranks every miss of the limits behind every rule that meets them.
_MISS = 1e200
_MARGINS = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


class Search:
    """The work on one sample that any goal can share."""

    def __init__(self, problem: Problem, sample: Sample) -> None:
        self.problem, self.sample = problem, in_order(problem, sample)
        self.truth = problem.features.truth(self.sample)
        self.even = per_row(problem, even_regret(problem))
        self._sweeps: dict[object, list[Sweep]] = {}

    @cached_property
    def calibration(self) -> Array:
        return frozen(self._calibration_on(slice(None)))

    def _calibration_on(self, rows: Any) -> Array:
        sample = self.sample
        assert sample.labels is not None
        return fit_calibration(sample.scores[rows], sample.labels[rows], counts_of(sample)[rows])

    @cached_property
    def unseen(self) -> Block:
        """Each row recalibrated without its own label, as a new row will be."""
        fold, scores = (
            folds_of(self.problem, self.sample, _FOLDS),
            np.array(self.sample.scores, float),
        )
        for index in np.unique(fold) if fold.any() else ():
            calibration = self._calibration_on(fold != index)
            scores[fold == index] = recalibrated(scores[fold == index], calibration)
        return self.problem.features.block(self.sample, scores)

    @cached_property
    def blocks(self) -> dict[bool, Block]:
        calibrated = recalibrated(self.sample.scores, self.calibration)
        return {
            False: self.problem.features.block(self.sample),
            True: self.problem.features.block(self.sample, calibrated),
        }

    @cached_property
    def seeds(self) -> list[tuple[Component, dict[str, Array]]]:
        """The Bayes and the constant rules, each with a place to keep its tallies."""
        loss, classes = self.problem.loss, len(self.problem.classes)
        plain = (Level(regrets(loss)[None]), self.even)
        seeds: list[tuple[Component, dict[str, Array]]] = [
            (Component(Argmin(plain), c), {}) for c in (True, False)
        ]
        for taken in np.eye(loss.shape[1]):
            charge = np.outer(np.arange(len(loss)) < classes, 1 - taken)
            tally = self.problem.mass[:, :, None] * taken
            seeds.append(
                (Component(Argmin((Level(charge[None]),)), calibrated=False), {"fitted": tally})
            )
        return seeds

    def measured(self, choice: Component, block: Block) -> Array:
        """The tally of a rule. A row counts in its label's class only, so no product is needed."""
        sample, shape = self.sample, (len(self.problem.mass), len(self.problem.classes), -1)
        actions = len(self.problem.actions)
        chosen = first_of(candidates(choice.argmin.levels, block))
        place = (block.strata * shape[1] + sample.labels) * actions + chosen
        amounts = self.problem.features.products(sample)
        size, weights = shape[0] * shape[1] * actions, self.truth.weight
        sums = [np.bincount(place, weights * amount, size) for amount in (1, *amounts)]
        return np.concatenate([total.reshape(shape) for total in sums], axis=1)

    def fit(self, goal: Goal) -> Answer:
        key = (goal.objective, *((limit.measure, limit.sense) for limit in goal.limits))
        if key not in self._sweeps:
            self._sweeps[key] = self._swept(plain_families(self.problem, goal))
        try:
            return optimum(self.problem, goal, partial(self._solve, self._sweeps[key]))
        except NoRule:
            # Many thresholds fit the labels by chance, so these are a last resort.
            if not (more := self._swept(one_class_families(self.problem))):
                raise
        return optimum(self.problem, goal, partial(self._solve, self._sweeps[key] + more))

    def _swept(self, families: Iterable[Family]) -> list[Sweep]:
        return [family.swept(self.blocks[family.calibrated]) for family in families]

    def _solve(
        self, sweeps: list[Sweep], goal: Goal, program: Program, start: Array | None
    ) -> Answer:
        pool = _Pool(self, goal, program, sweeps)
        try:
            result = pool.improved(program)
            weights = cleaned(result.weights.reshape(len(pool.choices), -1))
            if not result.feasible:
                raise NoRule(proved=False)
            if goal.deterministic and not np.isin(weights, (0, 1)).all():
                weights = pool.deterministic()
        except Unsolved as error:
            raise SolverError(f"the search failed ({error})") from None
        used = np.flatnonzero(weights.any(axis=1))
        spec = RuleSpec.of(self.problem, goal)
        form = Mixture(tuple(pool.choices[index] for index in used), weights[used].T)
        reader = ScoreReader.of(spec, matrix=self.calibration)
        rule = Rule(spec, program.level(result.duals).loss, reader, form)
        tally = self.truth.tally(rule.shares(self.sample), program.shape[0])
        if not program.meets(tally):
            raise NoRule(proved=False)
        prices = () if goal.deterministic else tuple(program.prices(result.duals))
        method = "a search among least-loss rules"
        return Answer(tally, None, False, result.backend, method, result.duals, prices, rule=rule)


class _Pool:
    """The rules measured so far, each with a column for each group."""

    def __init__(self, search: Search, goal: Goal, program: Program, sweeps: list[Sweep]) -> None:
        self.search, self.program, self.sweeps = search, program, sweeps
        self.settings = Settings(goal.backend, time_limit=goal.time_limit)
        self.choices: list[Component] = []
        self.columns: list[sparse.csc_array] = []
        rates = [limit.measure for limit in goal.limits]
        flattered = [
            not r.is_parity and (r.kind != "share" or r.base.other is not None) for r in rates
        ]
        self.guarded = np.repeat([False, *flattered], [len(term) for term in program.terms])
        for choice, tallies in search.seeds:
            self.add(choice, tallies)
        for sweep in self.sweeps:
            if (best := best_single(program, sweep.activities(program, search.truth))) is not None:
                self.add(sweep.choice(best))

    def add(self, choice: Component, tallies: dict[str, Array] | None = None) -> None:
        """Measure a rule. Recalibration flatters the rows it was fitted to, so where it is used,
        a limit is charged the worse of what those rows and unseen ones show.
        """
        tallies, search = {} if tallies is None else tallies, self.search
        if not tallies:
            tallies["fitted"] = search.measured(choice, search.blocks[choice.calibrated])
        columns = self._by_group(tallies["fitted"])
        if choice.calibrated and self.guarded.any():
            if "unseen" not in tallies:
                tallies["unseen"] = search.measured(choice, search.unseen)
            worse = (self._by_group(tallies["unseen"]) - columns).maximum(0)
            columns = sparse.csc_array(columns + worse * self.guarded[:, None])
        self.choices.append(choice)
        self.columns.append(columns)

    def _by_group(self, tally: Array) -> sparse.csc_array:
        pointers = tally[0].size * np.arange(len(tally) + 1)
        by_group = sparse.csc_array((tally.ravel(), np.arange(tally.size), pointers))
        return sparse.csc_array(self.program.matrix @ by_group)

    def stacked(self) -> tuple[sparse.csc_array, Array]:
        sets = np.tile(np.arange(self.program.shape[0]), len(self.choices))
        return sparse.hstack(self.columns, format="csc"), sets

    def improved(self, program: Program) -> Master:
        """Add rules until several rounds in a row gain next to nothing.

        The LP's prices swing widely, so new rules also come from a running mean of them.
        """
        prices = len(program.offset) - (len(program.objective) == 1)
        centre, history = program.first_duals(), []
        self.add(Component(Argmin((program.level(centre), self.search.even)), calibrated=True))
        for _ in range(_ROUNDS + _ROUNDS_PER_PRICE * min(prices, 40)):
            columns, sets = self.stacked()
            result = solve_master(program, columns, sets, self.settings)
            value = program.value(columns @ result.weights + program.offset)
            history.append(float(value) if result.feasible else _MISS * (1 + result.shortfall))
            patience = _PATIENCE + min(prices, 40) // 2 if prices else 0
            earlier = history[-1 - patience] if len(history) > patience else np.inf
            if earlier - history[-1] <= _SETTLED * abs(history[-1]):
                return result
            duals = result.duals
            if not result.feasible:  # These prices ignore the objective, and have no scale.
                size = (
                    np.abs(program.lagrangian(centre)).max()
                    / np.abs(program.lagrangian(duals)).max()
                )
                duals = centre + size * duals
            step = 1 / (1 + np.sqrt(prices))
            centre = centre + step * (duals - centre)
            for trial in (centre, result.duals):
                self.add(
                    Component(Argmin((program.level(trial), self.search.even)), calibrated=True)
                )
            self._add_thresholds(result, columns)
        return solve_master(program, *self.stacked(), self.settings)

    def _add_thresholds(self, result: Master, columns: sparse.csc_array) -> None:
        if not self.sweeps:
            return
        truth = self.search.truth
        costs = truth.costs(self.program.lagrangian(result.duals)) * truth.weight
        totals = [sweep.totals(costs) for sweep in self.sweeps]
        best = int(np.argmin([total.min() for total in totals]))
        now = result.duals @ (columns @ result.weights)
        if totals[best].min() < now - tol.OPTIMAL * abs(now):
            self.add(self.sweeps[best].choice(int(totals[best].argmin())))

    def deterministic(self) -> Array:
        """One rule for each group. Where none will do, rules for tighter limits are added."""
        program = self.program
        for margin in _MARGINS:
            if program.limits:
                with suppress(Unsolved):
                    self.improved(program.loosened(-margin))
            weights = pick_integer(program, *self.stacked(), self.settings)
            if weights is not None and (margin >= 1e-2 or not program.limits):
                return weights.reshape(len(self.choices), -1)
        raise NoRule(proved=False)

"""Solve a program on many normal classes: on sample points, corrected by a finer integration."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide.densities.distributions.normals import SAMPLING_ERROR, Normals, sampling_error
from lpdecide.densities.solvers.cells import known_prices, objective_range
from lpdecide.densities.solvers.dual_search import priced_links
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.enumeration import require_small
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.program import Program
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.rules.base import Job
from lpdecide.rules.normal import DiscriminantRule
from lpdecide.rules.priced import PricedRule
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.util.arrays import Array

_SAMPLE_NUMBERS = 2**20
_MOST_ROUNDS = 5


class Sampled:
    """Finds rules for normal classes. ``errors`` holds the integration error of each."""

    def __init__(self, normals: Normals) -> None:
        self.normals = normals
        self.errors: dict[object, float] = {}
        self._scores: Scores | None = None

    def solve(self, program: Program, start: Array | None = None) -> Answer:
        """A rule that meets each limit by its integration error. `NoRule` proves nothing."""
        job = Job.of(program.problem, program.goal)
        if len(program.offset) == 1:
            links = priced_links(program, np.ones(1))
            rule, repeats = self._integrated(PricedRule(job, links[0].loss, links, {}))
            # The rule is the least loss at every point. Only its figures are estimates.
            tally = repeats.mean(axis=0, keepdims=True)
            return Answer(rule, tally, 0.0, True, "argmax", "the least expected loss", np.ones(1))
        first, best = len(program.objective.offset), None
        bounds = np.array([term.bound for term in program.limits])
        shift = np.zeros(len(program.offset))
        for count in range(_MOST_ROUNDS):
            try:
                found = solve_linear(self._on_sample(program, shift), start)
            except NoRule:
                if best is None:
                    raise
                break
            assert isinstance(found.rule, PricedRule)
            assert found.duals is not None
            choice, start = replace(found.rule, job=job), found.duals
            found = replace(found, prices=known_prices(program, found, 0.0))
            rule, repeats = self._integrated(
                choice.settled() if program.goal.deterministic else choice
            )
            tally = repeats.mean(axis=0, keepdims=True)
            activities = np.array([program.activity(repeat) for repeat in repeats])
            activity, error = activities.mean(axis=0), sampling_error(activities)
            if ((activity + error)[first:] <= bounds + 1e-12 * np.abs(bounds)).all():
                gap = certificate.optimality_gap(program, tally, start, 0.0)
                gap += float(start[first:] @ error[first:]) + (first > 1) * error[:first].max()
                if best is None or gap < (best.gap or 0):
                    proved = gap <= SAMPLING_ERROR * objective_range(program)
                    method = f"{found.method} on sample points"
                    best = replace(
                        found, rule=rule, tally=tally, gap=gap, proved=proved, method=method
                    )
                if best.proved or count:
                    break
            shift = activity - program.activity(found.tally)
            shift[first:] += (1.5 + count / 2) * error[first:]
        if best is None:
            raise SolverError(
                "the answer could not be certified (no rule was found that meets the limits by "
                "more than the integration error); loosen them a little, or let the rule draw"
            )
        return best

    def _integrated(self, choice: PricedRule) -> tuple[DiscriminantRule, Array]:
        rule = DiscriminantRule(choice.job, choice.priced, self.normals, choice)
        repeats = rule.estimates(self.normals)
        self.errors[rule] = float(sampling_error(repeats).max())
        return rule, repeats

    def _on_sample(self, program: Program, shift: Array) -> Program:
        """The program on the sample, with ``shift`` added to its activity."""
        if self._scores is None:
            count = len(self.normals.means)
            size = (
                2
                ** (
                    _SAMPLE_NUMBERS // (count * max(count, self.normals.features // 4))
                ).bit_length()
                // 2
            )
            weights = self.normals.weights(next(self.normals.samples(seed=2**16, size=size)))
            sample = Sample(np.ascontiguousarray(weights), weights=np.full(len(weights), 1 / size))
            self._scores = Scores.of(sample, program.problem.classes)
        problem = program.problem.with_source(self._scores)
        if program.goal.backend == "enumerate":
            require_small(problem)
        (objective, own), *parts = program.split(shift)
        if len(own) > 1:
            objective = replace(objective, offset=objective.offset + own)
        limits = tuple(
            replace(term, bound=term.bound - by[0] * (term.size > 0)) for term, by in parts
        )
        # The sample is held to the shifted terms. The user's bounds are checked on the densities.
        unchecked = tuple(
            replace(limit, bound=float(limit.sense == "<=")) if term.size else limit
            for limit, term in zip(program.goal.limits, limits, strict=True)
        )
        goal = replace(program.goal, limits=unchecked)
        return replace(program, problem=problem, goal=goal, objective=objective, limits=limits)

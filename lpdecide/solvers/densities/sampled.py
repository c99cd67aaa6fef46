"""Solve a program on many normal classes: on sample points, corrected by a finer integration."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Argmin
from lpdecide.core.block import Block
from lpdecide.core.passes import Stream
from lpdecide.densities.normals import sampling_error
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.backends import Settings
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.outcome import NoRule, Proof, is_proved
from lpdecide.lp.program import Program
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Mixture
from lpdecide.solvers.densities.dual_search import priced_levels
from lpdecide.solvers.densities.grid import IntegratedRule, known_prices, objective_range
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure

_SAMPLE_NUMBERS = 2**20
_MOST_ROUNDS = 5


class SamplePoints:
    """Points drawn from the classes' densities, as the rows of a program."""

    accuracy, is_sampled = tol.SAMPLED, True

    def __init__(self, reader: NumberReader) -> None:
        self.reader, self.normals = reader, reader.source

    def solve(self, program: Program, settings: Settings, deterministic: bool) -> IntegratedRule:
        """A rule that meets each limit by its integration error. `NoRule` proves nothing."""
        if len(program.offset) == 1:
            # The rule is the least loss at every point. Only its figures are estimates.
            form, repeats = self._integrated(Argmin(priced_levels(program, np.ones(1))))
            proof = Proof(
                repeats.mean(axis=0)[None], 0.0, True, "argmax", "the least expected loss"
            )
            return IntegratedRule(form, proof, float(sampling_error(repeats).max()))
        first, best, duals = len(program.objective), None, None
        bounds = np.array([term.bound for term in program.limits])
        shift = np.zeros(len(program.offset))
        for count in range(_MOST_ROUNDS):
            try:
                argmin, proof = solve_linear(
                    _shifted(program, shift), self._points, settings, duals
                )
            except NoRule:
                if best is None:
                    raise
                break
            assert isinstance(argmin, Argmin)
            form, repeats = self._integrated(argmin.without_draws() if deterministic else argmin)
            tally, duals = repeats.mean(axis=0, keepdims=True), proof.duals
            activities = np.array([program.activity(repeat) for repeat in repeats])
            activity, error = activities.mean(axis=0), sampling_error(activities)
            if ((activity + error)[first:] <= bounds + tol.DIFFERENCED * np.abs(bounds)).all():
                gap = certificate.duality_gap(program, tally, duals, 0.0)
                gap += float(
                    duals[first:] @ error[first:] + (error[:first].max() if first > 1 else 0)
                )
                if best is None or gap < (best.proof.gap or 0):
                    proved = is_proved(gap, objective_range(program), self.accuracy)
                    how = proof.backend, f"{proof.method} on sample points"
                    prices = known_prices(program, proof, 0.0)
                    checked = Proof(tally, gap, proved, *how, duals, prices, proof.path)
                    best = IntegratedRule(form, checked, float(sampling_error(repeats).max()))
                if best.proof.proved or count:
                    break
            shift = activity - program.activity(proof.tally)
            shift[first:] += (1.5 + count / 2) * error[first:]
        if best is None:
            raise SolverError(
                "the answer could not be certified (no rule was found that meets the limits by "
                "more than the integration error); loosen them a little, or let the rule draw"
            )
        return best

    def notes(self, error: float, has_limits: bool) -> tuple[str, ...]:
        margin = " Each limit is met by more than its own error." if has_limits else ""
        return (f"The rates are sampled, each to within {figure(error, 1)} (99% sure).{margin}",)

    def _integrated(self, argmin: Argmin) -> tuple[Mixture, Array]:
        form = Mixture.single(argmin)
        return form, self.reader.estimates(form, self.normals)

    @cached_property
    def _points(self) -> Stream:
        count = len(self.normals.means)
        most = _SAMPLE_NUMBERS // (count * max(count, self.normals.features // 4))
        size = 2 ** most.bit_length() // 2
        likelihoods = self.normals.weights(next(self.normals.samples(seed=2**16, size=size)))
        block = Block(np.ascontiguousarray(likelihoods), np.full(len(likelihoods), 1 / size))
        return Stream(len(block), block.mass(1), lambda function: function(block), lambda: block)


def _shifted(program: Program, shift: Array) -> Program:
    """The program with ``shift`` added to its activity. Its limits are checked on the densities."""
    (objective, offsets), *parts = program.split(shift)
    if len(offsets) > 1:
        objective = replace(objective, offset=objective.offset + offsets)
    limits = (t if t.is_zero_cap else replace(t, bound=t.bound - by[0]) for t, by in parts)
    return replace(program, objective=objective, limits=tuple(limits), meets=lambda _: True)

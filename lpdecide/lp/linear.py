"""Solve a program whose rule may draw. Settings are tried until an answer passes our own check."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from time import monotonic

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, regrets
from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.advice import advice
from lpdecide.lp.backends import Settings
from lpdecide.lp.duals import MOST_ROWS_AT_A_KINK, dual_prices, is_at_kink, is_worth_repricing
from lpdecide.lp.enumeration import require_small
from lpdecide.lp.lexicographic import Lexicographic, cleaned, solve_table, without_needless_draws
from lpdecide.lp.outcome import NoRule, OutOfTime, Proof, Unsolved, is_proved
from lpdecide.lp.program import Program
from lpdecide.lp.retries import attempts
from lpdecide.lp.screened import Screened
from lpdecide.lp.screening import reductions
from lpdecide.lp.ties import settle_ties
from lpdecide.util.arrays import Array

# A program with more constraints than this can take hours, so it is held to the time limit.
MOST_UNTIMED = 1_000

# The shares (actions, rows) of a table, or a rule for any rows.
Decision = Array | Argmin


def solve_linear(
    program: Program, rows: passes.Rows, settings: Settings, start: Array | None = None
) -> tuple[Decision, Proof]:
    """The proved optimum. Raises `NoRule` with a proof, and `SolverError` without either."""
    if settings.backend == "enumerate":
        require_small(len(rows) if isinstance(rows, Block) else rows.count, program.shape[2])
    if certificate.bans_every_action(program, rows):
        raise NoRule
    if len(program.offset) > MOST_UNTIMED:
        settings = replace(settings, deadline=monotonic() + settings.time_limit)
    path: list[str] = []
    trouble = None
    for attempt in attempts(settings):
        try:
            return _attempt(program, rows, attempt, start, path)
        except Unsolved as error:
            trouble = trouble or error
            path.append("retry")
        except OutOfTime:
            raise SolverError(
                f"no answer was proved in {settings.time_limit:g} seconds, which is the limit for "
                f"over {MOST_UNTIMED:,} limits, groups or classes; raise time_limit, or use fewer"
            ) from None
    raise SolverError(f"the answer could not be certified ({trouble}); {advice(program, rows)}")


def _attempt(
    program: Program, rows: passes.Rows, settings: Settings, start: Array | None, path: list[str]
) -> tuple[Decision, Proof]:
    trouble = "no proof that the limits clash was found"
    reduced: Iterator[tuple[Screened | None, Block, Lexicographic]]
    if isinstance(rows, Block):
        reduced = iter([(None, rows, solve_table(program, rows, settings, start))])
    else:
        reduced = reductions(program, rows, settings, start)
    for screened, block, found in reduced:
        first, duals = found.first, found.first.duals
        path += ["screening" if screened else "all rows", first.method]
        if not first.feasible:
            certificate.refute(program, rows, duals)
            continue
        for decision in _decisions(found, block, block is rows, settings):
            tally, regret, close_calls = _audited(program, rows, screened, decision, duals)
            gap = certificate.duality_gap(program, tally, duals, regret)
            if certificate.is_perfect(program, tally):
                gap = 0.0
            if not program.meets(tally):
                trouble = "the solver's rule broke a limit"
            elif not is_proved(gap, certificate.negligible(program, tally, duals), 1):
                trouble = f"the solver's rule may be {gap:.1g} from the optimum"
            else:
                how, prices = (first.backend, first.method), dual_prices(program, rows, duals)
                proof = Proof(
                    tally, gap, True, *how, duals, prices, tuple(path), close_calls=close_calls
                )
                if settings.kinks and is_worth_repricing(len(block), prices):
                    proof = _with_degeneracy(proof, program, block, found)
                return decision, proof
    raise Unsolved(trouble)


def _with_degeneracy(proof: Proof, program: Program, block: Block, found: Lexicographic) -> Proof:
    tied = found.face is not None and len(block) <= MOST_ROWS_AT_A_KINK
    return replace(proof, kinked=is_at_kink(program, block, found.first), tied=tied)


def _audited(
    program: Program, rows: passes.Rows, screened: Screened | None, decision: Decision, duals: Array
) -> tuple[Array, float, Block | None]:
    """The rule's tally on all the rows, and the Lagrangian cost that it pays above the least.

    The close calls come too, if every other row kept the action that screening gave it.
    """
    loss = regrets(program.lagrangian(duals))
    audit = passes.auditing(decision, program.shape[0], loss, program.ban)
    if not (screened and isinstance(decision, Argmin)):
        tally, regret = passes.total(rows, audit)
        return tally, regret, None
    close_tally, regret = audit(screened.close)
    if screened.is_safe(decision, loss):
        return screened.settled + close_tally, regret, screened.close
    tally, regret = passes.total(rows, audit)
    is_as_screened = np.allclose(
        tally, screened.settled + close_tally, rtol=tol.DIFFERENCED, atol=0
    )
    return tally, regret, screened.close if is_as_screened else None


def _decisions(
    found: Lexicographic, block: Block, is_table: bool, settings: Settings
) -> Iterator[Decision]:
    """The rule in its neatest form, and then in the forms to fall back on."""
    neat = replace(found, shares=cleaned(found.shares))
    if is_table:
        yield from (without_needless_draws(neat, block, settings), neat.shares, found.shares)
        return
    for form in (neat,) if neat.shares is found.shares else (neat, found):
        yield Argmin(found.levels, settle_ties(form, block, settings))

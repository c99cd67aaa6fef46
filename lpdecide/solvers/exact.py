"""The best rule for a table or for unlabelled rows: the Bayes argmin, or a linear program."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, regrets
from lpdecide.core.block import Block
from lpdecide.lp.outcome import Proof
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Scores, Table
from lpdecide.rules.forms import Lookup, Mixture
from lpdecide.rules.readers import NameReader, ScoreReader
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.losses import even_regret, expected, per_row
from lpdecide.util.arrays import Array

_UNCHECKED = (
    "These rates trust the scores, which no labels have checked; real rates may be far off."
)
_PREDICTED = "These figures trust the predicted values; real outcomes may be far off."


def best_rule(problem: Problem, goal: Goal, start: Array | None = None) -> Answer:
    """Raises `NoRule` if the limits cannot be met."""
    return best_on(problem, rows_of(problem.decided), goal, start)


def best_on(problem: Problem, rows: passes.Rows, goal: Goal, start: Array | None) -> Answer:
    """The same on rows that stand in for those of `Problem.decided`."""
    if goal.is_plain_bayes and goal.backend != "enumerate":
        regret = expected(problem, regrets(problem.loss))
        argmin = Argmin((per_row(problem, regret), per_row(problem, even_regret(problem))))
        decision = argmin.shares(rows) if isinstance(rows, Block) else argmin
        audit = passes.auditing(decision, problem.features.strata, regret[None], None)
        tally, gap = passes.total(rows, audit)
        tally = tally if problem.fixed_tally is None else tally + problem.fixed_tally
        proof = Proof(tally, gap, True, "argmax", "the least expected loss for each row")
        return _answer(problem, rows, goal, argmin.levels[0].loss, decision, proof)
    # These load scipy, which a Bayes rule does without.
    from lpdecide.lp.program import Program
    from lpdecide.solvers.formulation import charges, solved_on
    from lpdecide.solvers.loops import best

    def solve(goal: Goal, program: Program, start: Array | None) -> Answer:
        decision, proof = solved_on(rows, goal, program, start)
        answer = _answer(problem, rows, goal, program.level(proof.duals).loss, decision, proof)
        if isinstance(rows, Block):
            return answer
        return replace(
            answer, rule=replace(answer.rule, charges=charges(goal, program, proof.duals))
        )

    return best(problem, goal, solve, start)


def information(problem: Problem, tally: Array) -> dict[str, float]:
    """What the rule with this tally, and knowing the class, gain over the best fixed action."""
    loss = expected(problem, regrets(problem.loss))
    blind, measured = (problem.mass.sum(axis=0) @ loss).min(), (tally.sum(axis=0) * loss).sum()
    # With amounts, the best action for a class depends on the row.
    shift = problem.features.by_class(problem.loss.min(axis=1) * problem.mass.sum(axis=0))
    perfect = (problem.least_loss - shift) @ problem.per_unit("") if problem.payoff.factors else 0
    return {"measurement": float(blind - measured), "perfect": float(blind - perfect)}


def rows_of(problem: Problem) -> passes.Rows:
    assert isinstance(problem.source, Table | Scores)
    return problem.source.for_lp(problem.features, problem.mass)


def _answer(
    problem: Problem, rows: passes.Rows, goal: Goal, priced: Array, decision: Any, proof: Proof
) -> Answer:
    spec = RuleSpec.of(problem, goal)
    if isinstance(rows, Block):
        reader = NameReader(problem.source.measurements, rows.x)
        return Answer(**vars(proof), rule=Rule(spec, priced, reader, Lookup(decision.T)))
    rule = Rule(spec, priced, ScoreReader.of(spec), Mixture.single(decision))
    return Answer(**vars(proof), rule=rule, notes=(_UNCHECKED if problem.classes else _PREDICTED,))

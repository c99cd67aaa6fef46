"""What the correction needs of a model of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from lpdecide.core.argmin import Argmin, Level
from lpdecide.core.block import Block
from lpdecide.core.passes import Rows, total
from lpdecide.lp.backends import Settings
from lpdecide.lp.linear import Decision, solve_linear
from lpdecide.lp.outcome import Proof
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Term
from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.rules.forms import Mixture
from lpdecide.rules.rule import Rule
from lpdecide.solvers.answer import Answer
from lpdecide.util.arrays import Array


class Trial(NamedTuple):
    """A rule with its tally on the labels, and the tally that the model ``expected``."""

    answer: Answer
    expected: Array


class Mixer(Protocol):
    """A kind of rule that can be mixed with others of its kind."""

    def constant(self, action: int) -> Rule: ...

    def mixed(self, rules: Sequence[Rule], weights: Array) -> Rule:
        """The rule that draws among these, with ``weights`` (rules, strata that a rule sees)."""


class Model(Mixer, Protocol):
    def trial(self, goal: Goal, program: Program, start: Array | None) -> Trial:
        """The best rule if the model were true. Raises `NoRule` if there is none."""

    def optimism(self, priced: Array) -> Array | None:
        """How a tally on new rows would differ, since the model was fitted to these."""


def always(action: int, features: Features, shape: tuple[int, int, int]) -> Argmin:
    charge = np.zeros((1, *shape[1:]))
    charge[0, : features.classes] = np.arange(shape[2]) != action
    return Argmin((Level(charge),))


def mixture_of(rules: Sequence[Rule], weights: Array) -> Rule:
    """Of rules that are mixtures of argmins, and share their reader."""
    forms = [rule.form for rule in rules if isinstance(rule.form, Mixture)]
    parts = tuple(part for form in forms for part in form.components)
    chances = np.hstack(
        [own[:, None] * form.weights for own, form in zip(weights, forms, strict=True)]
    )
    return replace(rules[weights.sum(axis=1).argmax()], form=Mixture(parts, chances))


def optimum_on(
    rows: Rows, goal: Goal, program: Program, start: Array | None
) -> tuple[Decision, Proof]:
    """The best rule that may draw. A linear objective without limits needs no LP."""
    if program.limits or type(program.objective) is not Term or goal.backend == "enumerate":
        return solve_linear(
            program,
            rows,
            Settings(goal.backend, whole_rows=False, time_limit=goal.time_limit),
            start,
        )
    objectives = (program.objective, *program.afterwards)
    argmin = Argmin(tuple(replace(program, objective=own).level(np.ones(1)) for own in objectives))
    (tally,) = total(rows, lambda block: (block.tally(argmin.shares(block), program.shape[0]),))
    decision = argmin.shares(rows) if isinstance(rows, Block) else argmin
    return decision, Proof(tally, 0.0, True, "argmax", "")


def as_trial(goal: Goal, proof: Proof, rule: Rule, counted: Array, expected: Array) -> Trial:
    """What was proved of the model is no proof about the labels."""
    method = "the best rule for the calibrated rows"
    if goal.limits or goal.objective.is_worst_case:
        method += ", corrected by counting"
    prices = () if goal.deterministic else proof.prices
    answer = Answer(
        counted, None, False, proof.backend, method, proof.duals, prices, proof.path, rule=rule
    )
    return Trial(answer, expected)

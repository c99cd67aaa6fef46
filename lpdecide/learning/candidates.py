"""What a family of rules must add, for the labels to correct it and for guarantees to test it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from lpdecide.solvers.family import Family
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(Answer):
    """A rule whose ``tally`` is counted on the labels. ``expected`` is its tally in the model."""

    expected: Array


class MixableFamily(Family):
    """A family that has the constant rules, and any mixture of its rules."""

    @abstractmethod
    def constant(self, action: int) -> Rule:
        """The rule that gives every row this action."""

    @abstractmethod
    def mixed(self, rules: Sequence[Rule], weights: Array) -> Rule:
        """The rule that draws among these, with ``weights`` (rules, strata that a rule sees)."""


class ModelledFamily(MixableFamily):
    """A family that is searched on a model of the labels, such as calibrated scores."""

    @abstractmethod
    def best(self, goal: Goal, program: Program, start: Array | None) -> Candidate:
        """The best rule if the model were true. Raises `NoRule` if there is none."""

    def optimism(self, priced: Array) -> Array | None:
        """How the tally of the rule with these priced losses would differ on new rows.

        None if fitting the model to these rows does not flatter it.
        """
        return None

    def change_on_new_rows(self, goal: Goal, rule: Rule, may_fit: bool) -> Array | None:
        """What cross-validating would add to a rule's tally, if the model's own folds can tell.

        Unless it ``may_fit`` those, it tells only if they are fitted already.
        """
        return None


def always(action: int, features: Features, shape: tuple[int, int, int]) -> Argmin:
    """The argmin that gives every row this action."""
    charge = np.zeros((1, *shape[1:]))
    charge[0, : features.classes] = np.arange(shape[2]) != action
    return Argmin((Level(charge),))


def mixture_of(rules: Sequence[Rule], weights: Array) -> Rule:
    """`MixableFamily.mixed` for rules that are mixtures of argmins, and share their reader."""
    forms = [rule.form for rule in rules if isinstance(rule.form, Mixture)]
    parts = tuple(part for form in forms for part in form.components)
    chances = np.hstack(
        [weight[:, None] * form.weights for weight, form in zip(weights, forms, strict=True)]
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
    argmin = Argmin(tuple(map(program.level_of, objectives)))
    (tally,) = total(rows, lambda block: (block.tally(argmin.shares(block), program.shape[0]),))
    decision = argmin.shares(rows) if isinstance(rows, Block) else argmin
    return decision, Proof(tally, 0.0, True, "argmax", "")


def as_candidate(
    goal: Goal, proof: Proof, rule: Rule, counted: Array, expected: Array
) -> Candidate:
    """It has no bound, since what was proved of the model says nothing of the labels."""
    model = f"recalibrated {'scores' if rule.classes else 'values'}"
    method = f"the best rule for the {'predicted outcomes' if rule.spec.inputs.trial else model}"
    if goal.limits or goal.objective.is_worst_case:
        method += ", corrected by what came true"
    prices = () if goal.deterministic else proof.prices
    how = proof.backend, method, proof.duals, prices, proof.path
    return Candidate(counted, None, False, *how, rule=rule, expected=expected)

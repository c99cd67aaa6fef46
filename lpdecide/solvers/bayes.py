"""The Bayes rule: for each row, the action of least expected loss. No linear program is needed."""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdecide.core.argmin import candidates, first_choice
from lpdecide.core.block import Block
from lpdecide.core.passes import audit, over_blocks
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.rules.base import Job, Rule
from lpdecide.rules.priced import PricedRule
from lpdecide.rules.table import TableRule
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.losses import bayes_regret, even_regret, per_row, weighted
from lpdecide.util.arrays import Array, frozen


def bayes_rule(problem: Problem, goal: Goal) -> Answer:
    regret = bayes_regret(problem)
    links = (per_row(problem, regret), per_row(problem, even_regret(problem)))
    job, source = Job.of(problem, goal), problem.source
    rule: Rule
    if isinstance(source, Table):
        matrix = frozen(first_choice(candidates(links, source.block)).T)
        rule = TableRule(job, links[0].loss, source.measurements, matrix, source.block.x)
    else:
        rule = PricedRule(job, links[0].loss, links, {})
    tally, gap = audit(source, rule, regret[None], None)
    return Answer(rule, tally, gap, True, "argmax", "the least expected loss for each row")


def information(problem: Problem, tally: Array) -> dict[str, float]:
    """What the rule with this tally, and knowing the class, gain over the best fixed action."""
    loss, mass = bayes_regret(problem), problem.mass.sum(axis=0)
    blind, perfect = (mass @ loss).min(), 0.0
    if problem.payoff.amounts:  # The best action for a class then depends on the row's amounts.
        own = [weighted(problem, loss, is_class) for is_class in np.eye(len(problem.classes))]
        (perfect,) = over_blocks(problem.source, partial(_known_class_loss, own))
    measured = (tally.sum(axis=0) * loss).sum()
    return {"measurement": float(blind - measured), "perfect": float(blind - perfect)}


def _known_class_loss(tables: list[Array], block: Block) -> tuple[float]:
    return (sum(block.costs(table[None]).min(axis=0) @ block.weight for table in tables),)

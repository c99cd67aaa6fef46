"""The family of small trees, on rows whose scores, values or labels are taken as they are."""

from __future__ import annotations

from dataclasses import replace

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.model.sources import MAX_LOADED_NUMBERS
from lpdecide.model.tree_size import TreeSize
from lpdecide.rules.forms import Tree
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.tree_nodes import Node
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.exact import unchecked
from lpdecide.solvers.family import Family
from lpdecide.trees.question_grid import QuestionGrid
from lpdecide.trees.tree_rows import TreeRows
from lpdecide.trees.tree_search import TreeSearch
from lpdecide.util.arrays import Array
from lpdecide.util.progress import Clock


def tree_rows(
    size: TreeSize, sample: Sample, block: Block, shape: tuple[int, int, int], loss: Array
) -> TreeRows:
    return TreeRows(size, sample, block, QuestionGrid(size, sample, block, loss), shape)


def rule_of(spec: RuleSpec, tree: Node, priced: Array) -> Rule:
    form = Tree(tree)
    return Rule(spec, priced, form.reader_for(spec), form)


def clock_of(goal: Goal) -> Clock:
    return goal.clock or Clock(goal.time_limit)


class Trees(Family):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        size, decided = problem.tree, problem.decided
        assert size is not None
        numbers = decided.source.rows * (len(size.subjects) + decided.features.size)
        if decided.scores.load is not None and numbers > MAX_LOADED_NUMBERS:
            raise InputError(
                f"tree: the search holds all {decided.source.rows:,} rows, and the limit for rows "
                f"read in parts is {MAX_LOADED_NUMBERS:,} numbers; solve a sample, or name fewer "
                "columns"
            )
        sample = decided.scores.sample()
        block = problem.features.truth(sample)
        self.search = TreeSearch(tree_rows(size, sample, block, problem.shape, problem.loss))

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        tree, proof = self.search.best(program, goal.backend, clock_of(goal))
        spec = RuleSpec.of(self.problem, goal)
        priced = for_rule(program.level(proof.duals).loss, spec)
        notes = () if self.problem.labelled else (unchecked(self.problem),)
        return Answer(
            **vars(replace(proof, relaxed=True)), rule=rule_of(spec, tree, priced), notes=notes
        )


def for_rule(priced: Array, spec: RuleSpec) -> Array:
    """A table by all the strata as a rule holds it, with each blind group among its features."""
    features, (strata, _, actions) = spec.features, spec.shape
    by_axes = priced.reshape(strata, features.blind.strata, -1, features.classes, actions)
    return by_axes.swapaxes(1, 2).reshape(spec.shape)

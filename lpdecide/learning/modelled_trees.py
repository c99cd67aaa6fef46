"""Trees for new rows. They are searched on a model of the labels or outcomes, and counted on those.

The model is that of the rules of prices, with the tree's other columns added. It is additive, so it
can miss a corner that a tree could find. The rows may therefore move part of the way back to their
labels, as far as cross-validation shows that to pay by more than a standard error.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lpdecide.core.block import Block
from lpdecide.learning.candidates import Candidate, ModelledFamily
from lpdecide.learning.further_columns import with_further_columns
from lpdecide.learning.priced import PricedRules
from lpdecide.learning.sampling import FOLDS, counts_of, fold_shares, weights_of
from lpdecide.learning.trials.trial_family import priced_rules
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.rules.rule import Rule
from lpdecide.rules.tree_nodes import Leaf
from lpdecide.solvers.family import Workspace
from lpdecide.trees.least_cost_tree import LeastCostTree
from lpdecide.trees.tree_family import clock_of, rule_of, tree_rows
from lpdecide.trees.tree_rows import TreeRows
from lpdecide.trees.tree_search import TreeSearch
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.progress import Clock

# How far the rows may move from the model towards their labels.
_BLENDS = (0.0, 0.5, 1.0)


class ModelledTrees(ModelledFamily):
    """``blend`` is None until the first program has priced the limits."""

    def __init__(self, priced: PricedRules) -> None:
        super().__init__(priced.problem)
        problem, sample, size = priced.problem, priced.sample, priced.problem.tree
        assert size is not None
        self.priced, self.widened = priced, with_further_columns(priced)
        if not priced.is_whole:  # A leaf of the sample must leave room for the chance of its size.
            counts = weights_of(sample) * problem.source.rows / weights_of(sample).sum()
            room = 3 * np.sqrt(size.min_rows * counts.max())
            sample, size = (
                replace(sample, counts=counts),
                replace(size, min_rows=int(size.min_rows + room)),
            )
        self.model = self.widened(priced.block)
        loss = priced.on_model(problem.loss[None])[0]
        self.search = TreeSearch(tree_rows(size, sample, self.model, priced.spec.shape, loss))
        self.blend: float | None = None if priced.to_counted is None else 0.0
        self._objectives: set[bytes] = set()
        self._clock = Clock(np.inf)

    @classmethod
    def of(cls, workspace: Workspace) -> ModelledTrees:
        return workspace.once(cls, priced_rules(workspace))

    def best(self, goal: Goal, program: Program, start: Array | None) -> Candidate:
        priced, self._clock = self.priced, clock_of(goal)
        modelled = priced.modelled(program)
        # While only the bounds move, the trees of the first search are good starts.
        objective = program.objective.matrix.data.tobytes()
        is_first = objective not in self._objectives
        tree, proof = self.search.best(modelled, goal.backend, self._clock, is_first)
        table = modelled.level(proof.duals).loss
        if self.blend is None:
            self.blend = self._best_blend(table)
            if self.blend:
                self.search = TreeSearch(self._rows(self.model, self.blend))
                return self.best(goal, program, start)
        self._objectives.add(objective)
        rule = rule_of(priced.spec, tree, table)
        if priced.is_whole:
            counted = priced.truth.tally(
                self._shares(self.search.rows.actions(tree)), program.shape[0]
            )
        else:
            counted = rule.reader.tally(rule.form, self.problem)
        how = proof.backend, f"{proof.method}, on a model of the rows", proof.duals
        return Candidate(
            counted, None, False, *how, rule=rule, expected=priced.as_counted(proof.tally)
        )

    def constant(self, action: int) -> Rule:
        spec = self.priced.spec
        return rule_of(spec, Leaf(action), self.priced.constant(action).priced)

    def mixed(self, rules: Sequence[Rule], weights: Array) -> Rule:
        (rule,) = rules  # A tree never draws.
        return rule

    def optimism(self, priced: Array) -> Array | None:
        """As `PricedRules.optimism`, with the tree of least priced loss in each fold."""
        if not (self.priced.is_whole and (self.priced.may_flatter or self.blend)):
            return None
        total = np.zeros(self.problem.shape)
        for fold, block in self.priced.folds:
            model = self.widened(block)
            actions = self._actions(self._rows(model, self.blend or 0), priced, 1 - fold)
            total += self.priced.error(model, self._shares(actions) * (fold - 1 / FOLDS))
        return total

    def _best_blend(self, table: Array) -> float:
        """The one-standard-error rule, on trees at these prices."""
        truth, counts = self.priced.truth, counts_of(self.priced.sample)
        costs, every = truth.costs(table) * truth.weight, np.arange(len(truth))
        losses = np.zeros((len(_BLENDS), len(truth)))
        for loss, blend in zip(losses, _BLENDS, strict=True):
            rows = self._rows(self.model, blend)
            for fold in self._folds:
                loss += fold * costs[self._actions(rows, table, 1 - fold), every]
        changes = losses - losses[0]
        errors = np.sqrt(changes**2 @ (1 / counts))
        return _BLENDS[int((changes.sum(axis=1) + errors).argmin())]

    @cached_property
    def _folds(self) -> Array:
        return fold_shares(self.problem, self.priced.sample)

    def _rows(self, model: Block, blend: float) -> TreeRows:
        x = model.x + blend * (self.priced.truth.x - model.x) if blend else model.x
        return replace(self.search.rows, block=replace(model, x=x))

    def _actions(self, rows: TreeRows, table: Array, shares: Array) -> Array:
        """Those of the tree that these shares of the rows give. Depth 2 stands in for more."""
        search = LeastCostTree(rows, table, self._clock, shares)
        return rows.actions(search.best(min(rows.size.depth, 2), rows.size.leaves))

    def _shares(self, actions: Array) -> Array:
        return one_hot(actions, len(self.problem.actions))

"""Families of rules that differ in one threshold, so that one sort measures them all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Argmin, Level, regrets
from lpdecide.core.block import Block
from lpdecide.learning.rows import events_of
from lpdecide.lp.program import Program
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Measure, right_actions
from lpdecide.model.problem import Problem
from lpdecide.rules.forms import Component
from lpdecide.util.arrays import Array
from lpdecide.util.text import cut_off, shown

_MOST_RATES, _MOST_CLASSES = 8, 50
# A trace of the charge falls on every class, so that rows with a score of exactly 0 are still put
# in order, by what the charged actions would save them.
_TRACE = 1e-60


@dataclass(frozen=True, eq=False)
class Family:
    """The least-loss rules for ``loss`` plus a charge on the ``actions`` for the ``classes``.

    A row takes one of those actions just if the charge is below the row's own threshold.
    ``then`` breaks ties. Where that amounts to a threshold on a score, ``words`` says so, with
    ``{}`` for the threshold, which is ``shift`` plus the charge.
    """

    loss: Array
    classes: Array
    actions: Array
    then: Array
    calibrated: bool = False
    words: str = ""
    shift: float = 0.0

    def choice(self, charge: float) -> Component:
        loss = self.loss.copy()
        # A reward for the actions is a charge for the others, which keeps every entry positive.
        side = self.actions if charge > 0 else ~self.actions
        loss[: len(self.classes)] += abs(charge) * np.outer(self.classes + _TRACE, side)
        levels = Level(regrets(loss)[None]), Level(regrets(self.then)[None])
        return Component(
            Argmin(levels), self.calibrated, self.words.replace("{}", cut_off(self.shift + charge))
        )

    def swept(self, block: Block) -> Sweep:
        """Order the rows by their thresholds."""
        rows, costs = np.arange(len(block)), block.costs(self.loss[None])
        first, then = Level(regrets(self.loss)[None]), Level(regrets(self.then)[None])
        inside, outside = (
            then.narrow(block, first.narrow(block, side[:, None])).argmax(axis=0)
            for side in (self.actions, ~self.actions)
        )
        exposure = block.x[:, : len(self.classes)] @ (self.classes + _TRACE)
        key = (costs[outside, rows] - costs[inside, rows]) / exposure
        order = np.argsort(-key)
        keys = key[order]
        keys = np.concatenate([[keys[0] + abs(keys[0]) + 1], keys, [keys[-1] - abs(keys[-1]) - 1]])
        cuts = np.flatnonzero(
            keys[:-1] - keys[1:] > 100 * tol.TIE * np.abs(keys[1:]) + tol.LAST_DIGITS
        )
        return Sweep(self, outside, order, inside[order], cuts, (keys[cuts] + keys[cuts + 1]) / 2)


@dataclass(frozen=True, eq=False)
class Sweep:
    """A family on some rows. As the charge falls, the rows in ``order`` leave their ``start``
    actions for those in ``inside``; at ``charges[i]`` the first ``cuts[i]`` of them have done so.
    """

    family: Family
    start: Array
    order: Array
    inside: Array
    cuts: Array
    charges: Array

    def totals(self, costs: Array) -> Array:
        """The sum of ``costs`` (actions, rows) under each rule."""
        steps = costs[self.inside, self.order] - costs[self.start[self.order], self.order]
        first = costs[self.start, np.arange(len(self.start))].sum()
        return np.append(first, steps).cumsum()[self.cuts]

    def activities(self, program: Program, truth: Block) -> Array:
        """The activity of each rule: (rules, constraints)."""
        before = program.columns(truth, np.arange(len(truth)), self.start)
        steps = program.columns(truth, self.order, self.inside) - before[:, self.order]
        first = before.sum(axis=1) + program.offset
        return np.vstack([first, steps.T.toarray()]).cumsum(axis=0)[self.cuts]

    def choice(self, index: int) -> Component:
        return self.family.choice(self.charges[index])


def fixed_loss(problem: Problem, goal: Goal) -> Array:
    """A loss table (D, actions) for the objective that no row of the data has shaped."""
    rate = goal.objective.measure
    if rate is None or rate.is_parity:
        return regrets(problem.loss)
    event = events_of(problem, rate)[0]
    return regrets(_padded(problem, -goal.objective.sign(problem) * event))


def charged(problem: Problem, goal: Goal, event: Array) -> Family | None:
    """The family that charges for an event, if that is some actions on some classes."""
    classes, actions = event.max(axis=1), event.max(axis=0)
    if (event != np.outer(classes, actions)).any() or actions.all() or not actions.any():
        return None
    return Family(fixed_loss(problem, goal), classes, actions, problem.loss)


def plain_families(problem: Problem, goal: Goal) -> Iterator[Family]:
    """The thresholds that a user might try by hand for this goal."""
    right = right_actions(problem.classes, problem.actions)
    assigns, everyone = right.max(axis=0), np.ones(len(right), bool)
    wrong, loss = _padded(problem, ~right), problem.loss
    if assigns.any() and not assigns.all():  # Pass on the rows whose top score is low.
        for calibrated in (False, True):
            top = f"the top {'recalibrated ' if calibrated else ''}score"
            words = f"on {top} above {{}}: its class; otherwise {_either(problem, ~assigns)}"
            yield Family(wrong * assigns, everyone, assigns, loss, calibrated, words, 1.0)
    wanted: dict[Measure, bool] = {limit.measure: limit.sense == ">=" for limit in goal.limits}
    if goal.objective.measure is not None:
        wanted[goal.objective.measure] = goal.objective.kind == "maximize"
    for rate, more in list(wanted.items())[-_MOST_RATES:]:
        event = events_of(problem, rate)[0]
        if (family := charged(problem, goal, event)) is None:
            continue
        yield family
        yield Family(family.loss, family.classes, family.actions, loss, calibrated=True)
        if not family.classes.all():  # Threshold the score of the class that the rate names.
            side = family.classes if more else ~family.classes
            by_score = _padded(problem, np.outer(side, ~family.actions))
            score = " + ".join(f"p_{shown(problem.classes[c])}" for c in np.flatnonzero(side)[:4])
            taken = _either(problem, family.actions)
            words = f"on {score} above {{}}: {taken}; otherwise the best other action"
            yield Family(
                by_score, everyone, family.actions, loss, words=words if side.sum() < 5 else ""
            )
            if (regrets(loss) != wrong).any():
                yield Family(by_score, everyone, family.actions, wrong)


def one_class_families(problem: Problem) -> Iterator[Family]:
    """Assign one class where its score is high, and assign no class elsewhere."""
    right = right_actions(problem.classes, problem.actions)
    assigns, everyone = right.max(axis=0), np.ones(len(right), bool)
    if assigns.all():
        return
    for action in np.flatnonzero(assigns)[:_MOST_CLASSES]:
        own = np.arange(len(assigns)) == action
        name = _either(problem, own)
        words = f"on p_{name} above {{}}: {name}; otherwise {_either(problem, ~assigns)}"
        loss = _padded(problem, np.where(own, ~right, assigns))
        yield Family(loss, everyone, own, problem.loss, words=words, shift=1.0)


def _either(problem: Problem, actions: Array) -> str:
    first, *rest = (shown(problem.actions[action]) for action in np.flatnonzero(actions))
    return (
        f"the best of {', '.join([first, *rest[:3]])}{', ...' if len(rest) > 3 else ''}"
        if rest
        else first
    )


def _padded(problem: Problem, table: Array) -> Array:
    return problem.features.table({(): table.astype(float)})

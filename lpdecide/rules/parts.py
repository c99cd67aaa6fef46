"""What a rule consists of. `rule.Rule` adds what users call, from the modules beside this one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.rules.cutoffs import Scale
from lpdecide.rules.decider import Decider, Shares
from lpdecide.rules.fitted import Fitted
from lpdecide.rules.forms import Form
from lpdecide.rules.readers import Reader
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.undrawn import Sides
from lpdecide.util.arrays import Array, ReadOnly, one_hot
from lpdecide.util.tables import Names
from lpdecide.util.text import listing

# The cost of moving a row that must keep its action.
DEAREST = 1e30


@dataclass(frozen=True, eq=False, repr=False)
class RuleParts(ReadOnly, Decider):
    """``priced`` is the Lagrangian cost table. It says which rows gain most from an action.

    ``charges`` splits it into the objective's part and that of each priced limit, by name.
    If each tie on which the rule draws holds just one of the fitted rows, ``sides`` has an action
    for each such tie that keeps the limits without a draw.
    """

    spec: RuleSpec
    priced: Array
    reader: Reader
    form: Form
    charges: tuple[tuple[str, Array], ...] = ()
    fitted: Fitted | None = None
    sides: Sides | None = None

    @property
    def actions(self) -> Names:
        return self.spec.actions

    @property
    def classes(self) -> Names:
        return self.spec.classes

    @property
    def scale(self) -> Scale | None:
        """The column along which the rule is cut-offs, at any given amounts, if there is one."""
        return self.reader.scale(self) if self.form.has_cutoffs(self.spec) else None

    def shares(self, read: Any) -> Array:
        """The probability of each action: (actions, rows)."""
        return self.reader.shares(self.form, read)

    def costs(self, read: Any) -> Array:
        """The priced expected loss of each action: (actions, rows)."""
        if (costs := self.form.costs(read)) is None:
            block = self.reader.evidence(read)
            costs = block.costs(self.priced) * block.weight
            if self.form.ban is not None:
                costs[~self.form.ban.narrow(block)] = DEAREST
        if (unscored := self.reader.unscored(read)) is not None:
            # An unscored row is the last to lose its action.
            costs[:, unscored] = (1 - self.shares(read[unscored])) * DEAREST
        barred = self.reader.barred(read)
        return costs if barred is None else np.where(barred, DEAREST, costs)

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        source, shares = self.reader.on(self.form, problem)
        return source, partial(_placed, placing(self, problem), shares)

    def tally_on(self, problem: Problem) -> Array:
        if problem.source.has_columns:
            return super().tally_on(problem)
        return self.reader.tally(self.form, problem) @ placing(self, problem)


def placing(rule: RuleParts, problem: Problem) -> Array:
    """1 where an action of the rule is one of the problem's: (rule's, problem's)."""
    position = {str(name): at for at, name in enumerate(problem.actions)}
    if not set(map(str, rule.actions)) <= set(position):
        raise InputError(
            f"the rule has the actions {listing(rule.actions)}, but the problem has "
            f"{listing(problem.actions)}; give the problem the same actions"
        )
    return one_hot(np.array([position[str(name)] for name in rule.actions]), len(position)).T


def _placed(places: Array, shares: Shares, sample: Sample) -> Array:
    return places.T @ shares(sample)

"""What a rule consists of. `rule.Rule` adds what users call, from the modules beside this one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lpdecide.rules.fitted import Fitted
from lpdecide.rules.forms import Form
from lpdecide.rules.readers import Reader
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.undrawn import Sides
from lpdecide.util.arrays import Array, ReadOnly
from lpdecide.util.tables import Names

DEAREST = 1e30


@dataclass(frozen=True, eq=False, repr=False)
class RuleParts(ReadOnly):
    """``priced`` is the Lagrangian cost table. It says which rows gain most from an action.

    ``charges`` splits it into the objective's part and that of each priced limit, by name.
    If the rule draws on lone rows only, ``sides`` has actions for them that keep its limits.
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

    def shares(self, read: Any) -> Array:
        """The probability of each action: (actions, rows)."""
        return self.reader.shares(self.form, read)

    def costs(self, read: Any) -> Array:
        """The priced expected loss of each action: (actions, rows)."""
        block = self.reader.evidence(read)
        costs = block.costs(self.priced) * block.weight
        if (unscored := getattr(read, "unscored", None)) is not None:
            # An unscored row is the last to lose its action.
            costs[:, unscored] = (1 - self.shares(read[unscored])) * DEAREST
        return costs

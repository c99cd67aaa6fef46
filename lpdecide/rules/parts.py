"""What a rule consists of. `rule.Rule` adds what users call, from the modules beside this one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lpdecide.rules.forms import Form
from lpdecide.rules.readers import Reader
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array, ReadOnly
from lpdecide.util.tables import Names


@dataclass(frozen=True, eq=False, repr=False)
class RuleParts(ReadOnly):
    """``priced`` is the Lagrangian cost table. It says which rows gain most from an action."""

    spec: RuleSpec
    priced: Array
    reader: Reader
    form: Form

    @property
    def actions(self) -> Names:
        return self.spec.actions

    @property
    def classes(self) -> Names:
        return self.spec.classes

    def shares(self, read: Any) -> Array:
        """The probability of each action: (actions, rows)."""
        return self.form.shares(self.reader, read)

    def costs(self, read: Any) -> Array:
        """The priced expected loss of each action: (actions, rows)."""
        block = self.reader.evidence(read)
        return block.costs(self.priced) * block.weight

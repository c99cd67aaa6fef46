"""The parts of a rule's description that all forms share."""

from __future__ import annotations

import numpy as np

from lpdecide.rules import formula, words
from lpdecide.rules.view import RuleView
from lpdecide.util import notebook
from lpdecide.util.text import shown

MOST_GROUPS = 40


def lines(rule: RuleView, most: int = MOST_GROUPS) -> list[str]:
    """The rule in words. Cut-offs take at most ``most`` lines."""
    found, missing = rule.reader.lines(rule, most), rule.spec.inputs.missing
    return found if missing is None else [*found, f"with no score: {shown(missing)}"]


def priced_table(rule: RuleView) -> notebook.Columns:
    """Each action's priced loss per feature, in each stratum."""
    spec = rule.spec
    names = formula.terms(spec, rule.reader.recalibrates)
    terms = [group + (term or "row") for group in words.strata(spec, "{}: ") for term in names]
    table = np.broadcast_to(rule.priced, spec.shape).reshape(len(terms), -1)
    return notebook.titled("priced loss per", terms, spec.actions, table.T)

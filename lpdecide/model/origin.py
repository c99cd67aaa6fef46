"""Read a file or frame of rows for the first time, once the stakes say which columns count."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.inputs import Inputs
from lpdecide.model.payoff import Payoff
from lpdecide.model.sources import Scores, require_few
from lpdecide.util.text import find_name, listing, quoted


def first_read(origin: Any, payoff: Payoff, blind: Any, bounds: Any) -> tuple[Scores, Inputs]:
    inputs: Inputs = origin.inputs.with_settings(origin.names, blind, bounds)
    if unused := [name for name in inputs.observed if name not in payoff.columns]:
        raise InputError(f"observed: no gain, loss or quantity reads {listing(unused)}")
    _refuse_one_outcome(inputs.observed, payoff)
    if inputs.missing is not None:
        at = find_name(inputs.missing, payoff.actions, "action", "missing")
        inputs = replace(inputs, missing=payoff.actions[at])
    source = origin.read(payoff.columns, origin.first_groups)
    for column, values in source.groups.items():
        require_few(column, values)
    return source, inputs


def _refuse_one_outcome(observed: Mapping[str, str], payoff: Payoff) -> None:
    """What came true under one action says nothing of the others."""
    for quantity in (payoff.quantity, *payoff.others.values()):
        first: dict[str, tuple[str, set[int]]] = {}
        for predicted, outcome in observed.items():
            tables = (table for factor, table in quantity.items() if predicted in factor)
            actions = {int(at) for table in tables for at in table.nonzero()[1]}
            if not actions:
                continue
            other, its_actions = first.setdefault(outcome, (predicted, actions))
            if actions != its_actions:
                raise InputError(
                    f"observed: {quoted(outcome)} is given for both {listing([other, predicted])}, "
                    "which belong to different actions, so every action would seem to have the "
                    "same outcome. Give each its own column; for a trial, those are doubly robust "
                    "or inverse-propensity scores"
                )

"""Gains or losses: what each action earns on each class."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.features import Factor, Quantity
from lpdecide.model.measures import right_actions
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import MAX_ACTIONS, Names, by_class, column_names, matrix, names_of
from lpdecide.util.text import match_names, quoted


class Stakes(TypedDict, total=False):
    """The keywords that every ``Problem.from_...`` takes. See `Problem`."""

    gain: Any
    loss: Any
    actions: Iterable[Hashable] | None
    name: str | None


@dataclass(frozen=True, eq=False)
class Payoff:
    """The gain, or the loss, of each action on each class."""

    actions: Names
    quantity: Quantity
    is_loss: bool = False

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.quantity if factor)

    @property
    def word(self) -> str:
        return "loss" if self.is_loss else "gain"


def amount_names(gain_per: Any, loss_per: Any) -> tuple[str, ...]:
    """The columns that gains or losses are given per unit of."""
    if gain_per is not None and loss_per is not None:
        raise InputError(
            "give gain_per or loss_per, not both: a loss is a gain with its sign turned"
        )
    per = loss_per if gain_per is None else gain_per
    if per is not None and not isinstance(per, Mapping):
        raise InputError("gain_per and loss_per have the form {column: {class: {action: number}}}")
    return tuple(map(str, names_of(per or (), "amounts")))


def read_payoff(
    classes: Names,
    gain: Any = None,
    loss: Any = None,
    actions: Iterable[Hashable] | None = None,
    gain_per: Any = None,
    loss_per: Any = None,
) -> Payoff:
    """Check the tables against the classes, and settle the actions."""
    if gain is not None and loss is not None:
        raise InputError("give gain or loss, not both: a loss is a gain with its sign turned")
    amounts = amount_names(gain_per, loss_per)
    is_loss = loss is not None or (gain is None and loss_per is not None)
    place, fixed = ("loss", loss) if is_loss else ("gain", gain)
    per_place, per = ("gain_per", gain_per) if loss_per is None else ("loss_per", loss_per)
    rows = None if fixed is None else by_class(fixed, place, classes)
    if actions is None:
        actions = (rows and column_names(rows, place)) or classes
    # An action typed as "Good" or "1" assigns the class good or 1, as it would in a limit.
    typed = names_of(actions, "actions", MAX_ACTIONS)
    meant = match_names(typed, classes)
    spelt = (name if at is None else classes[at] for name, at in zip(typed, meant, strict=True))
    actions = names_of(spelt, "actions")
    if not actions:
        raise InputError("actions: give at least one")
    if rows is not None:
        table = matrix(rows, place, classes, actions, "action")
    else:
        table = np.where(right_actions(classes, actions), 0 if amounts else 1, 0)
    quantity: dict[Factor, Array] = {(): frozen(table)}
    sign = 1 if (loss_per is not None) == is_loss else -1
    for name, cells in zip(amounts, (per or {}).values(), strict=True):
        where = f"{per_place}, column {quoted(name)}"
        entries = by_class(cells, where, classes)
        quantity[(name,)] = frozen(sign * matrix(entries, where, classes, actions, "action", 0))
    return Payoff(actions, quantity, is_loss)

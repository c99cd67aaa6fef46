"""Measures as users name them, and limits on them. `quotient` turns them into tables."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lpdecide.errors import InputError
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, parse_number, printable

# Each kind of rate, with the keyword of its optional second argument.
NAMED = {"miss": "", "false_alarm": "", "recall": "", "precision": "action", "share": "among"}
PLAIN = ("error", "accepted_error")


@dataclass(frozen=True, repr=False)
class Measure:
    """A number that a rule determines. Compare it with a bound to make a `Limit`.

    Examples
    --------
    >>> miss("cracked") <= "5%"
    miss(cracked) <= 0.05
    """

    kind: str

    def __le__(self, bound: float | str) -> Limit:
        return Limit(self, "<=", parse_number(bound, str(self)))

    def __ge__(self, bound: float | str) -> Limit:
        return Limit(self, ">=", parse_number(bound, str(self)))

    def __call__(self) -> Self:
        """Let ``error()`` be written like the measures that take a name."""
        return self

    @property
    def base(self) -> Rate:
        """What is measured in each group."""
        raise NotImplementedError

    @property
    def is_parity(self) -> bool:
        return self.base is not self

    @property
    def is_fractional(self) -> bool:
        """Whether the rule decides the denominator too."""
        return self.base.kind in ("precision", "accepted_error")


@dataclass(frozen=True, repr=False)
class Parity(Measure):
    """A comparison of a measure between groups."""

    of: Rate

    @property
    def base(self) -> Rate:
        return self.of

    def __repr__(self) -> str:
        return f"{self.kind}({self.of})"


@dataclass(frozen=True, repr=False)
class Rate(Measure):
    """A probability: P(event | given), where both are sets of pairs of a class and an action."""

    name: Hashable = None
    other: Hashable = None

    @property
    def base(self) -> Rate:
        return self

    def __repr__(self) -> str:
        if self.kind not in NAMED:
            return self.kind
        other = "" if self.other is None else f", {NAMED[self.kind]}={_spelt(self.other)}"
        return f"{self.kind}({_spelt(self.name)}{other})"

    def events(
        self, classes: Sequence[Hashable], actions: Sequence[Hashable]
    ) -> tuple[Array, Array]:
        """The rate as P(event | given): two boolean (classes, actions) tables, event in given."""
        right = right_actions(classes, actions)
        assigns = right.any(axis=0)
        event, given = np.ones_like(right), np.ones_like(right)
        place = printable(self)

        def is_class(name: Hashable) -> Array:
            return np.arange(len(classes))[:, None] == find_name(name, classes, "class", place)

        def is_action(name: Hashable) -> Array:
            return np.arange(len(actions)) == find_name(name, actions, "action", place)

        def assigned() -> Array:
            action = right[find_name(self.name, classes, "class", place)]
            if not action.any():
                raise InputError(
                    f"{place}: no action assigns that class; for an action of another name, "
                    "write share(ACTION, among=CLASS) or precision(CLASS, action=ACTION)"
                )
            return action

        if self.kind == "share":
            event &= is_action(self.name)
            if self.other is not None:
                given &= is_class(self.other)
        elif self.kind == "precision":
            event &= is_class(self.name)
            given &= assigned() if self.other is None else is_action(self.other)
        elif self.kind == "recall":
            event &= assigned()
            given &= is_class(self.name)
        elif self.kind == "false_alarm":
            event &= assigned()
            given &= ~is_class(self.name)
        else:
            if not assigns.any():
                raise InputError(
                    f"{place}: no action has a class's name, so none is an error; "
                    "write share(ACTION, among=CLASS)"
                )
            event &= assigns & ~right
            if self.kind == "miss":
                given &= is_class(self.name)
            elif self.kind == "accepted_error":
                given &= assigns
        return event & given, given


@dataclass(frozen=True, repr=False)
class Limit:
    """``measure <= bound`` or ``measure >= bound``. It prints as the user wrote it."""

    measure: Measure
    sense: str
    bound: float
    text: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.bound <= 1:
            hint = f"; for a percentage write {self.bound:g}%" if 1 < self.bound <= 100 else ""
            raise InputError(f"{printable(self)}: a rate lies between 0 and 1{hint}")
        if self.measure.is_parity and self.sense == ">=":
            raise InputError(f"{printable(self)}: a gap can only be capped; write <=")

    def __repr__(self) -> str:
        return self.text or f"{self.measure} {self.sense} {self.bound:.15g}"

    def __bool__(self) -> bool:
        raise InputError(f"{printable(self)}: write a range as two limits, not as one chain")

    def at(self, bound: float) -> Limit:
        """The same limit with another bound."""
        return Limit(self.measure, self.sense, float(bound))

    def loosened(self, by: float) -> Limit:
        """The same limit with more room, as far as a rate can go."""
        return self.at(min(self.bound + by, 1) if self.sense == "<=" else max(self.bound - by, 0))

    def slack(self, value: float) -> float:
        """The room that ``value`` leaves; negative when it breaks the limit."""
        return self.bound - value if self.sense == "<=" else value - self.bound


def right_actions(classes: Sequence[Hashable], actions: Sequence[Hashable]) -> Array:
    """Which action assigns which class: boolean (classes, actions)."""
    position = {name: index for index, name in enumerate(actions)}
    own = np.array([position.get(name, -1) for name in classes])
    return own[:, None] == np.arange(len(actions))


def _spelt(name: Hashable) -> str:
    text = str(name)
    plain = re.fullmatch(r"""[^\s,()=<>"']([^,()=<>]*[^\s,()=<>])?""", text)
    return text if plain else '"' + text.replace('"', '""') + '"'


def miss(true_class: Hashable) -> Rate:
    """P(assigned another class | this class): the misidentification error."""
    return Rate("miss", true_class)


def false_alarm(assigned: Hashable) -> Rate:
    """P(assigned this class | another class): the false-identification error."""
    return Rate("false_alarm", assigned)


def recall(true_class: Hashable) -> Rate:
    """P(assigned this class | this class)."""
    return Rate("recall", true_class)


def precision(true_class: Hashable, action: Hashable = None) -> Rate:
    """P(this class | assigned this class), or P(this class | ``action``)."""
    return Rate("precision", true_class, action)


def share(action: Hashable, among: Hashable = None) -> Rate:
    """P(this action), or P(this action | the class ``among``)."""
    return Rate("share", action, among)


def gap(rate: Measure) -> Parity:
    """The largest difference in a rate between two groups."""
    if rate.is_fractional or rate.is_parity:
        raise InputError(
            f"gap({printable(rate)}): a gap takes miss, false_alarm, recall, error or share"
        )
    return Parity("gap", rate.base)


error = Rate("error")
accepted_error = Rate("accepted_error")

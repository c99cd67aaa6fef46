"""Measures as users name them, and limits on them. `quotient` turns them into tables."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from lpdecide.errors import InputError
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure, find_name, parse_number, percent, printable

# Each kind that takes a name, with the keyword of its optional second argument.
NAMED = {"miss": "", "false_alarm": "", "recall": "", "precision": "action", "share": "among"}
NAMED |= {"f1": "", "fbeta": "beta", "mean": "among", "total": "among", "count": "among"}
NAMED |= {"specificity": "", "npv": "", "youden": "", "net_benefit": "threshold"}
# Smooth functions of the confusion table, which are only objectives.
COMPOSITES = ("macro_f1", "kappa", "mcc")
PLAIN = ("error", "accepted_error", "accuracy", "balanced_accuracy", "coverage", *COMPOSITES)
# The kinds that may lie outside 0 to 1.
MEANS = ("mean", "total", "count", "youden", "net_benefit", "kappa", "mcc")
SYNONYMS = {"sensitivity": "recall", "tpr": "recall", "fpr": "false_alarm", "ppv": "precision"}
PARITIES = ("gap", "ratio")
# In place of a class, an action or a column's value: one limit for each.
EVERY = "*"

Segment = tuple[tuple[str, Hashable], ...]


@dataclass(frozen=True, repr=False)
class Measure:
    """A number that a rule determines. Compare it with a bound to make a `Limit`.

    Examples
    --------
    >>> Rate("miss", "cracked").where(site="north") <= "5%"
    miss(cracked | site=north) <= 0.05
    """

    kind: str
    min_rows: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        rows = parse_number(self.min_rows, "min_rows")
        if rows < 0 or rows % 1:
            raise InputError(f"min_rows: give a whole number of rows, not {rows:g}")
        object.__setattr__(self, "min_rows", int(rows))

    def __le__(self, bound: float | str) -> Limit:
        return Limit(self, "<=", parse_number(bound, str(self)))

    def __ge__(self, bound: float | str) -> Limit:
        return Limit(self, ">=", parse_number(bound, str(self)))

    def where(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """The measure on only the rows with these values. With ``"*"``, on each value in turn.

        ``min_rows=N`` leaves out the values that have fewer rows behind the measure.
        """
        least = more.pop("min_rows", self.base.min_rows)
        pairs = (*self.base.segment, *{**(values or {}), **more}.items())
        return self.changed(segment=tuple((str(c), v) for c, v in pairs), min_rows=least)

    def changed(self, **fields: Any) -> Self:
        """With other fields in its `base`."""
        return replace(self, **fields)

    @property
    def base(self) -> Single:
        """What is measured in each group."""
        raise NotImplementedError

    @property
    def is_parity(self) -> bool:
        return self.base is not self

    @property
    def is_fractional(self) -> bool:
        """Whether the rule decides the denominator of its base too."""
        return self.base.kind in ("precision", "npv", "accepted_error", "f1", "fbeta")

    @property
    def is_quotient(self) -> bool:
        """Whether it is one sum over another in each group."""
        return self.base.kind not in COMPOSITES

    @property
    def is_linear(self) -> bool:
        """Whether its base is linear in the rule."""
        return self.is_quotient and not self.is_fractional

    @property
    def may_be_undefined(self) -> bool:
        """Whether some rule could leave it with nothing to divide by."""
        return self.is_fractional or self.kind == "ratio"

    @property
    def is_rate(self) -> bool:
        """Whether it lies between 0 and 1."""
        return self.kind == "ratio" or isinstance(self.base, Rate)

    def shown(self, value: float | None) -> str:
        return percent(value) if self.is_rate else figure(value)


@dataclass(frozen=True, repr=False)
class Single(Measure):
    """A mean over the rows of a ``segment``, which count by the column ``weight`` if there is one.

    ``prior`` takes the place of the problem's. It is how a limit is held across a range of priors.
    ``word`` is the synonym of its kind that the user wrote, if any.
    """

    name: Hashable = None
    other: Hashable = None
    weight: str | None = None
    segment: Segment = ()
    prior: tuple[float, ...] | None = None
    word: str = field(default="", compare=False, kw_only=True)

    def __call__(self, *, weight: str | None = None) -> Self:
        """Let ``error()`` be written like the measures that take a name."""
        return replace(self, weight=weight or self.weight)

    @property
    def base(self) -> Single:
        return self

    def __repr__(self) -> str:
        parts = [_spelt(self.name)] if self.kind in NAMED else []
        second = NAMED.get(self.kind, "")
        parts += _keywords({second: self.other, "weight": self.weight})
        inside = ", ".join(parts + _keywords({"min_rows": self.min_rows or None}))
        for column, value in self.segment:
            inside += f" | {_spelt(column)}={_spelt(value)}"
        word = self.word if SYNONYMS.get(self.word) == self.kind else self.kind
        return f"{word}({inside.strip()})" if inside else word


class Mean(Single):
    """One of `MEANS`, such as the ``total`` of a quantity or the ``count`` of an action."""

    @property
    def odds(self) -> float:
        """For ``net_benefit``: the true positives that a false one is worth."""
        if self.other is not None and 0 < (t := parse_number(self.other, printable(self))) < 1:
            return t / (1 - t)
        raise InputError(
            f"{printable(self)}: give a threshold between 0 and 1, as in "
            "net_benefit(CLASS, threshold=10%)"
        )


class Rate(Single):
    """A probability, or an F-score."""

    @property
    def beta(self) -> float:
        beta = 1.0 if self.other is None else parse_number(self.other, printable(self))
        if not 0 < beta < 1e6:
            raise InputError(f"{printable(self)}: beta must be above 0 and below a million")
        return beta

    def events(
        self, classes: Sequence[Hashable], actions: Sequence[Hashable]
    ) -> tuple[Array, Array]:
        """The rate as P(event) / P(given): two tables (classes, actions), the first no larger."""
        if (masks := self.masks(classes, actions)) is not None:
            return np.outer(*masks[0]), np.outer(*masks[1])
        if self.kind in ("f1", "fbeta"):
            weight, is_class = self.beta**2, self._among(self.name, classes, "class")[:, None]
            assigned = self._assigned(classes, actions)
            return (1 + weight) * (is_class & assigned), weight * is_class + assigned
        right, assigns = right_actions(classes, actions), self._assigning(classes, actions)
        given = np.ones_like(right) & (assigns if self.kind == "accepted_error" else True)
        return right if self.kind.endswith("accuracy") else assigns & ~right, given

    def masks(
        self, classes: Sequence[Hashable], actions: Sequence[Hashable]
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]] | None:
        """Each table of `events` as some classes by some actions, where it is that."""
        any_class, any_action = np.ones(len(classes), bool), np.ones(len(actions), bool)
        if self.kind == "share":
            among = any_class if self.other is None else self._among(self.other, classes, "class")
            return (among, self._among(self.name, actions, "action")), (among, any_action)
        if self.kind == "coverage":
            return (any_class, self._assigning(classes, actions)), (any_class, any_action)
        if self.kind not in ("precision", "recall", "false_alarm", "miss", "specificity", "npv"):
            return None
        is_class = self._among(self.name, classes, "class")
        if self.kind in ("miss", "npv"):
            wrong = self._assigning(classes, actions) & ~_is_in(
                actions, [classes[int(is_class.argmax())]]
            )
            if self.kind == "npv":
                return (~is_class, wrong), (any_class, wrong)
            return (is_class, wrong), (is_class, any_action)
        if self.kind == "precision" and self.other is not None:
            action = self._among(self.other, actions, "action")
        else:
            action = self._assigned(classes, actions)
        if self.kind == "precision":
            return (is_class, action), (any_class, action)
        among = is_class if self.kind == "recall" else ~is_class
        return (among, ~action if self.kind == "specificity" else action), (among, any_action)

    def _among(self, name: Hashable, names: Sequence[Hashable], kind: str) -> Array:
        return np.arange(len(names)) == find_name(name, names, kind, printable(self))

    def _assigned(self, classes: Sequence[Hashable], actions: Sequence[Hashable]) -> Array:
        name = classes[find_name(self.name, classes, "class", printable(self))]
        if not (action := _is_in(actions, [name])).any():
            raise InputError(
                f"{printable(self)}: no action assigns that class; for an action of another name, "
                "write share(ACTION, among=CLASS) or precision(CLASS, action=ACTION)"
            )
        return action

    def _assigning(self, classes: Sequence[Hashable], actions: Sequence[Hashable]) -> Array:
        if not (assigns := _is_in(actions, classes)).any():
            raise InputError(
                f"{printable(self)}: no action has a class's name, so none is right or wrong; "
                "write share(ACTION, among=CLASS)"
            )
        return assigns


def _is_in(names: Sequence[Hashable], others: Sequence[Hashable]) -> Array:
    return np.fromiter(map(set(others).__contains__, names), bool, len(names))


@dataclass(frozen=True, repr=False)
class Parity(Measure):
    """The ``gap`` or ``ratio`` of a measure between the groups of the column ``by``.

    ``left_out`` holds the groups that were found to have fewer than ``min_rows``.

    The learner can limit estimates in place of counts. A group's estimate is its count, moved by
    its ``shrinkage`` of the way to the model's figure, plus its entry of ``shifts``.
    """

    of: Single
    by: str | None = None
    left_out: tuple[Hashable, ...] = field(default=(), compare=False)
    shrinkage: tuple[float, ...] = field(default=(), compare=False)
    shifts: tuple[float, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.of, Single) or not self.of.is_quotient:
            raise InputError(
                f"{printable(self)}: compare a plain measure, as in {self.kind}(recall(CLASS))"
            )

    def changed(self, **fields: Any) -> Self:
        return replace(self, of=replace(self.of, **fields))

    @property
    def base(self) -> Single:
        return self.of

    def __repr__(self) -> str:
        more = _keywords({"by": self.by, "min_rows": self.min_rows or None})
        return f"{self.kind}({', '.join([str(self.of), *more])})"


@dataclass(frozen=True, repr=False)
class Limit:
    """``measure <= bound`` or ``measure >= bound``. It prints as the user wrote it.

    ``origin`` is the limit with a ``*`` that this one is a part of.
    """

    measure: Measure
    sense: str
    bound: float
    text: str = field(default="", compare=False)
    origin: Limit | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        kind, place = self.measure.kind, printable(self)
        if self.measure.is_rate and not 0 <= self.bound <= 1:
            hint = f"; for a percentage write {self.bound:g}%" if 1 < self.bound <= 100 else ""
            raise InputError(f"{place}: a rate lies between 0 and 1{hint}")
        if kind == "gap" and (self.sense == ">=" or self.bound < 0):
            raise InputError(f"{place}: a gap can only be capped, at 0 or more; write <=")
        if kind == "ratio" and self.sense == "<=":
            raise InputError(f"{place}: a ratio of groups takes a floor; write >=")
        if not self.measure.is_quotient:
            instead = "f1(*)" if kind == "macro_f1" else "balanced_accuracy or youden(CLASS)"
            raise InputError(f"{place}: {kind} is only an objective; limit {instead} instead")

    def __repr__(self) -> str:
        return self.text or f"{self.measure} {self.sense} {self.bound:.15g}"

    def __bool__(self) -> bool:
        raise InputError(f"{printable(self)}: write a range as two limits, not as one chain")

    def at(self, bound: float) -> Limit:
        """The same limit with another bound."""
        return Limit(self.measure, self.sense, float(bound))

    def on(self, measure: Measure) -> Limit:
        """The same bound, as it was written, on one of the measures that a ``*`` stands for."""
        bound = re.split("<=|>=|≤|≥", str(self))[-1].strip()
        origin = self if self.origin is None else self.origin
        return Limit(measure, self.sense, self.bound, f"{measure} {self.sense} {bound}", origin)

    def beside(self, value: float) -> str:
        """A value with enough digits to differ from the bound."""
        if self.measure.shown(value) != self.measure.shown(self.bound):
            return self.measure.shown(value)
        return f"{100 * value:.14g}%" if self.measure.is_rate else f"{value:.14g}"

    def loosened(self, by: float) -> Limit:
        """The same limit with more room; for a rate, no further than 0 or 1."""
        bound = self.bound + by if self.sense == "<=" else self.bound - by
        return self.at(min(max(bound, 0), 1) if self.measure.is_rate else bound)

    def slack(self, value: float) -> float:
        """The room that ``value`` leaves; negative when it breaks the limit."""
        return self.bound - value if self.sense == "<=" else value - self.bound


def right_actions(classes: Sequence[Hashable], actions: Sequence[Hashable]) -> Array:
    """Which action assigns which class: boolean (classes, actions)."""
    position = {name: index for index, name in enumerate(actions)}
    assigning = np.array([position.get(name, -1) for name in classes], np.intp)
    return assigning[:, None] == np.arange(len(actions))


def wrong_actions(classes: Sequence[Hashable], actions: Sequence[Hashable]) -> Array:
    """Which action assigns another class than the true one: boolean (classes, actions)."""
    right = right_actions(classes, actions)
    return right.any(axis=0) & ~right


@lru_cache(4096, typed=True)
def _spelt(name: Hashable) -> str:
    text = str(name)
    plain = re.fullmatch(r"""[^\s,()=<>|"']([^,()=<>|]*[^\s,()=<>|])?""", text)
    return text if plain else '"' + text.replace('"', '""') + '"'


def _keywords(values: Mapping[str, Any]) -> list[str]:
    return [f"{key}={_spelt(value)}" for key, value in values.items() if value is not None]


def cap_of(limit: Limit) -> float:
    """The largest share of harmful events that a limit on a rate allows."""
    return limit.bound if limit.sense == "<=" else 1 - limit.bound

"""Any rule that a user states, such as the one in use today, and what a rule does on a problem."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.core.steps import Steps
from lpdecide.densities.line import Line
from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import PREFIX, Coded, Sample, row_number
from lpdecide.model.sources import Scores, Table
from lpdecide.rules import words
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Lookup, StepFunction
from lpdecide.rules.readers import NameReader, tally_of
from lpdecide.rules.rule import Rule, load_rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.tables import Names, aligned, distribution, numbers
from lpdecide.util.text import find_name, fold, listing, match_name, quoted, shown

Shares = Callable[[Sample], Array]

_FORMS = "{column: NAME}, {score: COLUMN, cuts: [...], actions: [...]} or {rule: FILE}"
# No file or frame has a column of this name.
_LISTED = "\0baseline"


@dataclass(frozen=True, eq=False)
class Policy:
    """What some rows get, by columns of their own. Unlike a `Rule` it cannot be saved.

    ``listed`` is an action for each row, which is joined to the rows as a column of names.
    """

    words: tuple[str, ...]
    shares: Shares
    amounts: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    listed: Coded | None = None

    def describe(self) -> list[str]:
        return list(self.words)

    def rows(self, source: Scores) -> Scores:
        if self.listed is None:
            return source.with_columns(self.amounts, self.groups)
        sample = source.sample()
        return replace(
            source, parts=[replace(sample, groups={**sample.groups, _LISTED: self.listed})]
        )


def shares_on(rule: Rule | Policy, problem: Problem) -> tuple[Scores, Shares]:
    """The problem's rows with what the rule reads, and their shares of the problem's actions."""
    if isinstance(rule, Policy):
        assert isinstance(problem.source, Scores)
        return rule.rows(problem.source), rule.shares
    source, shares = rule.reader.on(rule.form, problem)
    return source, partial(_spread, placing(rule, problem), shares)


def tally_on(rule: Rule | Policy, problem: Problem) -> Array:
    """With the problem's actions."""
    if isinstance(rule, Rule) and not isinstance(problem.source, Scores):
        return rule.reader.tally(rule.form, problem) @ placing(rule, problem)
    return tally_of(*shares_on(rule, problem), problem.features)


def placing(rule: Rule, problem: Problem) -> Array:
    """1 where an action of the rule is one of the problem's: (rule's, problem's)."""
    position = {str(name): at for at, name in enumerate(problem.actions)}
    if not set(map(str, rule.actions)) <= set(position):
        raise InputError(
            f"the rule has the actions {listing(rule.actions)}, but the problem has "
            f"{listing(problem.actions)}; give the problem the same actions"
        )
    return one_hot(np.array([position[str(name)] for name in rule.actions]), len(position)).T


def _spread(places: Array, shares: Shares, sample: Sample) -> Array:
    return places.T @ shares(sample)


def as_rule(given: Any, problem: Problem, place: str) -> Rule | Policy:
    """From any of the forms that ``baseline`` takes."""
    if isinstance(given, Rule | Policy):
        return given
    source = problem.source
    keys = {fold(key): value for key, value in given.items()} if isinstance(given, Mapping) else {}
    if list(keys) == ["rule"] and isinstance(keys["rule"], str | os.PathLike | Rule):
        return keys["rule"] if isinstance(keys["rule"], Rule) else load_rule(keys["rule"])
    if isinstance(source, Table):
        return _by_measurement(given, problem, source, place)
    if isinstance(source, Line) and set(keys) == {"cuts", "actions"}:
        steps = _steps(keys, problem.actions, place)
        steps = Steps(np.ceil(steps.cuts) - 0.5, steps.matrix) if source.is_discrete else steps
        kind = "counts" if source.is_discrete else "intervals"
        reader = NumberReader(problem.classes, problem.prior, kind, source)
        return Rule(
            RuleSpec.of(problem, Goal()), problem.loss[None], reader, StepFunction((steps,))
        )
    if not isinstance(source, Scores):
        forms = "{cuts: [...], actions: [...]} or " * isinstance(source, Line)
        raise InputError(
            f"{place}: for these densities give {forms}a saved rule, as {{rule: FILE}}"
        )
    if list(keys) == ["column"]:
        column = _column(source, keys["column"], place)
        shares = partial(_named_in, column, problem.actions)
        return Policy((f"the action in the column {shown(column)}",), shares, groups=(column,))
    if set(keys) == {"score", "cuts", "actions"}:
        return _cut_offs(keys, problem, source, place)
    if isinstance(given, Mapping | str) or not np.iterable(given):
        raise InputError(f"{place}: for rows give {_FORMS}")
    return _by_row(Coded.of(given, place), problem.actions, source, place)


def _column(source: Scores, name: Any, place: str) -> str:
    return source.names[find_name(name, source.names, "column", place)]


def _named_in(column: str, actions: Names, sample: Sample) -> Array:
    hint = "" if column == _LISTED else f" in the baseline's column {quoted(column)}"
    chosen = sample.groups[column].among(actions, "action", lambda _: "baseline", hint)
    return one_hot(chosen, len(actions))


def _by_row(listed: Coded, actions: Names, source: Scores, place: str) -> Policy:
    if source.load is not None:
        raise InputError(f"{place}: these rows are read in parts, so name a column of them")
    if len(listed) != (rows := source.rows_given):
        raise InputError(
            f"{place}: give an action for each of the {rows:,} rows, not {len(listed):,}"
        )
    listed.among(actions, "action", lambda row: f"{place}, {row_number(row)}")
    listed = listed if source.kept is None else listed[source.kept]
    shares = partial(_named_in, _LISTED, actions)
    return Policy(("the action given for each row",), shares, listed=listed)


def _cut_offs(keys: Mapping[str, Any], problem: Problem, source: Scores, place: str) -> Policy:
    steps, inputs = _steps(keys, problem.actions, place), problem.inputs
    standard = [f"{PREFIX}{name}" for name in problem.classes]
    at = match_name(keys["score"], inputs.raw or inputs.scores)
    if at is None and not inputs.raw and match_name(keys["score"], source.names) is None:
        at = match_name(keys["score"], standard)
    column = str(keys["score"]) if at is not None else _column(source, keys["score"], place)
    lines = tuple(words.intervals(shown(column), steps, problem.actions, 1.0))
    if at is None:
        return Policy(lines, partial(_on_amount, steps, column), amounts=(column,))
    missing = None if inputs.missing is None else problem.actions.index(inputs.missing)
    return Policy(lines, partial(_on_score, steps, at, missing))


def _on_amount(steps: Steps, column: str, sample: Sample) -> Array:
    return steps.shares(sample.amounts[column])


def _on_score(steps: Steps, at: int, missing: int | None, sample: Sample) -> Array:
    shares = steps.shares(sample.scores[:, at])
    if sample.unscored is not None:
        shares[:, sample.unscored] = one_hot(np.array([missing]), len(shares))
    return shares


def _steps(keys: Mapping[str, Any], actions: Names, place: str) -> Steps:
    given = keys["cuts"]
    is_one = isinstance(given, str) or not np.iterable(given)
    cuts = numbers([given] if is_one else given, f"{place}, cuts")
    if (np.diff(cuts) <= 0).any():
        raise InputError(f"{place}, cuts: give them in ascending order, each once")
    entries = keys["actions"]
    if (
        isinstance(entries, str | Mapping)
        or not np.iterable(entries)
        or len([*entries]) != len(cuts) + 1
    ):
        raise InputError(
            f"{place}, actions: give a list of {len(cuts) + 1}, one for each interval that the "
            "cuts make, from the lowest up"
        )
    return Steps(cuts, np.array([_shares(own, actions, f"{place}, actions") for own in entries]))


def _shares(entry: Any, actions: Names, place: str) -> Array:
    """From an action, ``{action: probability}``, or a probability for each action."""
    if isinstance(entry, Mapping):
        entry = aligned(entry, actions, "action", place, fill=0)
    if not isinstance(entry, list | tuple | np.ndarray):
        return one_hot(np.array([find_name(entry, actions, "action", place)]), len(actions))[:, 0]
    if len(entry) != len(actions):
        raise InputError(f"{place}: {len(entry)} numbers for {len(actions)} actions")
    return distribution(numbers(entry, place), place)


def _by_measurement(given: Any, problem: Problem, source: Table, place: str) -> Rule:
    if isinstance(given, Mapping):
        given = aligned(given, source.measurements, "measurement", place)
    entries = list(given) if np.iterable(given) and not isinstance(given, str) else []
    if len(entries) != len(source.measurements):
        raise InputError(f"{place}: give an action for each measurement")
    matrix = [
        _shares(entry, problem.actions, f"{place}, measurement {quoted(name)}")
        for name, entry in zip(source.measurements, entries, strict=True)
    ]
    reader = NameReader(source.measurements, source.block.x)
    return Rule(RuleSpec.of(problem, Goal()), problem.loss[None], reader, Lookup(np.array(matrix)))

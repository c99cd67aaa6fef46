"""Read a rule that a user states, such as the one in use today."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.core.steps import Steps
from lpdecide.densities.line import Line
from lpdecide.errors import InputError
from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import PREFIX, Coded, Sample, row_number
from lpdecide.model.sources import Scores, Table
from lpdecide.model.trial import Trial
from lpdecide.rules import words
from lpdecide.rules.decider import Decider, Shares
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Lookup, StepFunction
from lpdecide.rules.readers import NameReader
from lpdecide.rules.rule import Rule, load_rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.tables import Names, aligned, distribution, numbers
from lpdecide.util.text import find_name, fold, match_name, quoted, shown

_FORMS = (
    "{column: NAME}, {always: ACTION}, {score: COLUMN, cuts: [...], actions: [...]} or {rule: FILE}"
)
_SAVED = "a saved rule, as {rule: FILE}"
# No file or frame has a column of this name.
_LISTED = "\0baseline"


@dataclass(frozen=True, eq=False)
class ActionColumn(Decider):
    """Each row gets the action that one of its columns names."""

    column: str

    def describe(self) -> list[str]:
        return [f"the action in the column {shown(self.column)}"]

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        source = problem.scores.with_columns((), (self.column,))
        return source, partial(_named_in, self.column, problem.actions)


@dataclass(frozen=True, eq=False)
class ActionList(Decider):
    """An action for each row. They are joined to the rows as one more column of names."""

    listed: Coded

    def describe(self) -> list[str]:
        return ["the action given for each row"]

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        sample = problem.scores.sample()
        sample = replace(sample, groups={**sample.groups, _LISTED: self.listed})
        return replace(problem.scores, parts=[sample]), partial(_named_in, _LISTED, problem.actions)


@dataclass(frozen=True, eq=False)
class StatedCutoffs(Decider):
    """Cut-offs on the score at the position ``score``, or else on any numeric column."""

    column: str
    steps: Steps
    actions: Names
    score: int | None

    def describe(self) -> list[str]:
        return words.intervals(shown(self.column), self.steps, self.actions, 1.0)

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        if self.score is None:
            source = problem.scores.with_columns((self.column,), ())
            return source, partial(_on_amount, self.steps, self.column)
        missing = problem.inputs.missing
        action = None if missing is None else self.actions.index(missing)
        source = problem.scores.with_columns((), ())
        return source, partial(_on_score, self.steps, self.score, action)


@dataclass(frozen=True, eq=False)
class Always(Decider):
    """Every row has these ``shares`` of the actions."""

    shares: Array
    actions: Names

    def describe(self) -> list[str]:
        return [f"always: {words.mix(self.shares, self.actions)}"]

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        return problem.scores, self._for_each

    def tally_on(self, problem: Problem) -> Array:
        return problem.mass[:, :, None] * self.shares

    def _for_each(self, sample: Sample) -> Array:
        return np.repeat(self.shares[:, None], len(sample), axis=1)


@dataclass(frozen=True, eq=False)
class LoggedPolicy(Decider):
    """What was done in a trial. It is counted on what came true, since it picks the rows that the
    doubly robust scores weigh most.
    """

    trial: Trial

    def describe(self) -> list[str]:
        return [f"the action in the column {shown(self.trial.taken)}"]

    def shares_on(self, problem: Problem) -> tuple[Scores, Shares]:
        return problem.scores, self._taken

    def counted_on(self, sample: Sample) -> Sample:
        return self.trial.as_logged(sample)

    def tally_on(self, problem: Problem) -> Array:
        return problem.scores.total(partial(self._tally, problem.features), problem.features)[0]

    def _taken(self, sample: Sample) -> Array:
        return one_hot(np.asarray(sample.taken), len(self.trial.actions))

    def _tally(self, features: Features, sample: Sample) -> tuple[Array]:
        truth = features.truth(self.counted_on(sample))
        return (truth.tally(self._taken(sample), features.strata),)


def as_rule(given: Any, problem: Problem, place: str) -> Decider:
    """From any of the forms that ``baseline`` takes."""
    if isinstance(given, Decider):
        return given
    source = problem.source
    keys = {fold(key): value for key, value in given.items()} if isinstance(given, Mapping) else {}
    if list(keys) == ["rule"] and isinstance(keys["rule"], str | os.PathLike | Rule):
        return keys["rule"] if isinstance(keys["rule"], Rule) else load_rule(keys["rule"])
    if list(keys) == ["always"] and not (source.measurements and len(source.measurements) == 1):
        return Always(_shares(keys["always"], problem.actions, f"{place}, always"), problem.actions)
    if isinstance(source, Table):
        return _by_measurement(given, problem, source, place)
    if source.has_columns:
        return _on_rows(given, keys, problem, place)
    if not isinstance(source, Line):
        raise InputError(f"{place}: for these densities give {_SAVED}")
    if set(keys) != {"cuts", "actions"}:
        raise InputError(
            f"{place}: for these densities give {{cuts: [...], actions: [...]}} or {_SAVED}"
        )
    return _on_line(_steps(keys, problem.actions, place), problem, source)


def _on_line(steps: Steps, problem: Problem, source: Line) -> Rule:
    if source.is_discrete:
        steps = Steps(np.ceil(steps.cuts) - 0.5, steps.matrix)
    kind = "counts" if source.is_discrete else "intervals"
    reader = NumberReader(problem.classes, problem.prior, kind, source)
    return Rule(RuleSpec.of(problem, Goal()), problem.loss[None], reader, StepFunction((steps,)))


def _on_rows(given: Any, keys: Mapping[str, Any], problem: Problem, place: str) -> Decider:
    source = problem.scores
    if list(keys) == ["column"]:
        column, trial = _column(source, keys["column"], place), problem.inputs.trial
        if trial is not None and column == trial.taken:
            return LoggedPolicy(trial)
        return _unless_logged(ActionColumn(column), problem)
    if set(keys) == {"score", "cuts", "actions"}:
        return _cut_offs(keys, problem, source, place)
    if isinstance(given, Mapping | str) or not np.iterable(given):
        raise InputError(f"{place}: for rows give {_FORMS}")
    return _unless_logged(_by_row(Coded.of(given, place), problem.actions, source, place), problem)


def _unless_logged(stated: Decider, problem: Problem) -> Decider:
    """A copy of the actions that a trial took is that trial's policy."""
    if (trial := problem.inputs.trial) is None:
        return stated
    source, shares = stated.shares_on(problem)
    return stated if source.total(partial(_differences, shares))[0] else LoggedPolicy(trial)


def _differences(shares: Shares, sample: Sample) -> tuple[int]:
    return (int(np.count_nonzero(shares(sample).argmax(axis=0) != sample.taken)),)


def _column(source: Scores, name: Any, place: str) -> str:
    return source.names[find_name(name, source.names, "column", place)]


def _named_in(column: str, actions: Names, sample: Sample) -> Array:
    hint = "" if column == _LISTED else f" in the baseline's column {quoted(column)}"
    chosen = sample.groups[column].among(actions, "action", lambda _: "baseline", hint)
    return one_hot(chosen, len(actions))


def _by_row(listed: Coded, actions: Names, source: Scores, place: str) -> Decider:
    if source.load is not None:
        raise InputError(f"{place}: these rows are read in parts, so name a column of them")
    if len(listed) != (rows := source.rows_given):
        raise InputError(
            f"{place}: give an action for each of the {rows:,} rows, not {len(listed):,}"
        )
    listed.among(actions, "action", lambda row: f"{place}, {row_number(row)}")
    return ActionList(listed if source.kept is None else listed[source.kept])


def _cut_offs(keys: Mapping[str, Any], problem: Problem, source: Scores, place: str) -> Decider:
    steps, inputs = _steps(keys, problem.actions, place), problem.inputs
    standard = [f"{PREFIX}{name}" for name in problem.classes]
    at = match_name(keys["score"], inputs.raw or inputs.scores)
    if at is None and not inputs.raw and match_name(keys["score"], source.names) is None:
        at = match_name(keys["score"], standard)
    column = str(keys["score"]) if at is not None else _column(source, keys["score"], place)
    return StatedCutoffs(column, steps, problem.actions, at)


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
    matrix = [_shares(entry, actions, f"{place}, actions") for entry in entries]
    return Steps(cuts, np.array(matrix))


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

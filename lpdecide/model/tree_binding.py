"""Settle which columns a tree may ask about, and read them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import PREFIX, Covariate
from lpdecide.model.tree_size import Subject, TreeSize
from lpdecide.util.text import find_name, match_name, quoted


def with_tree(problem: Problem, size: TreeSize | None) -> Problem:
    """For a problem that has the features of its goal."""
    if size is None:
        return problem if problem.tree is None else replace(problem, tree=None)
    if not problem.source.has_columns:
        raise InputError("tree: it asks about columns, which only scores and values have")
    named = size.columns
    subjects = _by_default(problem) if named is None else _named(problem, named)
    if not subjects:
        raise InputError("tree: there is nothing to ask about; name some under columns")
    covariates = [subject for subject in subjects if isinstance(subject, Covariate)]
    source = problem.scores.with_columns((), (), covariates)
    return replace(
        problem, source=source, tree=replace(size, subjects=tuple(dict.fromkeys(subjects)))
    )


def _by_default(problem: Problem) -> list[Subject]:
    """The scores or features, and the columns in cells and limits."""
    inputs, features, classes = problem.inputs, problem.features, len(problem.classes)
    scores = range(len(inputs.raw) or classes)
    if classes == 2 and not inputs.raw:  # One score says all.
        scores = range(1) if inputs.scores and inputs.scores[1] is None else range(1, 2)
    potential, listed = (
        (inputs.trial.potential, inputs.trial.features) if inputs.trial else ((), ())
    )
    amounts = [name for name in features.amounts if name not in (*potential, *inputs.score_columns)]
    named = [Covariate(name) for name in (*amounts, *inputs.guesses(features.groups))]
    named += [Covariate(name, is_category=True) for name in features.visible.groups]
    seen = {covariate.column for covariate in listed}
    return [*scores, *listed, *(covariate for covariate in named if covariate.column not in seen)]


def _named(problem: Problem, names: Sequence[str]) -> list[Subject]:
    inputs, source = problem.inputs, problem.scores
    titles = list(inputs.raw or inputs.scores or [None] * len(problem.classes))
    standard = [] if inputs.raw else [f"{PREFIX}{name}" for name in problem.classes]
    scores = {title: at for known in (standard, titles) for at, title in enumerate(known) if title}
    every = list(dict.fromkeys([*filter(None, titles), *source.names, *standard]))
    columns = [every[find_name(name, every, "column", "tree, columns")] for name in names]
    _refuse_hidden(problem, columns)
    known = {covariate.column: covariate for covariate in source.covariates}
    known |= {name: Covariate(name) for name in source.amounts if name not in known}
    if unread := [name for name in columns if name not in scores and name not in known]:
        if source.origin is None:
            raise InputError(f"tree, columns: the rows lack the column {quoted(unread[0])}")
        known |= {covariate.column: covariate for covariate in source.origin.covariates(unread)}
    # A column that a limit divides the rows by holds names, even if they are numbers.
    known |= {name: Covariate(name, is_category=True) for name in problem.features.groups}
    return [scores[name] if name in scores else known[name] for name in columns]


def _refuse_hidden(problem: Problem, columns: Sequence[str]) -> None:
    inputs = problem.inputs
    hidden = dict.fromkeys(inputs.blind, "blind") | dict.fromkeys(
        inputs.observed.values(), "an outcome"
    )
    if (label := problem.source.titles.get("label")) is not None:
        hidden[label] = "the label"
    for column in columns:
        if (at := match_name(column, list(hidden))) is not None:
            raise InputError(
                f"tree, columns: {quoted(column)} is {list(hidden.values())[at]}, so no rule may "
                "read it"
            )
    if inputs.trial is not None:
        inputs.trial.refuse_read(columns, "tree, columns")

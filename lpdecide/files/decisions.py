"""Read a file of past decisions, which need have no scores."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lpdecide.errors import InputError
from lpdecide.files.apply import PathLike
from lpdecide.files.row_file import RowFile
from lpdecide.files.rows import open_rows
from lpdecide.files.sheet import read_sheet
from lpdecide.model.inputs import Inputs
from lpdecide.model.problem import Problem
from lpdecide.model.sample import says_unknown
from lpdecide.util.text import match_names, quoted


def read_decisions(
    path: PathLike, columns: list[str], label: str | None, loss: PathLike | None
) -> Problem:
    """Its actions are those in the ``columns``, and its classes the labels, if there are any.

    A ``label`` that is empty leaves a column of that name unread. Without a ``loss`` table the gain
    is accuracy where the actions are classes, and otherwise there is none.
    """
    rows = open_rows(path, [*columns, label or "label"])
    columns = list(map(rows.require, columns))
    label = rows.find("label") if label is None else label and rows.require(label)
    named = [*columns, *filter(None, [label])]
    values = replace(RowFile.of(rows, (), Inputs()), merges_groups=True).read((), named).groups
    actions = list(values[columns[0]])
    for others in (values[column] for column in columns[1:]):
        actions += [
            x for x, at in zip(others, match_names(others, actions), strict=True) if at is None
        ]
    classes = tuple(values[label]) if label else ()
    for name in filter(says_unknown, classes):
        raise InputError(
            f"{rows.path}: some rows have the label {quoted(name)}, and without scores nothing can "
            "stand in for a class that is not known; set --ignore-labels"
        )
    stakes: dict[str, Any] = {}
    if loss is not None:
        if not classes:
            raise InputError("--loss: it takes a column of true classes; name one with --label")
        table = read_sheet(loss, list(map(str, classes)), list(map(str, actions)), rows.columns)
        classes, stakes = tuple(table), {"loss": table}
    elif not classes:
        stakes = {"gain": dict.fromkeys(actions, 0)}
    elif None in (found := match_names(actions, classes)):
        actions = [x if at is None else classes[at] for x, at in zip(actions, found, strict=True)]
        stakes = {"gain": {name: dict.fromkeys(actions, 0) for name in classes}}
    if label and len(classes) < 2:
        raise InputError(
            f"{rows.path}: every row has the label {quoted(classes[0])}; set --ignore-labels"
        )
    file = RowFile.of(rows, classes, Inputs(has_scores=False), label=label)
    return Problem.build(classes, replace(file, merges_groups=True), None, True, **stakes)

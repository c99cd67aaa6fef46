"""Find the scores and the other columns in the arrays, dicts and frames that users give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.columns.finder import score_titles
from lpdecide.model.columns.names import (
    is_integer,
    is_statistic,
    named_after,
    standard_columns,
    words_of,
)
from lpdecide.model.columns.preview import FramePreview
from lpdecide.model.columns.request import decoded
from lpdecide.model.inputs import Inputs
from lpdecide.model.sample import NO_SCORE, Coded, Place, Sample, row_number, spread_evenly
from lpdecide.util.arrays import Array
from lpdecide.util.tables import MAX_MAGNITUDE, Names
from lpdecide.util.text import listing, match_name, match_names, quoted, suggestion


def column_titles(table: Any) -> list[Any] | None:
    """The column names of a dict or frame; None for an array."""
    if isinstance(table, Mapping):
        return list(table)
    is_frame = hasattr(table, "columns") and getattr(table, "ndim", 2) == 2
    return list(table.columns) if is_frame else None


def collected(table: Any) -> Any:
    """The rows of a polars LazyFrame; any other table as it is."""
    return table.collect() if type(table).__name__ == "LazyFrame" else table


def as_table(scores: Any, classes: Sequence[Hashable], known: Sequence[Any] = ()) -> Any:
    """A series that is named for a class as a table of that column; other scores as they are.

    ``known`` are the columns that the user or a rule says hold scores.
    """
    scores = collected(scores)
    if column_titles(scores) is not None or not hasattr(scores, "name"):
        return scores
    if _is_row(scores, classes):
        return {title: [value] for title, value in scores.items()}
    name = scores.name
    is_named = isinstance(name, str) and (name in known or _names_a_class(name, classes))
    return {name: scores} if is_named else scores


def _names_a_class(name: str, classes: Sequence[Hashable]) -> bool:
    """Whether a series of this name could be other than the second class's probability."""
    standard = [named for named in standard_columns([name]) if not is_statistic(named)]
    if not classes:
        return standard not in ([], ["0"], ["1"])
    if standard or any(affixes.fits_a_score for affixes in named_after([name], classes)):
        return True
    words = words_of(name)
    named = [
        at for at, c in enumerate(classes) if not is_integer(c) and set(words_of(c)) <= set(words)
    ]
    is_negated = bool(named) and not {"not", "non", "no"}.isdisjoint(words)
    return named == [0] or is_negated


def _is_row(series: Any, classes: Sequence[Hashable]) -> bool:
    """Whether a pandas series is one row of a frame of scores, rather than one column."""
    if not hasattr(series, "iloc") or not classes or len(series) > 1_000 + len(classes):
        return False
    named = standard_columns(list(series.index))
    return any(at is not None for at in match_names(named, classes))


def both_classes(given: Array, titles: Sequence[Any]) -> Array:
    """Add the column that two classes may leave out."""
    if None not in titles:
        return given
    scores = np.empty((len(given), 2))
    missing = list(titles).index(None)
    scores[:, 1 - missing] = given[:, 0]
    np.subtract(1, given[:, 0], out=scores[:, missing], dtype=float)
    return scores


def floats(values: Any, what: str) -> Array:
    """Numbers as an array. Single precision is kept, since a copy would triple the memory."""
    try:
        array = np.asarray(values)
        return array if array.dtype in (np.float32, np.float64) else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: every entry must be a number ({error})") from None


def read_sample(
    scores: Any,
    classes: Names,
    amount_names: Sequence[str] = (),
    group_names: Sequence[str] = (),
    *,
    amounts: Any = None,
    weights: Any = None,
    groups: Any = None,
    labels: Any = None,
    counts: Any = None,
    inputs: Inputs = Inputs(),  # noqa: B008
) -> Sample:
    """Gather columns given in Python. Text in place of a column names one in ``scores``.

    The named columns are looked for in ``amounts`` and ``groups``, and then in ``scores``.
    """
    scores = collected(scores) if inputs.raw else as_table(scores, classes, inputs.scores)
    titles = column_titles(scores)
    if inputs.raw:
        values, chosen = _raw(scores, inputs.raw), list(inputs.raw)
    else:
        values, chosen = _scores(scores, classes, inputs) if classes else (_ones(scores), [])

    def sized(column: Any, what: str) -> Any:
        column = named_column(scores, column, what)
        if not hasattr(column, "__len__") or len(column) != len(values):
            raise InputError(f"{what}: give one entry for each of the {len(values):,} rows")
        return column

    def finite(column: Any, what: str) -> Array:
        array = np.asarray(floats(sized(column, what), what), float).reshape(len(values))
        if not -MAX_MAGNITUDE <= array.min(initial=0) <= array.max(initial=0) <= MAX_MAGNITUDE:
            for row in np.flatnonzero(~(np.abs(array) <= MAX_MAGNITUDE))[:1]:
                raise InputError(f"{what}, {row_number(row)}: {array[row]} is not usable")
        return array

    def found(given: Any, names: Sequence[str], what: str) -> dict[str, Any]:
        if given is not None and column_titles(given) is None and len(names) == 1:
            return {names[0]: given}
        own = match_names(names, column_titles(given) or [])
        holders = (scores if at is None else given for at in own)
        return {name: named_column(at, name, what) for name, at in zip(names, holders, strict=True)}

    if groups is None:  # A rule says which groups it needed.
        group_names = [name for name in group_names if match_name(name, titles or []) is not None]

    def coded(column: Any, what: str) -> Coded:
        return Coded.of(sized(column, what), what)

    sample = Sample(
        values,
        {n: finite(c, quoted(n)) for n, c in found(amounts, amount_names, "amounts").items()},
        None if weights is None else finite(weights, "weights"),
        {n: coded(c, "groups") for n, c in found(groups, group_names, "groups").items()},
        None
        if labels is None
        else label_index(coded(labels, "labels"), classes, inputs, row_number),
        titles=chosen,
        raw=bool(inputs.raw),
        outcomes={
            name: finite(column, quoted(column))
            for name, column in inputs.observed.items()
            if name in amount_names
        },
    ).times(None if counts is None else finite(counts, "counts"))
    return sample if inputs.missing is None else sample.with_unscored()


def _scores(scores: Any, classes: Names, inputs: Inputs) -> tuple[Array, list[Any]]:
    """The scores (rows, classes), and the user's column for each class."""
    chosen: list[Any] = []
    titles = column_titles(scores)
    if inputs.predicted:
        predicted, certainty = (named_column(scores, t, "scores") for t in inputs.predicted)
        top = np.asarray(floats(certainty, quoted(inputs.predicted[1])), float)
        if len(predicted) != len(top):
            raise InputError("scores: the columns differ in length")
        names_at = partial(_names_at, predicted, quoted(inputs.predicted[0]))
        return from_certainty(names_at, top, classes, inputs, row_number), chosen
    if titles is None:
        values = floats(scores, "scores")
        if values.ndim == 1 and len(classes) == 2:
            chosen = [None, 0]
            values = both_classes(values[:, None], chosen)
    else:
        chosen = score_titles(
            titles, classes, inputs.scores, "scores", partial(FramePreview, scores, titles)
        )
        columns = [floats(scores[title], quoted(title)) for title in chosen if title is not None]
        if len({column.shape for column in columns}) > 1:
            raise InputError("scores: the columns differ in length")
        values = both_classes(np.column_stack(columns), chosen)
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise InputError(
            f"scores: the shape {values.shape} is not (rows, {len(classes)}), "
            f"with a column for each of {listing(classes)}"
        )
    return values, chosen


def _names_at(column: Any, what: str, rows: Array) -> Coded:
    return Coded.of(column if rows.all() else np.asarray(column, object)[rows], what)


def from_certainty(
    predicted: Callable[[Array], Coded],
    certainty: Array,
    classes: Names,
    inputs: Inputs,
    place: Place,
) -> Array:
    """Scores from a predicted class and its probability. A row with no certainty has no score.

    ``predicted`` gives the names on the rows that a mask marks, since the others may be empty.
    """
    assert inputs.predicted is not None
    known = ~np.isnan(certainty)
    is_bad = (certainty < 0) | (certainty > 1) | (~known & (inputs.missing is None))
    for row in np.flatnonzero(is_bad)[:1]:
        raise InputError(
            f"{place(row)}, column {quoted(inputs.predicted[1])}: {certainty[row]:.15g} is not a "
            f"probability{'' if known[row] else NO_SCORE}"
        )
    rows, chosen = np.flatnonzero(known), np.zeros(len(known), np.intp)
    labels = predicted(known)
    meant = Coded(tuple(decoded(labels.names, inputs.codes)), labels.index)
    chosen[rows] = meant.among(classes, "predicted class", lambda row: place(rows[row]))
    return spread_evenly(chosen, certainty, len(classes))


def _raw(scores: Any, titles: Sequence[str]) -> Array:
    if column_titles(scores) is None:
        values = floats(scores, "scores")
        values = values[:, None] if values.ndim == 1 else values
    else:
        columns = [floats(named_column(scores, name, "raw"), quoted(name)) for name in titles]
        if len({column.shape for column in columns}) > 1:
            raise InputError("scores: the columns differ in length")
        values = np.column_stack(columns)
    if values.ndim != 2 or values.shape[1] != len(titles):
        raise InputError(f"scores: the shape {values.shape} is not (rows, {len(titles)})")
    return values


def _ones(rows: Any) -> Array:
    """Values have no scores, which is to have a single score of 1."""
    titles = column_titles(rows)
    if not titles or not hasattr(rows[titles[0]], "__len__"):
        raise InputError("values: give a frame, or a dict with a column under each name")
    return np.broadcast_to(1.0, (len(rows[titles[0]]), 1))


def named_column(table: Any, column: Any, what: str) -> Any:
    """The column itself, or the one of that name."""
    if not isinstance(column, str):
        return column
    titles = column_titles(table) or []
    if column in titles:
        return table[column]
    if (index := match_name(column, titles)) is None:
        raise InputError(
            f"{what}: no column {quoted(column)} was given; {suggestion(column, titles)}"
        )
    return table[titles[index]]


def label_index(labels: Coded, classes: Names, inputs: Inputs, place: Place) -> Array:
    """Each row's position among the classes."""
    meant = Coded(tuple(decoded(labels.names, inputs.codes)), labels.index)
    return meant.among(classes, "label", place, ", which has no score column")

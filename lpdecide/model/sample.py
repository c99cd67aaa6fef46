"""Rows of model scores with their labels, groups, weights and amounts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.util.arrays import Array, pick
from lpdecide.util.tables import MAX_MAGNITUDE, Names, names_of, rounding_allowance
from lpdecide.util.text import listing, match_name, match_names, quoted, suggestion

PREFIX = "p_"

Place = Callable[[int], str]


def row_number(row: int) -> str:
    return f"row {row} (counting from 0)"


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of names: the distinct ones, and each row's position among them."""

    names: Names
    index: Array

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> Coded:
        return Coded(self.names, self.index[rows])

    @staticmethod
    def of(values: Any, what: str) -> Coded:
        """Encode any list, array or series. Names keep their Python type."""
        if isinstance(values, Coded):
            return values
        column = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
        if column.ndim != 1:
            raise InputError(f"{what}: give one name a row; this has the shape {column.shape}")
        whole = column.dtype.kind in "biu" and len(column)
        if (
            whole
            and (high := int(column.max())) - (low := int(column.min())) < 1e5
            and high < 2**62
        ):
            steps = column.astype(np.intp) - low
            present = np.bincount(steps) > 0
            distinct = (np.flatnonzero(present) + low).astype(column.dtype).tolist()
            return Coded(tuple(distinct), steps if present.all() else (present.cumsum() - 1)[steps])
        items = column.tolist()
        position = {name: index for index, name in enumerate(dict.fromkeys(items))}
        index = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
        for name, code in position.items():
            if name is None or str(name) in ("", "<NA>", "NaT") or name != name:
                raise InputError(
                    f"{what}, {row_number(int((index == code).argmax()))}: it is empty"
                )
        return Coded(names_of(position, what), index)

    @staticmethod
    def join(parts: Sequence[Coded]) -> Coded:
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))
        return Coded(names, np.concatenate([part.among(names, "", row_number) for part in parts]))

    def among(self, known: Sequence[Hashable], kind: str, place: Place, hint: str = "") -> Array:
        """Each row's position in ``known``. A name that is not there is an error."""
        found = match_names(self.names, known)
        index = np.array([-1 if at is None else at for at in found], np.intp)[self.index]
        if None in found and (index < 0).any():
            row = int(index.argmin())
            name = self.names[self.index[row]]
            raise InputError(
                f"{place(row)}: unknown {kind} {quoted(name)}{hint}; {suggestion(name, known)}"
            )
        return index


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of scores, (rows, classes), and the optional columns that go with them.

    ``titles`` names the user's column for each class, for messages: a title, a position in an
    array, or None for the one that two classes may leave out.
    """

    scores: Array
    amounts: Mapping[str, Array] = field(default_factory=dict)
    weights: Array | None = None
    groups: Mapping[str, Coded] = field(default_factory=dict)
    labels: Array | None = None
    place: Place = row_number
    first: int = 0
    titles: Sequence[Any] = ()

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> Sample:
        return Sample(
            self.scores[rows],
            {name: column[rows] for name, column in self.amounts.items()},
            pick(self.weights, rows),
            {name: column[rows] for name, column in self.groups.items()},
            pick(self.labels, rows),
            self.place,
            self.first + ((rows.start or 0) if isinstance(rows, slice) else 0),
            self.titles,
        )

    @staticmethod
    def join(parts: Sequence[Sample]) -> Sample:
        def joined(columns: Sequence[Any]) -> Any:
            return None if columns[0] is None else np.concatenate(columns)

        first = parts[0]
        return Sample(
            joined([part.scores for part in parts]),
            {name: joined([part.amounts[name] for part in parts]) for name in first.amounts},
            joined([part.weights for part in parts]),
            {name: Coded.join([part.groups[name] for part in parts]) for name in first.groups},
            joined([part.labels for part in parts]),
        )

    def where(self, row: int) -> str:
        return self.place(self.first + row)

    def check(self, classes: Names) -> None:
        """Refuse rows that are not probabilities, and negative weights."""
        scores = np.asarray(self.scores, float)
        sums = scores @ np.ones(len(classes))
        if not scores.min(initial=0) >= -tol.DIFFERENCED or not sums.max(initial=0) < np.inf:
            raise self._no_probability(scores)
        if len(odd := np.flatnonzero(np.abs(sums - 1) > tol.SCORE_SUM)):
            allowed = np.minimum(rounding_allowance(scores[odd], 1), 0.9)
            if len(bad := odd[np.abs(sums[odd] - 1) > allowed]):
                raise InputError(
                    f"{self.where(bad[0])}: the scores of {listing(classes)} sum to "
                    f"{sums[bad[0]]:.6g}, not 1; give a probability for every class"
                )
        if self.weights is not None and (self.weights < 0).any():
            row = int(self.weights.argmin())
            raise InputError(f"{self.where(row)}: the weight {self.weights[row]:g} is negative")

    def _no_probability(self, scores: Array) -> InputError:
        titles = self.titles or range(scores.shape[1])
        given = np.array([title is not None for title in titles])
        row, column = np.argwhere(~((scores >= -tol.DIFFERENCED) & (scores <= 1)) & given)[0]
        place, title = self.where(row), titles[column]
        if isinstance(title, str):
            place += f", column {quoted(title)}"
        elif given.all():
            place += f", column {title}"
        return InputError(
            f"{place}: {scores[row, column]:.15g} is not a probability; "
            "give scores from 0 to 1, and pass logits through a softmax first"
        )

    def counted(self) -> Sample:
        """Without the rows of weight 0."""
        return self if self.weights is None or self.weights.all() else self[self.weights > 0]


def column_titles(table: Any) -> list[Any] | None:
    """The column names of a dict or frame; None for an array."""
    if isinstance(table, Mapping):
        return list(table)
    return list(table.columns) if hasattr(table, "columns") else None


def collected(table: Any) -> Any:
    """The rows of a polars LazyFrame; any other table as it is."""
    return table.collect() if type(table).__name__ == "LazyFrame" else table


def as_table(scores: Any, classes: Sequence[Hashable] = ()) -> Any:
    """A series that is named for a class as a table of that column; other scores as they are."""
    scores = collected(scores)
    if column_titles(scores) is not None or not hasattr(scores, "name"):
        return scores
    if _is_row(scores, classes):
        return {title: [value] for title, value in scores.items()}
    name = scores.name
    if isinstance(name, str) and (score_classes([name]) or match_name(name, classes) is not None):
        return {name: scores}
    return scores


def _is_row(series: Any, classes: Sequence[Hashable]) -> bool:
    """Whether a pandas series is one row of a frame of scores, rather than one column."""
    if not hasattr(series, "iloc") or not classes or len(series) > 1_000 + len(classes):
        return False
    named = score_classes(list(series.index))
    return any(at is not None for at in match_names(named, classes))


def score_classes(titles: Sequence[Any]) -> list[Any]:
    """The classes that the columns called ``p_<class>`` name."""
    return [title[2:].strip() for title in titles if str(title).lower().startswith(PREFIX)]


def score_titles(titles: Sequence[Any], classes: Names, place: str) -> list[Any]:
    """The column of each class. With two classes one of them may be None."""
    prefixed = [title for title in titles if str(title).lower().startswith(PREFIX)]
    candidates, names = (prefixed, score_classes(prefixed)) if prefixed else (titles, titles)
    found = match_names(classes, names)
    missing = [name for name, index in zip(classes, found, strict=True) if index is None]
    if missing and not (len(classes) == 2 and len(missing) == 1 and len(prefixed) <= 1):
        raise InputError(
            f"{place}: no column {listing(f'{PREFIX}{name}' for name in missing)}; "
            f"the columns are {listing(titles, 12)}"
        )
    return [None if index is None else candidates[index] for index in found]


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
) -> Sample:
    """Gather columns given in Python. Text in place of a column names one in ``scores``.

    The named columns are looked for in ``amounts`` and ``groups``, and then in ``scores``.
    """
    scores = as_table(scores, classes)
    titles = column_titles(scores)
    chosen: list[Any] = []
    if titles is None:
        values = floats(scores, "scores")
        if values.ndim == 1 and len(classes) == 2:
            chosen = [None, 0]
            values = both_classes(values[:, None], chosen)
    else:
        chosen = score_titles(titles, classes, "scores")
        columns = [floats(scores[title], quoted(title)) for title in chosen if title is not None]
        if len({column.shape for column in columns}) > 1:
            raise InputError("scores: the columns differ in length")
        values = both_classes(np.column_stack(columns), chosen)
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise InputError(
            f"scores: the shape {values.shape} is not (rows, {len(classes)}), "
            f"with a column for each of {listing(classes)}"
        )

    def sized(column: Any, what: str) -> Any:
        column = named_column(scores, column, what)
        if not hasattr(column, "__len__") or len(column) != len(values):
            raise InputError(f"{what}: give one entry for each of the {len(values):,} rows")
        return column

    def finite(column: Any, what: str) -> Array:
        array = np.asarray(floats(sized(column, what), what), float).reshape(len(values))
        if len(bad := np.flatnonzero(~(np.abs(array) <= MAX_MAGNITUDE))):
            raise InputError(f"{what}, {row_number(bad[0])}: {array[bad[0]]} is not usable")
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

    return Sample(
        values,
        {n: finite(c, quoted(n)) for n, c in found(amounts, amount_names, "amounts").items()},
        None if weights is None else finite(weights, "weights"),
        {n: coded(c, "groups") for n, c in found(groups, group_names, "groups").items()},
        None if labels is None else label_index(coded(labels, "labels"), classes, row_number),
        titles=chosen,
    )


def named_column(table: Any, column: Any, what: str) -> Any:
    """The column itself, or the one of that name."""
    if not isinstance(column, str):
        return column
    titles = column_titles(table) or []
    index = match_name(column, titles)
    if index is None:
        raise InputError(f"{what}: no column {quoted(column)} was given")
    return table[titles[index]]


def label_index(labels: Coded, classes: Names, place: Place) -> Array:
    return labels.among(classes, "label", place, ", which has no score column")

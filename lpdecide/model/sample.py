"""Rows of model scores with their labels, groups, weights and amounts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.util.arrays import Array, pick
from lpdecide.util.tables import MAX_MAGNITUDE, Names, names_of, rounding_allowance
from lpdecide.util.text import NO_NUMBER, fold, listing, match_names, quoted, suggestion, tidy

PREFIX = "p_"
NO_SCORE = ". To give one action to every row that has no score, set missing: ACTION"
# The name of an empty cell, where one is allowed; and the label of a row whose class is not known.
GAP, UNKNOWN = "", -1

Place = Callable[[int], str]


class Covariate(NamedTuple):
    """A column that a model or a tree reads. Unlike an amount or a group, it may have gaps."""

    column: str
    is_category: bool = False


def row_number(row: int) -> str:
    return f"row {row} (counting from 0)"


def says_unknown(label: object) -> bool:
    """Whether a label is empty, or is written as R or SQL write that. "None" may be a class."""
    return fold(label) in NO_NUMBER and fold(label) != "none"


def is_empty(name: object) -> bool:
    return name is None or str(name) in ("", "<NA>", "NaT") or name != name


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
    def of(values: Any, what: str, gaps: bool = False) -> Coded:
        """Encode any list, array or series. Names keep their Python type.

        An empty cell is an error, or with ``gaps`` gets the name `GAP`.
        """
        if isinstance(values, Coded):
            return values
        if getattr(getattr(values, "dtype", None), "time_zone", None):
            values = list(values)  # As an array, a polars series would lose its zone.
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
        if gaps and column.dtype.kind == "f":  # As Python values, no two NaN would be one.
            column, rows = np.unique(column, return_inverse=True)
            return Coded._of_items(column, what, gaps)[rows]
        return Coded._of_items(column, what, gaps)

    @staticmethod
    def _of_items(column: Array, what: str, gaps: bool) -> Coded:
        items = _python_values(column)
        position = {name: index for index, name in enumerate(dict.fromkeys(items))}
        index = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
        distinct = [name for name in position if not is_empty(name)]
        if has_gaps := len(distinct) < len(position):
            is_filled = np.array([not is_empty(name) for name in position])
            if not gaps:
                row = int(is_filled[index].argmin())
                raise InputError(f"{what}, {row_number(row)}: it is empty")
            index = np.where(is_filled, is_filled.cumsum() - 1, len(distinct))[index]
        if column.dtype in (np.float16, np.float32):  # Their 0.1 is to stay 0.1.
            distinct = [float(str(column.dtype.type(name))) for name in distinct]
        return Coded(names_of(distinct, what) + (GAP,) * has_gaps, index)

    @staticmethod
    def join(parts: Sequence[Coded]) -> Coded:
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))
        return Coded(names, np.concatenate([part.among(names, "", row_number) for part in parts]))

    def filled(self, is_gap: Callable[[Hashable], bool] = is_empty) -> tuple[Coded, Array]:
        """The column without its gaps, and the positions of the rows that are left."""
        is_kept = np.array([not is_gap(name) for name in self.names], bool)
        rows = np.flatnonzero(is_kept[self.index])
        names = tuple(name for name, kept in zip(self.names, is_kept, strict=True) if kept)
        return Coded(names, (is_kept.cumsum() - 1)[self.index[rows]]), rows

    def hashed(self) -> Array:
        """For each row, 64 bits that depend on its name alone, and so agree between parts."""
        digests = (hashlib.blake2b(tidy(name).encode(), digest_size=8) for name in self.names)
        return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8")[self.index]

    def recoded(self, positions: Sequence[int | None]) -> Array:
        """For each row, the entry of ``positions`` that goes with its name; -1 for None."""
        return np.array([-1 if at is None else at for at in positions], np.intp)[self.index]

    def among(self, known: Sequence[Hashable], kind: str, place: Place, hint: str = "") -> Array:
        """Each row's position in ``known``. A name that is not there is an error."""
        found = match_names(self.names, known)
        index = self.recoded(found)
        if None in found and (index < 0).any():
            row = int(index.argmin())
            name = self.names[self.index[row]]
            raise InputError(
                f"{place(row)}: unknown {kind} {quoted(name)}{hint}; {suggestion(name, known)}"
            )
        return index


def spread_evenly(predicted: Array, certainty: Array, classes: int) -> Array:
    """Scores (rows, classes) in which the other classes share what the predicted one leaves."""
    scores = np.repeat(((1 - certainty) / (classes - 1))[:, None], classes, axis=1)
    scores[np.arange(len(scores)), predicted] = certainty
    return scores


def _python_values(column: Array) -> list[Any]:
    """NumPy would give a time in nanoseconds as a whole number."""
    return (column.astype("M8[us]") if column.dtype == "M8[ns]" else column).tolist()


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of scores, (rows, classes), and the optional columns that go with them.

    ``titles`` names the user's column for each class, for messages: a title, a position in an
    array, or None for the one that two classes may leave out. A row stands for ``counts`` rows,
    and ``weights`` is what they weigh together. ``raw`` scores are any numbers, in any number of
    columns. ``outcomes`` holds what came true of the amounts that are predictions.
    ``unscored`` marks the rows that have no score, and hold a placeholder. Rows with the same
    number in ``clusters`` are not independent. A numeric covariate has NaN for a gap.

    In a trial, ``taken`` is the position of each row's action. ``propensity`` is its chance of that
    action, or else of having a label. Where some labels are `UNKNOWN`, measures are counted on
    ``imputed`` (rows, classes), whose rows sum to 1 but may have entries below 0.
    """

    scores: Array
    amounts: Mapping[str, Array] = field(default_factory=dict)
    weights: Array | None = None
    groups: Mapping[str, Coded] = field(default_factory=dict)
    labels: Array | None = None
    place: Place = row_number
    first: int = 0
    titles: Sequence[Any] = ()
    counts: Array | None = None
    raw: bool = False
    outcomes: Mapping[str, Array] = field(default_factory=dict)
    unscored: Array | None = None
    clusters: Array | None = None
    covariates: Mapping[Covariate, Any] = field(default_factory=dict)
    taken: Array | None = None
    propensity: Array | None = None
    imputed: Array | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> Sample:
        return Sample(
            pick(self.scores, rows),
            {name: column[rows] for name, column in self.amounts.items()},
            pick(self.weights, rows),
            {name: column[rows] for name, column in self.groups.items()},
            pick(self.labels, rows),
            self.place,
            self.first + ((rows.start or 0) if isinstance(rows, slice) else 0),
            self.titles,
            pick(self.counts, rows),
            self.raw,
            {name: column[rows] for name, column in self.outcomes.items()},
            pick(self.unscored, rows),
            pick(self.clusters, rows),
            {name: column[rows] for name, column in self.covariates.items()},
            pick(self.taken, rows),
            pick(self.propensity, rows),
            pick(self.imputed, rows),
        )

    @staticmethod
    def join(parts: Sequence[Sample]) -> Sample:
        def joined(columns: Sequence[Any]) -> Any:
            if isinstance(columns[0], Coded):
                return Coded.join(columns)
            return None if columns[0] is None else np.concatenate(columns)

        first = parts[0]
        return Sample(
            joined([part.scores for part in parts]),
            {name: joined([part.amounts[name] for part in parts]) for name in first.amounts},
            joined([part.weights for part in parts]),
            {name: joined([part.groups[name] for part in parts]) for name in first.groups},
            joined([part.labels for part in parts]),
            counts=joined([part.counts for part in parts]),
            raw=first.raw,
            outcomes={name: joined([p.outcomes[name] for p in parts]) for name in first.outcomes},
            unscored=joined([part.unscored for part in parts]),
            clusters=joined([part.clusters for part in parts]),
            covariates={
                c: joined([part.covariates[c] for part in parts]) for c in first.covariates
            },
            taken=joined([part.taken for part in parts]),
            propensity=joined([part.propensity for part in parts]),
            imputed=joined([part.imputed for part in parts]),
        )

    def where(self, row: int) -> str:
        return self.place(self.first + row)

    def check(self, classes: Names) -> None:
        """Refuse rows that are not probabilities, and negative weights."""
        for word, column in (("count", self.counts), ("weight", self.weights)):
            if column is not None and (column < 0).any():
                row = int(column.argmin())
                raise InputError(f"{self.where(row)}: the {word} {column[row]:g} is negative")
        scores = np.asarray(self.scores, float)
        if self.raw:
            if len(bad := np.argwhere(~(np.abs(scores) <= MAX_MAGNITUDE))):
                hint = NO_SCORE if np.isnan(value := scores[*bad[0]]) else ""
                raise InputError(f"{self.where(bad[0, 0])}: {value} is no usable score{hint}")
            return
        sums = scores @ np.ones(scores.shape[1])
        off = max(sums.max(initial=1) - 1, 1 - sums.min(initial=1))
        if not scores.min(initial=0) >= -tol.DIFFERENCED or not off < np.inf:
            raise self._no_probability(scores)
        if off > tol.SCORE_SUM:
            odd = np.flatnonzero(np.abs(sums - 1) > tol.SCORE_SUM)
            allowed = np.minimum(rounding_allowance(scores[odd], 1), 0.9)
            if len(bad := odd[np.abs(sums[odd] - 1) > allowed]):
                raise InputError(
                    f"{self.where(bad[0])}: the scores of {listing(classes)} sum to "
                    f"{sums[bad[0]]:.6g}, not 1; give a probability for every class"
                )

    def _no_probability(self, scores: Array) -> InputError:
        titles = self.titles or range(scores.shape[1])
        given = np.array([title is not None for title in titles])
        row, column = np.argwhere(~((scores >= -tol.DIFFERENCED) & (scores <= 1)) & given)[0]
        place, title = self.where(row), titles[column]
        if isinstance(title, str):
            place += f", column {quoted(title)}"
        elif given.all():
            place += f", column {title}"
        if np.isnan(scores[row, column]):
            return InputError(f"{place}: nan is not a probability{NO_SCORE}")
        return InputError(
            f"{place}: {scores[row, column]:.15g} is not a probability; "
            "give scores from 0 to 1, or with labels give logits and other numbers as raw"
        )

    def with_unscored(self) -> Sample:
        """Mark the rows in which a score is NaN."""
        marked = replace(self, unscored=np.asarray(np.isnan(self.scores).any(axis=1)))
        return marked.standing_in(1 / self.scores.shape[1])

    def standing_in(self, scores: Array | float) -> Sample:
        """With these scores on the unscored rows."""
        if self.unscored is None or not self.unscored.any():
            return self
        return replace(self, scores=np.where(self.unscored[:, None], scores, self.scores))

    def scored(self) -> Sample:
        return self if self.unscored is None else self[~self.unscored]

    def with_labels(self) -> Sample:
        """Without the rows whose class is not known."""
        if self.labels is None or self.labels.min(initial=0) != UNKNOWN:
            return self
        return replace(self[self.labels != UNKNOWN], imputed=None)

    def times(self, counts: Array | None) -> Sample:
        """With each row standing for that many."""
        if counts is None:
            return self
        weights = counts if self.weights is None else self.weights * counts
        return replace(self, weights=weights, counts=counts)

    @property
    def squared_weights(self) -> Array | None:
        """The sum of the squared weights of the rows that each row stands for."""
        if self.weights is None or self.counts is None:
            return None if self.weights is None else self.weights**2
        return self.weights**2 / np.maximum(self.counts, tol.TINY)

    @property
    def rows_per_weight(self) -> float:
        """What scales the weights to sum to Kish's effective number of rows."""
        if (squared := self.squared_weights) is None or self.weights is None:
            return 1.0
        return float(self.weights.sum() / squared.sum())

    def as_observed(self) -> Sample:
        """With what came true in place of each prediction."""
        return replace(self, amounts={**self.amounts, **self.outcomes}) if self.outcomes else self

    def counted(self) -> Sample:
        """Without the rows of weight 0."""
        return self if self.weights is None or self.weights.all() else self[self.weights > 0]

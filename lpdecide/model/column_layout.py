"""Which column holds what, and the one way in which columns become a `Sample`.

Files and Python arguments differ in how a column is found (`Header`) and read (`ColumnReader`).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.columns.request import decoded
from lpdecide.model.inputs import Inputs
from lpdecide.model.sample import NO_SCORE, Coded, Place, Sample, spread_evenly
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import quoted

# Whatever a `Header` gives for a column, and its `ColumnReader` takes. In a file it is the title.
Column = Any


class Header(Protocol):
    def column(self, name: Any, role: str) -> Column:
        """The column that the user means. Raises if there is none; ``role`` is for the message."""

    def score_columns(self, classes: Names, inputs: Inputs) -> Sequence[Column | None]:
        """The raw columns, or else each class's. With two classes one of them may be None."""


class ColumnReader(Protocol):
    """Reads the columns of some rows."""

    def __len__(self) -> int: ...

    @property
    def place(self) -> Place:
        """Names a row for a message. It holds on to no cell."""

    def cell_place(self, column: Column, row: int) -> str: ...

    def scores(self, columns: Sequence[Column], may_be_absent: bool) -> Array:
        """These columns as (rows, columns), with NaN for an absent score."""

    def numbers(self, column: Column) -> Array:
        """A finite number for each row."""

    def names(self, column: Column, rows: Array | None = None) -> Coded:
        """A name for each row, or for those at the positions ``rows``."""


@dataclass(frozen=True)
class Layout:
    """``amounts``, ``groups`` and ``outcomes`` are by the names that cells and limits use."""

    classes: Names
    inputs: Inputs
    scores: Sequence[Column | None]
    predicted: Sequence[Column]
    amounts: Mapping[str, Column]
    groups: Mapping[str, Column]
    outcomes: Mapping[str, Column]
    label: Column | None
    weight: Column | None
    count: Column | None
    cluster: Column | None

    @staticmethod
    def of(
        header: Header,
        classes: Names,
        inputs: Inputs,
        amounts: Sequence[str],
        groups: Sequence[str],
        label: Any = None,
        weight: Any = None,
        count: Any = None,
        cluster: Any = None,
    ) -> Layout:
        def optional(name: Any, role: str) -> Column | None:
            return None if name is None else header.column(name, role)

        has_score_columns = classes and not inputs.predicted
        observed = {name: came for name, came in inputs.observed.items() if name in amounts}
        return Layout(
            classes,
            inputs,
            header.score_columns(classes, inputs) if has_score_columns else (),
            [header.column(name, "scores") for name in inputs.predicted or ()],
            {name: header.column(name, "amounts") for name in amounts},
            {name: header.column(name, "groups") for name in groups},
            {name: header.column(came, "observed") for name, came in observed.items()},
            optional(label, "labels"),
            optional(weight, "weights"),
            optional(count, "counts"),
            optional(cluster, "cluster"),
        )

    @property
    def columns(self) -> list[Column]:
        """All that are read, each once."""
        named = (*self.amounts.values(), *self.groups.values(), *self.outcomes.values())
        roles = self.label, self.weight, self.count, self.cluster
        every = (*self.scores, *self.predicted, *named, *roles)
        return list(dict.fromkeys(column for column in every if column is not None))

    def sample(self, rows: ColumnReader) -> Sample:
        def optional(column: Column | None) -> Array | None:
            return None if column is None else rows.numbers(column)

        sample = Sample(
            self._scores(rows),
            {name: rows.numbers(column) for name, column in self.amounts.items()},
            optional(self.weight),
            {name: rows.names(column) for name, column in self.groups.items()},
            None if self.label is None else self._labels(rows),
            rows.place,
            titles=self.scores,
            raw=bool(self.inputs.raw),
            outcomes={name: rows.numbers(column) for name, column in self.outcomes.items()},
            clusters=None if self.cluster is None else rows.names(self.cluster).hashed(),
        ).times(optional(self.count))
        return sample if self.inputs.missing is None else sample.with_unscored()

    def _labels(self, rows: ColumnReader) -> Array:
        place, hint = partial(rows.cell_place, self.label), ", which has no score column"
        return self._decoded(rows.names(self.label)).among(self.classes, "label", place, hint)

    def _decoded(self, labels: Coded) -> Coded:
        return Coded(tuple(decoded(labels.names, self.inputs.codes)), labels.index)

    def _scores(self, rows: ColumnReader) -> Array:
        if not self.classes:  # Values have no scores, which is to have a single score of 1.
            return np.broadcast_to(1.0, (len(rows), 1))
        if self.predicted:
            return self._from_certainty(rows)
        if measurements := self.inputs.measurements:
            place = partial(rows.cell_place, self.scores[0])
            return rows.names(self.scores[0]).among(measurements, "measurement", place)[:, None]
        columns = [column for column in self.scores if column is not None]
        given = rows.scores(columns, may_be_absent=self.inputs.missing is not None)
        if len(columns) == len(self.scores):
            return given
        scores, left_out = np.empty((len(given), 2)), list(self.scores).index(None)
        scores[:, 1 - left_out] = given[:, 0]
        np.subtract(1, given[:, 0], out=scores[:, left_out], dtype=float)
        return scores

    def _from_certainty(self, rows: ColumnReader) -> Array:
        """A row with no certainty has no score, and need have no predicted class either."""
        assert self.inputs.predicted is not None
        predicted, column = self.predicted
        certainty = np.asarray(rows.scores([column], may_be_absent=True)[:, 0], float)
        is_absent = np.isnan(certainty)
        is_bad = (certainty < 0) | (certainty > 1) | (is_absent & (self.inputs.missing is None))
        for row in np.flatnonzero(is_bad)[:1]:
            raise InputError(
                f"{rows.place(row)}, column {quoted(self.inputs.predicted[1])}: "
                f"{certainty[row]:.15g} is not a probability{NO_SCORE if is_absent[row] else ''}"
            )
        scored, chosen = np.flatnonzero(~is_absent), np.zeros(len(certainty), np.intp)
        names = self._decoded(rows.names(predicted, scored if is_absent.any() else None))
        chosen[scored] = names.among(
            self.classes, "predicted class", lambda row: rows.place(scored[row])
        )
        return spread_evenly(chosen, certainty, len(self.classes))

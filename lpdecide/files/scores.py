"""Read a file of model scores, or of values."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lpdecide.errors import InputError
from lpdecide.files.classes import of_columns, of_labels
from lpdecide.files.rows import BATCH_ROWS, Batch, Rows, open_rows
from lpdecide.model.classes import is_by_class
from lpdecide.model.frames import both_classes, label_index
from lpdecide.model.inputs import Inputs
from lpdecide.model.payoff import Stakes
from lpdecide.model.problem import Problem
from lpdecide.model.sample import NO_SCORE, PREFIX, Coded, Sample
from lpdecide.model.score_columns import score_titles
from lpdecide.model.sources import Scores
from lpdecide.util.arrays import Array
from lpdecide.util.parallel import dask_client
from lpdecide.util.tables import Names
from lpdecide.util.text import fold, quoted

if TYPE_CHECKING:
    from lpdecide.files.parquet import Piece

# Parquet files with more scores than this stay on disk, and each pass reads them in pieces.
_NUMBERS_IN_MEMORY = 30_000_000
_PIECE_NUMBERS = 3_000_000
# A piece costs a little for each column, so a wider one keeps as many rows as this would.
_WIDEST = 3_000


@dataclass(frozen=True)
class Layout:
    """Which column of a file holds what. With two classes, one of ``scores`` may be None."""

    classes: Names
    scores: Sequence[str | None]
    amounts: Mapping[str, str]
    groups: Mapping[str, str]
    label: str | None = None
    weight: str | None = None
    count: str | None = None
    raw: bool = False
    outcomes: Mapping[str, str] = field(default_factory=dict)
    may_be_unscored: bool = False

    @staticmethod
    def of(
        rows: Rows,
        classes: Names,
        inputs: Inputs,
        amounts: Sequence[str],
        groups: Sequence[str],
        **titles: str | None,
    ) -> Layout:
        scores: Sequence[str | None] = [rows.require(name) for name in inputs.raw]
        if classes and not inputs.raw:
            scores = score_titles(rows.columns, classes, str(rows.path), inputs.scores)
        return Layout(
            classes,
            scores,
            {name: rows.require(name) for name in amounts},
            {name: rows.require(name) for name in groups},
            **{role: title and rows.require(title) for role, title in titles.items()},
            raw=bool(inputs.raw),
            outcomes={n: rows.require(c) for n, c in inputs.observed.items() if n in amounts},
            may_be_unscored=inputs.missing is not None,
        )

    @property
    def columns(self) -> list[str]:
        titles = [
            *self.scores,
            *self.amounts.values(),
            *self.groups.values(),
            *self.outcomes.values(),
            self.label,
            self.weight,
            self.count,
        ]
        return list(dict.fromkeys(title for title in titles if title is not None))

    def sample(self, batch: Batch) -> Sample:
        given, titles = self._scores(batch), () if self.raw else self.scores
        sample = Sample(
            both_classes(given, self.scores) if self.classes else np.ones((len(batch), 1)),
            _numbers(batch, self.amounts),
            batch.numbers([self.weight])[:, 0] if self.weight else None,
            {name: coded(batch, title) for name, title in self.groups.items()},
            labels_of(batch, self.label, self.classes, titles) if self.label else None,
            # Only the positions are kept, so that the text of the cells can be freed.
            replace(batch, frame=batch.frame.clear(), stored=None).place,
            titles=self.scores,
            raw=self.raw,
            outcomes=_numbers(batch, self.outcomes),
        ).times(batch.numbers([self.count])[:, 0] if self.count else None)
        return sample.with_unscored() if self.may_be_unscored else sample

    def _scores(self, batch: Batch) -> Array:
        titles = [title for title in self.scores if title is not None]
        if self.may_be_unscored:
            return batch.numbers_or_nan(titles)
        try:
            return batch.numbers(titles)
        except InputError as error:
            batch.numbers_or_nan(titles)  # Any other fault is reported as it is.
            raise InputError(f"{error}{NO_SCORE}") from None

    def load(self, piece: Piece) -> Sample:
        return self.sample(piece.read(self.columns))


@dataclass(frozen=True, eq=False)
class RowFile:
    """A file from which columns are read as limits name them. ``titles`` is by role."""

    rows: Rows
    classes: Names
    titles: Mapping[str, str]
    inputs: Inputs

    @staticmethod
    def of(rows: Rows, classes: Names, inputs: Inputs, **titles: str | None) -> RowFile:
        found = {role: rows.require(title) for role, title in titles.items() if title}
        return RowFile(rows, classes, found, inputs)

    @property
    def names(self) -> Sequence[str]:
        return self.rows.columns

    @property
    def first_groups(self) -> list[str]:
        return [self.titles["group"]] if "group" in self.titles else []

    def beside(self, rows: Any) -> RowFile:
        if not isinstance(rows, str | os.PathLike):
            raise InputError("prior: give estimate_from the name of a file")
        inputs = self.inputs.read_by_rule
        other = open_rows(rows, [*inputs.raw, *filter(None, inputs.scores)], prefix=PREFIX)
        roles = {r: other.find(t) for r, t in self.titles.items() if r in ("weight", "count")}
        return RowFile.of(other, self.classes, inputs, **roles)

    def read(self, amounts: Sequence[str], groups: Sequence[str]) -> Scores:
        rows, classes = self.rows, self.classes
        roles = {role: title for role, title in self.titles.items() if role != "group"}
        layout = Layout.of(rows, classes, self.inputs, amounts, groups, **roles)
        width = len(classes) + len(amounts) or 1
        pieces = rows.pieces(piece_rows(width), layout.columns) if rows.is_parquet else []
        if pieces and (sum(p.rows for p in pieces) * width > _NUMBERS_IN_MEMORY or dask_client()):
            source = Scores.survey(pieces, layout.load, classes, amounts)
        else:
            # A Parquet file is read at once, which spares a copy. Text would take far more room.
            size = _NUMBERS_IN_MEMORY if pieces else BATCH_ROWS
            batches = rows.batches(layout.columns or rows.columns[:1], size)
            source = Scores.of(_joined(list(map(layout.sample, batches)), classes), classes)
        for column, values in source.groups.items():
            for first, second in pairwise(sorted(values, key=fold)):
                if fold(first) == fold(second):
                    raise InputError(
                        f"{rows.path}, column {quoted(column)}: the groups {quoted(first)} and "
                        f"{quoted(second)} differ only in letter case; spell them alike, or "
                        "further apart"
                    )
        return replace(source, titles=self.titles, origin=self)


def _joined(samples: Sequence[Sample], classes: Names) -> Sample:
    """The parts are checked first, since only they know where in the file a row stands."""
    if len(samples) == 1:
        return samples[0]
    for sample in samples:
        sample.check(classes)
    return Sample.join(samples)


def _numbers(batch: Batch, titles: Mapping[str, str]) -> dict[str, Any]:
    return dict(zip(titles, batch.numbers(list(titles.values())).T.copy(), strict=True))


def coded(batch: Batch, column: str) -> Coded:
    names, index = batch.names(column)
    return Coded(tuple(names), index)


def labels_of(batch: Batch, column: str, classes: Names, titles: Sequence[Any] = ()) -> Any:
    return label_index(coded(batch, column), classes, partial(batch.place, column=column), titles)


def piece_rows(classes: int) -> int:
    return max(1, _PIECE_NUMBERS // min(classes, _WIDEST))


def read_scores(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    count: str | None = None,
    ignore_labels: bool = False,
    columns: Mapping[Any, str] | None = None,
    raw: Sequence[str] | str | None = None,
    missing: Any = None,
    blind: Any = None,
    bounds: Mapping[str, Any] | None = None,
    prior: Any = None,
    gain_per: Mapping[str, Any] | None = None,
    loss_per: Mapping[str, Any] | None = None,
    **stakes: Unpack[Stakes],
) -> Problem:
    """A problem from a file with a column of probabilities for each class.

    ``path`` is a text, JSON Lines, xlsx or Parquet file, or a folder or glob of Parquet files.
    ``label``, ``group``, ``weight``, ``count`` and ``raw`` name columns. A column called ``label``
    is used unless ``ignore_labels`` is set. The rest is as for `Problem.from_scores`.
    """
    expected = [label or "label", *filter(None, (group, weight, count))]
    expected += [raw] if isinstance(raw, str) else raw or ()
    expected += map(str, columns.values()) if isinstance(columns, Mapping) else ()
    if raw and columns is not None:
        raise InputError("give either columns, for probabilities, or raw")
    rows = open_rows(
        path, [*expected, *map(str, gain_per or loss_per or ())], prefix=None if raw else PREFIX
    )
    inputs = Inputs.of(rows.columns, raw or None)
    label = None if ignore_labels else rows.require(label) if label else rows.find("label")
    tables: list[Any] = [stakes.get("gain"), stakes.get("loss"), prior]
    stated = next((list(table) for table in tables if is_by_class(table)), [])
    if inputs.raw:
        classes = of_labels(rows, stated, label)
    else:
        others = [rows.require(name) for name in (group, weight, count) if name]
        actions = stakes.get("actions") or ()
        classes, titles = of_columns(rows, stated, label, actions, columns, others)
        inputs = replace(inputs, scores=titles)
    inputs = replace(inputs, missing=missing)
    file = RowFile.of(rows, classes, inputs, label=label, group=group, weight=weight, count=count)
    more: dict[str, Any] = {"gain_per": gain_per, "loss_per": loss_per, **stakes}
    return Problem.build(classes, file, prior, True, blind=blind, bounds=bounds, **more)


def read_values(
    path: str | os.PathLike[str],
    *,
    group: str | None = None,
    weight: str | None = None,
    count: str | None = None,
    observed: Mapping[str, str] | None = None,
    blind: Any = None,
    bounds: Mapping[str, Any] | None = None,
    gain_per: Mapping[str, Any] | None = None,
    loss_per: Mapping[str, Any] | None = None,
    **stakes: Unpack[Stakes],
) -> Problem:
    """A problem from a file of rows with no classes.

    See `read_scores` and `Problem.from_values`.
    """
    tables = [stakes.get("gain"), stakes.get("loss"), *(stakes.get("quantities") or {}).values()]
    cells = (str(cell) for table in tables if isinstance(table, Mapping) for cell in table.values())
    words = [word.strip(" '\"`") for cell in cells for word in (cell, *re.split("[-+*/]", cell))]
    rows = open_rows(path, [*words, *filter(None, (group, weight, count))])
    inputs = Inputs.of(rows.columns, observed=observed)
    file = RowFile.of(rows, (), inputs, group=group, weight=weight, count=count)
    more: dict[str, Any] = {"gain_per": gain_per, "loss_per": loss_per, **stakes}
    return Problem.build((), file, None, True, blind=blind, bounds=bounds, **more)

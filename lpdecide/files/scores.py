"""Read a file of model scores, or of values."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lpdecide.errors import InputError
from lpdecide.files.file_preview import FilePreview, coded, rows_of
from lpdecide.files.rows import BATCH_ROWS, Batch, Rows, open_rows
from lpdecide.model.columns.finder import score_titles, stated_columns
from lpdecide.model.columns.request import Request, actions_of, classes_of
from lpdecide.model.columns.roles import read_columns
from lpdecide.model.frames import both_classes, from_certainty, label_index
from lpdecide.model.inputs import Inputs
from lpdecide.model.payoff import Stakes
from lpdecide.model.problem import Problem
from lpdecide.model.sample import NO_SCORE, PREFIX, Coded, Sample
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
    outcomes: Mapping[str, str] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)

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
        if inputs.predicted:
            predicted, certainty = map(rows.require, inputs.predicted)
            inputs = replace(inputs, predicted=(predicted, certainty))
        elif classes and not inputs.raw:
            preview = partial(FilePreview, rows)
            scores = score_titles(rows.columns, classes, inputs.scores, str(rows.path), preview)
        return Layout(
            classes,
            scores,
            {name: rows.require(name) for name in amounts},
            {name: rows.require(name) for name in groups},
            **{role: title and rows.require(title) for role, title in titles.items()},
            outcomes={n: rows.require(c) for n, c in inputs.observed.items() if n in amounts},
            inputs=inputs,
        )

    @property
    def columns(self) -> list[str]:
        titles = [
            *self.scores,
            *(self.inputs.predicted or ()),
            *self.amounts.values(),
            *self.groups.values(),
            *self.outcomes.values(),
            self.label,
            self.weight,
            self.count,
        ]
        return list(dict.fromkeys(title for title in titles if title is not None))

    def sample(self, batch: Batch) -> Sample:
        sample = Sample(
            self._scores(batch) if self.classes else np.ones((len(batch), 1)),
            _numbers(batch, self.amounts),
            batch.numbers([self.weight])[:, 0] if self.weight else None,
            {name: coded(batch, title) for name, title in self.groups.items()},
            self._labels(batch, self.label) if self.label else None,
            # Only the positions are kept, so that the text of the cells can be freed.
            replace(batch, frame=batch.frame.clear(), stored=None).place,
            titles=self.scores,
            raw=bool(self.inputs.raw),
            outcomes=_numbers(batch, self.outcomes),
        ).times(batch.numbers([self.count])[:, 0] if self.count else None)
        return sample if self.inputs.missing is None else sample.with_unscored()

    def _labels(self, batch: Batch, column: str) -> Array:
        place = partial(batch.place, column=column)
        return label_index(coded(batch, column), self.classes, self.inputs, place)

    def _scores(self, batch: Batch) -> Array:
        if self.inputs.measurements:
            place = partial(batch.place, column=self.inputs.raw[0])
            names = coded(batch, self.inputs.raw[0])
            return names.among(self.inputs.measurements, "measurement", place)[:, None]
        if self.inputs.predicted is None:
            return both_classes(self._score_columns(batch), self.scores)
        predicted, certainty = self.inputs.predicted
        top = batch.numbers_or_nan([certainty])[:, 0]
        names_at = partial(_names_at, batch, predicted)
        return from_certainty(names_at, top, self.classes, self.inputs, batch.place)

    def _score_columns(self, batch: Batch) -> Array:
        titles = [title for title in self.scores if title is not None]
        if self.inputs.missing is not None:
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
    # The roles that the user did not settle, for which a rule may bring its own columns.
    open_roles: frozenset[str] = frozenset(("label", "group", "weight", "count", "scores"))
    # Groups that differ only in letter case are one to a rule, though too doubtful to fit one on.
    merges_groups: bool = False

    @staticmethod
    def of(rows: Rows, classes: Names, inputs: Inputs, **titles: str | None) -> RowFile:
        found = {role: rows.require(title) for role, title in titles.items() if title}
        file = RowFile(rows, classes, found, inputs)
        return replace(file, open_roles=file.open_roles - {*found})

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
        other = open_rows(rows, inputs.score_columns, prefix=PREFIX)
        roles = {r: other.find(t) for r, t in self.titles.items() if r in ("weight", "count")}
        return RowFile.of(other, self.classes, inputs, **roles)

    def as_fitted(self, classes: Names, titles: Mapping[str, str], inputs: Inputs) -> RowFile:
        wanted = {role: title for role, title in titles.items() if role in self.open_roles}
        found = {role: self.rows.find(title) for role, title in wanted.items()}
        every = {**self.titles, **{role: title for role, title in found.items() if title}}
        changes: dict[str, Any] = {}
        is_other = inputs.scores and self.inputs.scores and inputs.scores != self.inputs.scores
        has_them = all(map(self.rows.find, inputs.score_columns))
        if "scores" in self.open_roles and is_other and has_them:
            changes["scores"] = inputs.scores
        if "label" in self.open_roles and inputs.codes and not self.inputs.codes:
            changes["codes"] = inputs.codes
        if not self.inputs.observed and any(map(self.rows.find, inputs.observed.values())):
            changes["observed"] = inputs.observed
        if self.inputs.missing is None and inputs.missing is not None:
            changes["missing"] = inputs.missing
        inputs = replace(self.inputs, **changes) if changes else self.inputs
        return replace(self, classes=classes, titles=every, inputs=inputs, merges_groups=True)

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
        merged = {column: self._groups(column, values) for column, values in source.groups.items()}
        return replace(source, groups=merged, titles=self.titles, origin=self)

    def _groups(self, column: str, values: Names) -> Names:
        spellings: dict[str, Hashable] = {}
        for value in values:
            first = spellings.setdefault(fold(value), value)
            if first != value and not self.merges_groups:
                raise InputError(
                    f"{self.rows.path}, column {quoted(column)}: the groups {quoted(first)} and "
                    f"{quoted(value)} differ only in letter case; spell them alike, or "
                    "further apart"
                )
        return tuple(spellings.values())


def _joined(samples: Sequence[Sample], classes: Names) -> Sample:
    """The parts are checked first, since only they know where in the file a row stands."""
    if len(samples) == 1:
        return samples[0]
    for sample in samples:
        sample.check(classes)
    return Sample.join(samples)


def _numbers(batch: Batch, titles: Mapping[str, str]) -> dict[str, Any]:
    return dict(zip(titles, batch.numbers(list(titles.values())).T.copy(), strict=True))


def _names_at(batch: Batch, column: str, rows: Array) -> Coded:
    return coded(batch if rows.all() else rows_of(batch, np.flatnonzero(rows)), column)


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
    codes: Mapping[Any, Any] | None = None,
    predicted: str | None = None,
    certainty: str | None = None,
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
    others = [name for name in (group, weight, count) if name]
    expected = [label or "label", *others, *filter(None, (predicted, certainty))]
    expected += [raw] if isinstance(raw, str) else raw or ()
    expected += map(str, columns.values()) if isinstance(columns, Mapping) else ()
    rows = open_rows(
        path, [*expected, *map(str, gain_per or loss_per or ())], prefix=None if raw else PREFIX
    )
    predicted, certainty = (name and rows.require(name) for name in (predicted, certainty))
    is_default = not (label or ignore_labels) and rows.find("label") not in (None, predicted)
    label = None if ignore_labels or not (label or is_default) else rows.require(label or "label")
    if raw and label is None:
        raise InputError(f"{rows.path}: raw scores need labels; name their column under label")
    tables = {"gain": stakes.get("gain"), "loss": stakes.get("loss"), "prior": prior}
    request = Request(
        stated=classes_of(tables),
        actions=[*actions_of(tables), *(stakes.get("actions") or ())],
        label=label,
        label_is_default=is_default,
        columns=None if columns is None else stated_columns(columns, rows.columns),
        codes=codes or {},
        predicted=predicted,
        certainty=certainty,
        raw=Inputs.of(rows.columns, raw or None).raw,
        taken=[rows.require(name) for name in others],
        ignore_labels=ignore_labels,
    )
    classes, inputs = read_columns(FilePreview(rows), request)
    inputs = replace(inputs, missing=missing)
    file = RowFile.of(rows, classes, inputs, label=label, group=group, weight=weight, count=count)
    settled = {role for role, given in {"label": ignore_labels, "scores": columns}.items() if given}
    file = replace(file, open_roles=file.open_roles - settled)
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

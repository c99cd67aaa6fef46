"""Use a rule on the rows of a file: write its decisions, or judge it by the labels."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from lpdecide.errors import InputError
from lpdecide.files.rows import Batch, Rows, open_rows
from lpdecide.files.scores import Layout, coded, labels_of, piece_rows
from lpdecide.files.writer import Part, write_rows
from lpdecide.model.problem import Problem
from lpdecide.model.sample import PREFIX, Sample
from lpdecide.model.sources import Scores
from lpdecide.results.evaluation import Evaluation, counted
from lpdecide.rules.base import Rule
from lpdecide.rules.draws import Draws
from lpdecide.rules.measured import MeasuredRule
from lpdecide.rules.scores import ScoreRule
from lpdecide.rules.table import TableRule
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.parallel import dask_client, on_workers
from lpdecide.util.text import listing

if TYPE_CHECKING:
    from lpdecide.files.parquet import Piece

PathLike = str | os.PathLike[str]

# This many pieces of a file are with the cluster's workers at a time.
_PIECES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns a batch of a file's rows into what the rule reads."""

    rule: Rule
    layout: Layout | None
    columns: Sequence[str]

    @staticmethod
    def open(rule: Rule, path: PathLike, also: Sequence[str] = ()) -> tuple[Rows, Reader]:
        job = rule.job
        if not isinstance(rule, ScoreRule):
            rows = open_rows(path, [*rule.measured, *also])
            columns = rows.columns if len(rows.columns) == 1 else rows.data_columns
            alone = len(columns) == len(rule.measured) == 1 and not also
            if not alone or rows.find(rule.measured[0]):
                columns = [*map(rows.require, rule.measured)]
            return rows, Reader(rule, None, columns)
        group = job.titles.get("group", "group") if job.groups else None
        expected = [*map(str, job.payoff.amounts), *filter(None, [group]), *also]
        rows = open_rows(path, expected, prefix=PREFIX)
        layout = Layout.of(rows, job.classes, job.payoff.amounts, group=group)
        return rows, Reader(rule, layout, layout.columns)

    def __call__(self, batch: Batch) -> Any:
        if self.layout is not None:
            return self.rule.checked(self.layout.sample(batch))
        place = partial(batch.place, column=self.columns[0])
        if isinstance(self.rule, MeasuredRule):
            place = place if len(self.columns) == 1 else partial(batch.place)
            return self.rule.read_numbers(batch.numbers(self.columns), place)
        assert isinstance(self.rule, TableRule)
        return coded(batch, self.columns[0]).among(self.rule.measurements, "measurement", place)


def apply_to_file(
    rule: Rule,
    path: PathLike,
    output: PathLike,
    *,
    id_column: str | None = None,
    seed: int | None = None,
    probabilities: bool = False,
    batch: bool = False,
) -> Array:
    """Write the rows in order with a column ``action``, and count the rows of each action."""
    rows, reader = Reader.open(rule, path, [id_column] if id_column else [])
    id_column = id_column and rows.require(id_column)
    draws = Draws.of(0, [] if id_column else None, seed)
    decide = partial(_decide, reader, draws, id_column, batch)
    needed = list(dict.fromkeys([*reader.columns, *filter(None, [id_column])]))
    counts = np.zeros(len(rule.actions), np.int64)
    names = pl.Series([str(action) for action in rule.actions])
    if len({type(action) for action in rule.actions}) == 1:
        names = pl.Series(rule.actions)

    def parts() -> Iterator[Part]:
        decided = (
            _in_one_batch(rule, rows, needed, decide) if batch else _streamed(rows, needed, decide)
        )
        for part, shares, chosen in decided:
            counts[:] += np.bincount(chosen, minlength=len(counts))
            added = {f"f_{action}": row for action, row in zip(rule.actions, shares, strict=True)}
            yield part, {"action": names.gather(chosen), **(added if probabilities else {})}

    write_rows(output, parts(), like=rows)
    return counts


def _decide(
    reader: Reader, draws: Draws, id_column: str | None, batch: bool, part: Batch, first: int
) -> tuple[Array, ...]:
    """The shares of the rows and their actions; for a batch, their shares, costs and draws."""
    read = reader(part)
    draws = replace(draws, ids=part.text(id_column).to_numpy() if id_column else None, first=first)
    shares = reader.rule.shares(read)
    if batch:
        return shares, reader.rule.costs(read), draws.at(np.arange(len(part)))
    return shares, draws.choose(shares)


def _streamed(rows: Rows, needed: list[str], decide: Any) -> Iterator[tuple[Any, ...]]:
    size = piece_rows(len(rows.columns))
    if not (rows.is_parquet and dask_client()):
        first = 0
        for part in rows.batches(size=size):
            yield part, *decide(part, first)
            first += len(part)
        return
    pieces = rows.pieces(size)
    firsts = np.cumsum([0, *(piece.rows for piece in pieces)]).tolist()
    tasks = list(zip(pieces, firsts, strict=False))
    for start in range(0, len(tasks), _PIECES_AT_ONCE):
        window = tasks[start : start + _PIECES_AT_ONCE]
        results = on_workers(partial(_decide_piece, needed, decide), window)
        for (piece, _), result in zip(window, results, strict=True):
            yield piece.read(), *result


def _decide_piece(needed: list[str], decide: Any, task: tuple[Piece, int]) -> tuple[Array, ...]:
    return decide(task[0].read(needed), task[1])


def _in_one_batch(
    rule: Rule, rows: Rows, needed: list[str], decide: Any
) -> Iterator[tuple[Any, ...]]:
    """Capacities depend on all the rows, so the file is read twice."""
    results = [result for _, *result in _streamed(rows, needed, decide)]
    shares, costs, draws = (np.concatenate(parts, axis=-1) for parts in zip(*results, strict=True))
    chosen, first = rule.choose_batch(shares, costs, draws), 0
    for part in rows.batches():
        run = slice(first, first := first + len(part))
        yield part, shares[:, run], chosen[run]


def evaluate_on_file(rule: Rule, path: PathLike, label: str | None = None) -> Evaluation:
    """The rule's figures, with intervals, on the labelled rows of a file."""
    job = rule.job
    label = label or job.titles.get("label", "label")
    rows, reader = Reader.open(rule, path, [label])
    if rows.find(label) is None:
        raise InputError(
            f"{rows.path}: no column {listing([label])} of true classes; name one with --label"
        )
    weight = rows.find(job.titles["weight"]) if "weight" in job.titles else None
    count, total = 0, None
    for batch in rows.batches([*reader.columns, label, *filter(None, [weight])]):
        read, labels = reader(batch), labels_of(batch, label, job.classes)
        truth = replace(
            read if isinstance(read, Sample) else Sample(one_hot(labels, len(job.classes)).T),
            labels=labels,
            weights=batch.numbers([weight])[:, 0] if weight else None,
            place=batch.place,
        )
        truth.check(job.classes)
        found = counted(job.payoff.table, job.shape[0], truth, rule.shares(read))
        total = found if total is None else (total[0] + found[0], total[1] + found[1])
        count += len(batch)
    assert total is not None
    tally, spread = total
    present: Any = tally.any(axis=(1, 2))
    if not present.any():
        raise InputError(f"{rows.path}: no row has any weight")
    groups = tuple(name for name, there in zip(job.groups, present, strict=False) if there)
    source = Scores((), None, count, tally[present].sum(axis=2), groups, labelled=True)
    problem = Problem(job.classes, source, job.payoff, job.prior)
    return Evaluation(problem, job.goal, rule, tally[present], spread=spread)

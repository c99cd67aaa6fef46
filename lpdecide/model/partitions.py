"""Take scores from Dask arrays and frames, a partition at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.features import Features
from lpdecide.model.sample import Sample, read_sample
from lpdecide.model.sources import Scores
from lpdecide.util.parallel import is_dask
from lpdecide.util.tables import Names


def dask_scores(
    scores: Any, classes: Names, features: Features, groups: Sequence[str], columns: dict[str, Any]
) -> Scores:
    """``columns`` holds the arguments of `read_sample`: column names, or aligned collections."""
    import dask.array

    if not hasattr(scores, "columns") and scores.ndim == 2:
        scores = scores.rechunk({1: -1})

    def split(value: Any, what: str) -> list[Any]:
        count = scores.npartitions
        if value is None or isinstance(value, str):
            return [value] * count
        if isinstance(value, dict):
            pieces = zip(*(split(column, what) for column in value.values()), strict=True)
            return [dict(zip(value, piece, strict=True)) for piece in pieces]
        if hasattr(scores, "chunks") and value is not scores:
            value = dask.array.asarray(value).rechunk({0: scores.chunks[0]})
        if not is_dask(value) or value.npartitions != count:
            raise InputError(f"{what}: name a column of the Dask frame, or give a column of it")
        delayed = value.to_delayed()
        return list(getattr(delayed, "flat", delayed))

    pieces = {name: split(value, name) for name, value in {"scores": scores, **columns}.items()}
    parts = [
        dask.delayed(dict)(number=number, **{name: piece[number] for name, piece in pieces.items()})
        for number in range(scores.npartitions)
    ]
    return Scores.survey(
        parts, partial(_load, classes, features.amounts, groups), classes, features
    )


def _load(
    classes: Names, amounts: Sequence[str], groups: Sequence[str], part: dict[str, Any]
) -> Sample:
    columns = dict(part)
    place = partial("partition {}, row {} (counting from 0)".format, columns.pop("number"))
    return replace(
        read_sample(columns.pop("scores"), classes, amounts, groups, **columns), place=place
    )

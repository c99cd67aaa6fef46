"""From a table of features to out-of-fold scores."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import numpy as np

from lpdecide.classifiers import MODELS, ErrorEstimate, estimate_error
from lpdecide.errors import InputError
from lpdecide.files.rows import open_rows
from lpdecide.files.writer import Part, write_rows
from lpdecide.model.sample import PREFIX
from lpdecide.util.tables import MAX_CLASSES, names_of
from lpdecide.util.text import find_name, fold, quoted


def score_file(
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    label: str,
    model: str,
    *,
    keep: Sequence[str] = (),
    folds: int = 5,
    seed: int = 0,
) -> ErrorEstimate:
    """Write each row's label, its scores from a model that never saw it, and the kept columns."""
    make = list(MODELS.values())[find_name(model, list(MODELS), "model", "--model")]
    rows = open_rows(data, [label, *keep])
    label, kept = rows.require(label), [rows.require(name) for name in keep]
    # A saved index is no feature: in a file sorted by class it would give the label away.
    features = [name for name in rows.data_columns if name not in (label, *kept)]
    if not features:
        raise InputError(f"{data}: there is no column of features beside {quoted(label)}")
    table = rows.read([label, *features])
    names, index = table.names(label)
    # GOOD and good are one class, as they are to solve. It is spelt as it first appears.
    spelling = {fold(name): name for name in reversed(names)}
    names_of(spelling, f"{data}, column {quoted(label)}", MAX_CLASSES)
    try:
        x = table.numbers(features)
    except InputError as error:
        raise InputError(f"{error}. If the column is no feature, name it with --keep") from None
    labels = np.array([spelling[fold(name)] for name in names])[index]
    estimate = estimate_error(make(seed), x, labels, "kfold", folds=folds, seed=seed)
    assert estimate.scores is not None
    scores = zip(estimate.classes, estimate.scores.T, strict=True)
    added = {"label": labels, **{f"{PREFIX}{name}": column for name, column in scores}}

    def beside_kept() -> Iterator[Part]:
        first = 0
        for batch in rows.batches(kept):
            run = slice(first, first := first + len(batch))
            yield batch, {name: column[run] for name, column in added.items()}

    write_rows(output, beside_kept() if kept else [(None, added)], rows)
    return estimate

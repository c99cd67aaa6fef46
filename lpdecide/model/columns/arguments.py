"""The classes and columns of scores that are given in Python: a frame, a series or an array."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.columns.finder import stated_columns
from lpdecide.model.columns.preview import FramePreview
from lpdecide.model.columns.request import Request
from lpdecide.model.columns.roles import Reading, classes_of_labels, completed_codes, read_columns
from lpdecide.model.frames import as_table, column_titles
from lpdecide.model.inputs import Inputs
from lpdecide.model.sample import Coded
from lpdecide.util.parallel import is_dask
from lpdecide.util.tables import MAX_CLASSES, names_of
from lpdecide.util.text import find_name

# No frame has a column of this name.
_LABELS = "\0labels"


def read_given(scores: Any, labels: Any, raw: Any, request: Request) -> Reading:
    """``labels`` and ``raw`` are as `Problem.from_scores` takes them; ``request`` has the rest."""
    if raw and labels is None and request.classes is None:
        raise InputError("raw: such scores need labels, which say what they mean")
    if not raw and column_titles(scores) is None and hasattr(scores, "name"):
        seen = [] if labels is None or isinstance(labels, str) else Coded.of(labels, "labels").names
        known = request.classes or request.stated or classes_of_labels(request.decoded(seen), ())
        stated = request.columns.values() if isinstance(request.columns, Mapping) else ()
        scores = as_table(scores, known, list(stated))
        if len(seen) == 2 and not (request.stated and request.codes) and column_titles(scores):
            # As for an array, the classes come in the order of their labels.
            request = replace(request, classes=request.classes or tuple(_sorted(seen, request)))
    titles = column_titles(scores)

    def spelt(name: Any, place: str) -> Any:
        known = titles or []
        return None if name is None else known[find_name(name, known, "column", place)]

    is_named = labels is None or isinstance(labels, str)
    request = replace(
        request,
        label=spelt(labels, "labels") if is_named else _LABELS,
        predicted=spelt(request.predicted, "predicted"),
        certainty=spelt(request.certainty, "certainty"),
        columns=None if request.columns is None else stated_columns(request.columns, titles or []),
    )
    if raw:
        request = replace(request, raw=_raw_columns(scores, raw, [request.label, *request.taken]))
    preview = FramePreview(scores, titles or [], {} if is_named else {_LABELS: labels})
    if titles is None and not raw:
        return _by_position(scores, [] if labels is None else preview.distinct(_LABELS), request)
    return read_columns(preview, request)


def _by_position(scores: Any, labels: list[Any], request: Request) -> Reading:
    shape = scores.shape if hasattr(scores, "shape") else np.array(scores, object).shape
    count = shape[1] if len(shape) > 1 else 2
    seen = list(dict.fromkeys(request.decoded(labels)))
    classes: Sequence[Hashable] = request.classes or range(count)
    if seen and request.classes is None:
        if len(seen) != count or len({isinstance(name, str) for name in seen}) > 1:
            raise InputError(
                f"classes: name the class of each of the {count} score columns, in order"
            )
        classes = _sorted(labels, request)
    classes = names_of(classes, "classes", MAX_CLASSES)
    codes = completed_codes(request, labels, classes)
    return Reading(classes, Inputs(codes=codes, is_flat=len(shape) == 1))


def _sorted(labels: Sequence[Any], request: Request) -> list[Any]:
    """Codes rename the classes, and leave them in the order of their labels."""
    return list(dict.fromkeys(request.decoded(classes_of_labels(labels, ()))))


def _raw_columns(scores: Any, raw: Any, taken: Sequence[Any]) -> tuple[str, ...]:
    """With ``raw=True`` every column is a score, but for those that are ``taken``."""
    if (titles := column_titles(scores)) is None:
        shape = scores.shape if hasattr(scores, "shape") else np.shape(scores)
        name = getattr(scores, "name", None) if hasattr(scores, "dtype") else None
        titles = [name if isinstance(name, str) and name and not is_dask(scores) else "score"]
        if len(shape) > 1 and shape[1] != 1:
            titles = [f"score_{at}" for at in range(1, shape[1] + 1)]
        if raw is not True:
            titles = [raw] if isinstance(raw, str) else list(raw)
    every = [str(title) for title in titles]
    return Inputs.of(every, [t for t in every if t not in taken] if raw is True else raw).raw

"""Find the reading of the columns that the rows best support, to offer where they are in doubt.

Each way of making scores from the columns is paired with each column that could hold the true
class. The labels are matched to the scores by name, or else so that the area under the ROC curve is
greatest. The pairs are ranked by `_Pairing.rank`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpdecide.model.columns import evidence, names
from lpdecide.model.columns.finder import Doubt, families, find_scores, ranked_by
from lpdecide.model.columns.offer import Offer
from lpdecide.model.columns.preview import Preview
from lpdecide.model.columns.request import Request
from lpdecide.model.sample import Coded, spread_evenly
from lpdecide.util.arrays import Array
from lpdecide.util.tables import MAX_CLASSES
from lpdecide.util.text import fold, match_name, match_names

# Of a wide table, this many columns are tried in each role: first those whose names say so.
_MOST_TRIED = 30
_YES = ("1", "true", "yes", "y", "t")
_NO = {"0", "no", "not", "non", "false", "negative", "good", "ok", "normal", "healthy", "legit"}


@dataclass(frozen=True, eq=False)
class Scoring:
    """One way to make ``scores`` (rows, classes), with each class's name and column, or None."""

    scores: Array
    names: tuple[Any, ...]
    columns: tuple[Any, ...]
    predicted: Any = None
    certainty: Any = None

    @staticmethod
    def of(preview: Preview, classes: Sequence[Any], columns: Sequence[Any]) -> Scoring:
        if len(columns) > 1:
            return Scoring(preview.matrix(columns), tuple(classes), tuple(columns))
        score = preview.matrix(columns)
        return Scoring(np.hstack([1 - score, score]), (None, *classes), (None, *columns))

    @property
    def titles(self) -> list[Any]:
        return [t for t in (*self.columns, self.predicted, self.certainty) if t is not None]


@dataclass(frozen=True, eq=False)
class _Pairing:
    """Scores with a column of true classes, or with none. ``labels`` has each class's label."""

    scoring: Scoring
    labels: tuple[Any, ...]
    label: Any = None
    area: float = 0.5
    is_clear: bool = False

    def rank(self, stated: Sequence[Any]) -> tuple[Any, ...]:
        """Evidence comes first, and then names: a feature can follow a score closely too."""
        scoring = self.scoring
        is_named_so = any(map(names.says_score, scoring.titles)) or len(scoring.titles) > 1
        is_truth = self.label is not None and (
            names.says_truth(self.label)
            or match_name(self.label, [*stated, *filter(None, scoring.names)]) is not None
            or (not any(map(names.is_integer, self.labels)) and _covers(stated, self.labels))
        )
        return self.is_clear, is_named_so, is_truth, self.area, len(scoring.titles)


def best_offer(preview: Preview, titles: Sequence[Any], request: Request) -> Offer | None:
    """``titles`` are the columns that are free to take a role."""
    pairings = [
        pairing
        for scoring in _scorings(preview, titles, request)
        for pairing in _pairings(preview, titles, request, scoring)
    ]
    if not pairings:
        return _raw_offer(preview, titles, request)
    stated = request.classes or request.stated
    best = max(pairings, key=lambda pairing: pairing.rank(stated))
    scoring, roles = best.scoring, _label_keys(best.label, request, best.scoring)
    if scoring.predicted is not None:
        roles |= {"predicted": scoring.predicted, "certainty": scoring.certainty}
    classes, is_guess = None, False
    if request.columns is not None and not stated and None not in scoring.names:
        classes = scoring.names
    elif request.columns is not None and not stated:
        classes = best.labels[0] or "0", scoring.names[1]
    elif stated:
        classes, is_guess = _stated_in_order(stated, best)
    is_found = request.columns is not None or _is_found_by_name(preview, titles, request, best)
    return Offer(best.labels, scoring.columns, scoring.names, classes, roles, is_found, is_guess)


def likely_truth(
    preview: Preview, titles: Sequence[Any], request: Request, scoring: Scoring
) -> Any:
    """The column among ``titles`` that looks most like the true class for these scores, if any."""
    labelled = list(_labelled(preview, titles, scoring))
    stated = request.classes or request.stated
    return max(labelled, key=lambda pairing: pairing.rank(stated)).label if labelled else None


def _label_keys(label: Any, request: Request, scoring: Scoring) -> dict[str, Any]:
    if label is None:
        is_in_the_way = request.label is not None and request.label != scoring.predicted
        return {"ignore_labels": True} if is_in_the_way else {}
    return {} if label == request.label else {"label": label}


def _is_found_by_name(
    preview: Preview, titles: Sequence[Any], request: Request, pairing: _Pairing
) -> bool:
    scoring = pairing.scoring
    if pairing.label is None or None in scoring.names:
        return False
    with suppress(Doubt):
        found = find_scores(preview, [t for t in titles if t != pairing.label], scoring.names)
        return found == dict(zip(scoring.names, scoring.columns, strict=True))
    return False


def _scorings(preview: Preview, titles: Sequence[Any], request: Request) -> Iterator[Scoring]:
    """Those with as many classes as the user's tables have."""
    if request.columns is not None:
        if all(map(preview.is_in_unit_range, request.columns.values())):
            yield Scoring.of(preview, list(request.columns), list(request.columns.values()))
        return
    if request.predicted is not None:
        yield from _with_certainty(preview, request, request.predicted, request.certainty)
        return
    count = len(request.classes or request.stated)
    sets = families(preview, titles)
    for columns in sets:
        if ranks := ranked_by(preview, titles, columns):
            yield from _with_certainty(preview, request, ranks, columns[0])
        elif count in (0, len(columns)):
            yield Scoring.of(preview, names.classes_in(columns)[1], columns)
    in_sets = {title for columns in sets for title in columns}
    alone = [t for t in titles if t not in in_sets and preview.could_be_probability(t)]
    for title in sorted(alone, key=lambda title: not names.says_score(title))[:_MOST_TRIED]:
        certainties = [
            scoring
            for predicted in _could_be_predicted(titles, request, title)
            for scoring in _with_certainty(preview, request, predicted, title)
        ]
        yield from certainties
        # One class's probability would fall below 1/2 on some row.
        is_certainty = certainties and not (preview.matrix([title]) < 0.5).any()
        if count in (0, 2) and not is_certainty:
            yield Scoring.of(preview, [names.class_in(title)], [title])


def _could_be_predicted(titles: Sequence[Any], request: Request, certainty: Any) -> list[Any]:
    """The columns whose names say so, or else the one just before the certainty."""
    named = [t for t in titles if names.says_prediction(t) or "label" in names.words_of(t)]
    named = [title for title in named if title != certainty][:_MOST_TRIED]
    before = [
        title for title in titles[: titles.index(certainty)][-1:] if not names.says_truth(title)
    ]
    return [*[request.label] * request.label_is_default, *(named or before)]


def _with_certainty(
    preview: Preview, request: Request, predicted: Any, certainty: Any
) -> Iterator[Scoring]:
    """Nothing, unless the one column could hold classes and the other their probability."""
    chosen = _class_column(preview, predicted, fewest=1)
    if chosen is None or not preview.is_in_unit_range(certainty):
        return
    classes, stated = list(chosen.names), request.classes or request.stated
    # A class may never be predicted.
    labels = None if request.label is None else _class_column(preview, request.label)
    for known in (stated, labels.names if labels else ()):
        if _covers(known, classes):
            classes += [name for name in known if match_name(name, classes) is None]
    top = preview.matrix([certainty])[:, 0]
    if len(classes) > 1 and len(stated) in (0, len(classes)) and not (top < 1 / len(classes)).any():
        scores = spread_evenly(chosen.index, top, len(classes))
        yield Scoring(scores, tuple(classes), (None,) * len(classes), predicted, certainty)


def _covers(known: Sequence[Any], values: Sequence[Any]) -> bool:
    return None not in match_names([value for value in values if value is not None], known)


def _class_column(preview: Preview, title: Any, fewest: int = 2) -> Coded | None:
    column = None if preview.has_fractions(title) else preview.names(title)
    return column if column and fewest <= len(column.names) <= MAX_CLASSES else None


def _pairings(
    preview: Preview, titles: Sequence[Any], request: Request, scoring: Scoring
) -> list[_Pairing]:
    if request.label is not None and not request.label_is_default:
        pairing = _paired(preview, scoring, request.label)
        return [pairing] if pairing and request.label not in scoring.titles else []
    choices = [request.label, *titles] if request.label_is_default else titles
    labelled = [] if request.ignore_labels else list(_labelled(preview, choices, scoring))
    return labelled or [_Pairing(scoring, (None,) * len(scoring.names))]


def _labelled(preview: Preview, titles: Sequence[Any], scoring: Scoring) -> Iterator[_Pairing]:
    """A pairing for each column that could be the truth, by its name or by its values."""
    free = [t for t in titles if t not in scoring.titles and not names.says_prediction(t)]
    free.sort(key=lambda title: not names.says_truth(title))
    pairings = (_paired(preview, scoring, title) for title in free[:_MOST_TRIED])
    for pairing in filter(None, pairings):
        labelled = preview.labels(pairing.label)
        assert labelled is not None
        column, rows = labelled
        if is_predicted(scoring.scores[rows], column.among(pairing.labels, "", str), True):
            continue
        is_alike = None not in scoring.names and not any(map(names.is_integer, scoring.names))
        is_alike = is_alike and _covers(scoring.names, column.names)
        if pairing.is_clear or is_alike or names.says_truth(pairing.label):
            yield pairing


def is_predicted(scores: Array, labels: Array, close_calls_only: bool) -> bool:
    """Whether these labels follow the scores more closely than true classes could."""
    return (
        evidence.follows_scores(scores, labels)
        and evidence.chance_of_no_error(scores, labels, close_calls_only) < evidence.RARE
    )


def _paired(preview: Preview, scoring: Scoring, title: Any) -> _Pairing | None:
    from scipy.optimize import linear_sum_assignment

    labelled = None if preview.has_fractions(title) else preview.labels(title)
    if labelled is None or not 1 <= len(labelled[0].names) <= len(scoring.names):
        return None
    column, known = labelled
    areas = evidence.areas(scoring.scores[known], column.index, len(column.names))
    # A name outweighs any area, unless the names are numbers that may start from another base.
    by_name = match_names(column.names, scoring.names)
    worth = areas.copy()
    if None not in by_name or not all(map(names.is_integer, column.names)):
        for row, at in enumerate(by_name):
            if at is not None:
                worth[row, at] += len(column.names)
    rows, classes = linear_sum_assignment(worth, maximize=True)
    labels: list[Any] = [None] * len(scoring.names)
    for row, at in zip(rows, classes, strict=True):
        labels[at] = column.names[row]
    area, sizes = float(areas[rows, classes].mean()), np.bincount(column.index)
    is_clear = len(sizes) > 1 and _is_clear(area, sizes)
    return _Pairing(scoring, tuple(labels), title, area, is_clear)


def _is_clear(area: float, sizes: Array) -> bool:
    error = evidence.area_error(sizes, sizes.sum()).mean()
    return bool(abs(area - 0.5) > evidence.CLEAR_ERRORS * error)


def _stated_in_order(stated: Sequence[Any], pairing: _Pairing) -> tuple[tuple[Any, ...], bool]:
    """The user's classes in the order of the scores, and whether that order is only a guess."""
    found: list[Any] = [None] * len(stated)
    # In a column called late, 1 stands for late.
    flagged = [pairing.label if fold(label) in _YES else None for label in pairing.labels]
    for clues in (pairing.labels, pairing.scoring.names, flagged):
        if any(map(names.is_integer, clues)) and not _covers(stated, clues):
            continue
        for at, position in enumerate(match_names(clues, stated)):
            if clues[at] is not None and position is not None and stated[position] not in found:
                found[at] = stated[position] if found[at] is None else found[at]
    left = sorted((name for name in stated if name not in found), key=_usual_order)
    open_places = [at for at, name in enumerate(found) if name is None]
    for at, name in zip(open_places, left, strict=True):
        found[at] = name
    return tuple(found), len(left) > 1


def _usual_order(name: Any) -> tuple[int, int]:
    """Numbers ascend, and the class that a lone score speaks of is seldom the harmless one."""
    return int(name) if names.is_integer(name) else 0, not _NO & set(names.words_of(name))


def _only_truth(preview: Preview, titles: Sequence[Any]) -> Any:
    """The first column of classes whose name says so, or else the only one with two values."""
    columns = {title: found for title in titles if (found := _class_column(preview, title))}
    binary = [title for title, column in columns.items() if len(column.names) == 2]
    return next(filter(names.says_truth, columns), binary[0] if len(binary) == 1 else None)


def _raw_offer(preview: Preview, titles: Sequence[Any], request: Request) -> Offer | None:
    """Where no column holds probabilities, other numbers will do beside the true classes."""
    label = request.label if request.label is not None else _only_truth(preview, titles)
    if label is None or request.columns is not None or request.predicted is not None:
        return None
    if (column := _class_column(preview, label)) is None:
        return None
    areas = {}
    for title in titles:
        values = preview.numbers(title)
        if title == label or values is None or len(np.unique(values)) <= len(column.names):
            continue
        found = evidence.areas(values[:, None], column.index, len(column.names))
        areas[title] = 0.5 + float(np.abs(found - 0.5).max())
    raw = [title for title in areas if names.says_score(title)]
    if not raw and areas and _is_clear(max(areas.values()), np.bincount(column.index)):
        raw = [max(areas, key=areas.__getitem__)]
    stated = request.classes or request.stated
    if not raw or len(stated) not in (0, len(column.names)):
        return None
    labels = tuple(sorted(column.names, key=_usual_order))
    nothing = (None,) * len(labels)
    pairing = _Pairing(Scoring(np.empty(0), nothing, nothing), labels, label)
    classes, is_guess = _stated_in_order(stated, pairing) if stated else (None, False)
    roles = _label_keys(label, request, pairing.scoring) | {"raw": raw}
    return Offer(labels, nothing, nothing, classes, roles, is_guess=is_guess)

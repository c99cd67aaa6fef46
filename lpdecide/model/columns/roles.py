"""Settle the classes of some rows, and which columns hold their scores and their labels.

A guess is taken only where one reading is plausible. Otherwise the error offers the reading that
the rows best support.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from lpdecide.errors import InputError
from lpdecide.model.columns import names
from lpdecide.model.columns.finder import Doubt, ScoreColumns, by_class, find_scores
from lpdecide.model.columns.offer import ColumnsInDoubt
from lpdecide.model.columns.preview import Preview
from lpdecide.model.columns.request import Request
from lpdecide.model.columns.support import Scoring, best_offer, is_predicted, likely_truth
from lpdecide.model.inputs import Inputs
from lpdecide.model.sample import says_unknown
from lpdecide.util.tables import MAX_CLASSES, Names, names_of
from lpdecide.util.text import find_name, listing, match_name, match_names, quoted


class Reading(NamedTuple):
    classes: Names
    inputs: Inputs


def read_columns(preview: Preview, request: Request) -> Reading:
    """Raises `ColumnsInDoubt`, or a plain `InputError` if there is no reading to offer."""
    if request.codes and request.label is None and request.predicted is None:
        raise InputError("codes: they translate labels, so name the column of those too")
    with suppress(Doubt):
        return _reading(preview, request)
    sample = preview.sampled()
    try:
        return _reading(sample, request)
    except Doubt as doubt:
        cause = f"{preview.place}: {doubt}"
    offer = best_offer(sample, _free(sample, request), request)
    if offer is not None and offer.keys():
        raise ColumnsInDoubt(cause, offer, "labels" if preview.is_typed else "label")
    raise InputError(
        f"{cause}; the columns are {listing(preview.titles, 12)}. Give a probability for each "
        "class, and name those under columns, as {class: column}; or with labels, name any other "
        "numbers under raw"
    )


def _free(preview: Preview, request: Request) -> list[Any]:
    # A score may serve as a weight too.
    taken = {*request.taken} - {*names.standard_columns(request.taken).values()} | {request.label}
    return [title for title in preview.titles if title not in taken]


def _reading(preview: Preview, request: Request) -> Reading:
    # Score columns name their own classes, but for the one that two classes may leave out.
    enough = None if request.raw or request.predicted is not None else 2
    labels = [] if request.label is None else preview.distinct(request.label, enough)
    if not preview.is_typed:
        labels = [label for label in labels if _is_class(label, request)]
    seen = list(dict.fromkeys(request.decoded(labels)))
    found: ScoreColumns = {}
    if request.raw:
        classes = request.classes or classes_of_labels(seen, request.stated)
    elif request.predicted is not None:
        predictions = preview.distinct(request.predicted)
        classes = request.classes or _with_predictions(request, labels, predictions)
        labels = [*labels, *predictions]
    else:
        known = request.classes or request.stated or classes_of_labels(seen, ())
        found = dict(request.columns or find_scores(preview, _free(preview, request), known))
        classes = request.classes or _of_columns(preview, request, found, seen)
    classes = names_of(classes, f"{preview.place}, classes", MAX_CLASSES)
    request = replace(request, codes=completed_codes(request, labels, classes))
    _doubt_other_names(request, found, labels, classes)
    if request.classes and request.columns is None:
        found = {
            name: title for name, title in found.items() if match_name(name, classes) is not None
        }
    titles = by_class(found, classes) if found else []
    if found:
        _doubt_the_truth(preview, request, found, titles, classes)
    scores = tuple(None if title is None else str(title) for title in titles)
    certain = None if request.predicted is None else (request.predicted, request.certainty)
    return Reading(
        classes, Inputs(tuple(request.raw), scores=scores, predicted=certain, codes=request.codes)
    )


def _is_class(label: Any, request: Request) -> bool:
    """In a file, a label such as NA stands for none, unless the user names it."""
    named = [*(request.classes or ()), *request.stated, *request.codes]
    return not says_unknown(label) or match_name(label, named) is not None


def classes_of_labels(seen: Sequence[Any], stated: Sequence[Any]) -> list[Any]:
    """Where no column names a class, they are those of a table, or else the sorted labels."""
    if stated:
        return respelt(list(stated), seen)
    return sorted(seen, key=lambda name: (isinstance(name, str), name))


def _with_predictions(request: Request, labels: list[Any], predictions: list[Any]) -> list[Any]:
    seen = list(dict.fromkeys(request.decoded(labels)))
    predicted = list(dict.fromkeys(request.decoded(predictions)))
    # A class may be rare among the labels or among the predictions, but hardly one of each.
    if (
        not request.stated
        and None in match_names(predicted, seen)
        and None in match_names(seen, predicted)
    ):
        raise Doubt(f"the labels {listing(seen, 4)} are not the predicted {listing(predicted, 4)}")
    seen += [name for name in predicted if match_name(name, seen) is None]
    return classes_of_labels(seen, request.stated)


def _of_columns(
    preview: Preview, request: Request, found: ScoreColumns, seen: list[Any]
) -> list[Any]:
    """A frame's classes come in the order of its columns, and keep the types of its labels."""
    named = list(found)
    spellings = [seen, request.actions, request.stated]
    if preview.is_typed:
        spellings = [request.stated, seen]
        if request.columns is None:
            named.sort(key=lambda name: preview.titles.index(found[name]))
    for spelling in spellings:
        named = respelt(named, spelling)
    if len(named) > 1:
        return named
    mentioned = [*respelt(list(request.stated), seen if preview.is_typed else ()), *seen]
    return [other_class(named[0], mentioned), named[0]]


def other_class(name: Any, mentioned: Iterable[Any]) -> Any:
    """The class that a lone score column leaves out."""
    others = (other for other in mentioned if match_name(other, [name]) is None)
    return next(others, f"not {name}")


def respelt(named: list[Any], spellings: Sequence[Any]) -> list[Any]:
    """The column p_1 stands for the label 1, whose type and letter case are kept."""
    found = match_names(named, spellings)
    return [name if at is None else spellings[at] for name, at in zip(named, found, strict=True)]


def completed_codes(request: Request, labels: Sequence[Any], classes: Names) -> dict[Hashable, Any]:
    """With the classes' own spelling. Of two classes, a code for one leaves the other label."""
    codes = {
        label: classes[find_name(name, classes, "class", "codes")]
        for label, name in request.codes.items()
    }
    uncoded = [name for name in classes if name not in codes.values()]
    meant = zip(labels, match_names(request.decoded(labels), classes), strict=True)
    unknown = list(dict.fromkeys(label for label, at in meant if at is None))
    if codes and len(uncoded) == len(unknown) == 1:
        codes[unknown[0]] = uncoded[0]
    return codes


def _doubt_other_names(
    request: Request, found: ScoreColumns, labels: list[Any], classes: Names
) -> None:
    """The labels or the tables may call the classes otherwise than the scores do.

    A single stranger is more likely a slip, which reading the rows or the table reports by place.
    """
    scored, seen = list(found or classes), list(dict.fromkeys(request.decoded(labels)))
    stated = request.classes or request.stated
    if 1 < len(seen) <= len(classes) and _are_other_names(seen, scored, classes):
        raise Doubt(f"the labels {listing(seen, 4)} do not name the classes {listing(classes, 4)}")
    # A table whose top row names them is transposed, which has a message of its own.
    is_transposed = set(match_names(scored, request.actions)) != {None}
    is_guessed = bool(found) and request.columns is None and not is_transposed
    if is_guessed and len(stated) == len(classes) and _are_other_names(scored, stated, stated):
        columns = listing(found.values(), 4)
        raise Doubt(f"the columns {columns} do not name the classes {listing(stated, 4)}")


def _are_other_names(given: Sequence[Any], scored: Sequence[Any], classes: Sequence[Any]) -> bool:
    """Whether they have no name in common, or are numbers that start from another base."""
    if None not in match_names(given, classes):
        return False
    is_numbered = all(map(names.is_integer, [*given, *classes]))
    return is_numbered or set(match_names(given, scored)) == {None}


def _doubt_the_truth(
    preview: Preview, request: Request, found: ScoreColumns, titles: list[Any], classes: Names
) -> None:
    """A column called label may hold predictions; and the truth may stand under another name."""
    is_all_guessed = not (request.classes or request.stated or request.columns)
    is_all_guessed = is_all_guessed and not names.standard_columns(list(found.values()))
    is_unlabelled = request.label is None and is_all_guessed and not request.ignore_labels
    if not (request.label_is_default or is_unlabelled):
        return
    if not all(map(preview.is_in_unit_range, found.values())):
        return
    scoring = Scoring.of(preview, list(found), list(found.values()))
    free = _free(preview, request)
    if is_unlabelled:
        if (truth := likely_truth(preview, free, request, scoring)) is not None:
            raise Doubt(f"no column is called label, but {quoted(truth)} could be the true class")
        return
    column, rows = preview.labels(request.label) or (None, None)
    order = scoring.names if len(found) > 1 else (classes[titles.index(None)], *found)
    positions = [None] if column is None else match_names(request.decoded(column.names), order)
    if not column or None in positions:
        return
    labels, scores = column.recoded(positions), scoring.scores[rows]
    if is_predicted(scores, labels, close_calls_only=True) or (
        is_predicted(scores, labels, close_calls_only=False)
        and likely_truth(preview, free, request, scoring) is not None
    ):
        raise Doubt(
            f"the column {quoted(request.label)} follows the scores on every row, so it holds the "
            "predicted class and not the true one (if it is the true one, name it as the label)"
        )

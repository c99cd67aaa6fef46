"""Find the column that scores each class, by its values as well as its name.

The columns are called ``p_<class>``, or else after the classes, bare or with one prefix and suffix
that all share, such as ``.pred_bad``. Two classes need only one. A set is taken only if it is the
one plausible reading; anything else is a `Doubt`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.columns import names
from lpdecide.model.columns.names import Affixes
from lpdecide.model.columns.preview import Preview
from lpdecide.model.sample import PREFIX
from lpdecide.util.tables import MAX_CLASSES, Names
from lpdecide.util.text import find_name, listing, match_name, match_names, quoted

ScoreColumns = dict[Any, Any]  # {class: title}


class Doubt(Exception):
    """The columns have no single plausible reading. The message is the cause."""


def find_scores(preview: Preview, titles: Sequence[Any], classes: Sequence[Any]) -> ScoreColumns:
    """The scores among ``titles``. ``classes`` are those that a table or the labels name."""
    standard = _standard(preview, titles, classes)
    if standard and (not classes or set(match_names(standard, classes)) != {None}):
        return standard
    if not classes:
        return _by_values(preview, titles)
    if len(classes) <= MAX_CLASSES and (found := _named_after(preview, titles, classes)):
        return found
    if standard:
        return standard
    raise Doubt(
        f"no column is called {PREFIX}<class> or named after the classes {listing(classes)}"
    )


def _standard(preview: Preview, titles: Sequence[Any], classes: Sequence[Any]) -> ScoreColumns:
    """The columns ``p_<class>``, without such as p_value."""
    every = names.standard_columns(titles)
    matches = zip(every.items(), match_names(every, classes), strict=True)
    known = dict(pair for pair, at in matches if at is not None)
    likely = {c: title for c, title in every.items() if c in known or not names.is_statistic(c)}
    is_complete = len(known) == len(classes) > 1
    if len(every) == len(known if is_complete else likely):
        return every  # The usual case, in which no value need be read.
    if len(every) > 1 and preview.sum_to_1(every.values()):
        return every
    return known if is_complete and preview.sum_to_1(known.values()) else likely


def _named_after(
    preview: Preview, titles: Sequence[Any], classes: Sequence[Any]
) -> ScoreColumns | None:
    sets = {
        affixes: _widened(preview, titles, affixes, found) if len(found) == len(classes) else found
        for affixes, found in names.named_after(titles, classes).items()
        if len(found) == len(classes) > 1 or affixes.fits_a_score
    }
    objections = {
        affixes: _objection(preview, titles, affixes, found) for affixes, found in sets.items()
    }
    plausible = [found for affixes, found in sets.items() if objections[affixes] is None]
    # A set with a bad cell comes last. If it is the only one, reading it names the cell.
    sound = [found for found in plausible if _are_probabilities(preview, found)]
    best = [found for found in sound if len(found) > 1] or sound or plausible
    if len(best) > 1:
        choices = " or ".join(listing(found.values(), 3) for found in best[:4])
        raise Doubt(f"more than one set of columns could be the scores: {choices}")
    if sets and not best:
        raise Doubt(next(iter(objections.values())))
    return best[0] if best else None


def _are_probabilities(preview: Preview, found: ScoreColumns) -> bool:
    titles = list(found.values())
    return preview.sum_to_1(titles) if len(titles) > 1 else preview.is_in_unit_range(titles[0])


def _widened(
    preview: Preview, titles: Sequence[Any], affixes: Affixes, found: ScoreColumns
) -> ScoreColumns:
    """With the classes that no label shows, if the scores sum to 1 only with theirs."""
    if preview.sum_to_1(found.values()):
        return found
    wider = found | _siblings(preview, titles, affixes, found)
    return wider if preview.sum_to_1(wider.values()) else found


def _siblings(
    preview: Preview, titles: Sequence[Any], affixes: Affixes, found: ScoreColumns
) -> ScoreColumns:
    """The other columns with these affixes that hold numbers from 0 to 1."""
    taken = set(found.values())
    named = ((affixes.between(title), title) for title in titles if title not in taken)
    return {name: title for name, title in named if name and preview.is_in_unit_range(title)}


def _objection(
    preview: Preview, titles: Sequence[Any], affixes: Affixes, found: ScoreColumns
) -> str | None:
    """Why columns that are named like scores may be something else."""
    columns = list(found.values())
    taken = set(columns)
    others = [title for title in titles if title not in taken]
    rivals = (title for title in others if preview.could_be_probability(title))
    if not all(map(preview.is_in_unit_range, columns)):
        is_named_so = affixes.fits_a_score and not affixes.is_bare
        is_slip = len(columns) > 1 and any(map(preview.is_in_unit_range, columns))
        if not is_named_so and (not is_slip or next(rivals, None) is not None):
            return f"the values of {listing(columns, 3)} are no probabilities"
        return None
    if not any(map(preview.has_fractions, columns)):
        is_whole_table = affixes.is_bare and len(columns) > 1 and not others
        if is_whole_table or (affixes.says_probability and next(rivals, None) is None):
            return None
        return f"every value of {listing(columns, 3)} is 0 or 1, as of an outcome or a feature"
    if not affixes.fits_a_score and (rival := next(filter(names.says_score, rivals), None)):
        return f"either {listing(columns, 3)} or {quoted(rival)} could be the scores"
    if len(columns) == 1 and all(map(names.is_integer, found)):
        siblings = _siblings(preview, others, affixes, found)
        if numbered := [title for name, title in siblings.items() if names.is_integer(name)]:
            return f"{listing([*columns, *numbered], 3)} are not numbered as the classes are"
    if ranks := ranked_by(preview, others, columns):
        return (
            f"{listing(columns, 3)} are sorted in each row, so a position is no class; "
            f"{quoted(ranks)} names the first"
        )
    return None


def ranked_by(preview: Preview, titles: Sequence[Any], columns: Sequence[Any]) -> Any:
    """If these are the items of a list sorted by score, the column that names the top class."""
    positions = [re.findall(r"\d+", str(title)) for title in columns[:2]]
    if len(positions) < 2 or not all(positions) or (np.diff(preview.matrix(columns)) > 0).any():
        return None
    first, second = (numbers[0] for numbers in positions)
    for title in titles:
        below = str(title).replace(first, second, 1)
        if below == title or below not in titles or preview.has_fractions(title):
            continue
        top, runner_up = preview.names(title), preview.names(below)
        if top is None or runner_up is None:
            continue
        if (np.array(top.names)[top.index] != np.array(runner_up.names)[runner_up.index]).all():
            return title
    return None


def families(preview: Preview, titles: Sequence[Any]) -> list[list[Any]]:
    """The sets of columns that sum to 1: among those that share a stem, or else stand together."""
    stems: dict[str, list[Any]] = {}
    for title in filter(preview.is_in_unit_range, titles):
        stems.setdefault(names.stem_of(title), []).append(title)
    found = [
        columns
        for stem, columns in stems.items()
        if stem and len(columns) > 1 and preview.sum_to_1(columns)
    ]
    taken = {title for columns in found for title in columns}
    rest = [title for title in titles if title not in taken and preview.could_be_probability(title)]
    while rest:
        run = _run_to_1(preview, rest)
        found += [run] if run else []
        rest = rest[max(len(run), 1) :]
    return [columns for columns in found if any(map(preview.has_fractions, columns))]


def _run_to_1(preview: Preview, titles: list[Any]) -> list[Any]:
    """The first few of these columns, if they sum to 1."""
    means, total = [], 0.0
    for title in titles:
        total += float(np.nanmean(preview.matrix([title])))
        means.append(total)
        if total > 1:
            break
    count = int(np.abs(np.array(means) - 1).argmin()) + 1
    return titles[:count] if count > 1 and preview.sum_to_1(titles[:count]) else []


def _by_values(preview: Preview, titles: Sequence[Any]) -> ScoreColumns:
    """Where nothing names the classes, the columns must."""
    if len(titles) == 1 and preview.is_typed and not names.says_score(title := titles[0]):
        if not names.is_p_value(title):
            return {title: title}
    elif len(titles) > 1 and preview.sum_to_1(titles) and preview.is_typed:
        return dict(zip(names.classes_in(titles)[1], titles, strict=True))
    found = families(preview, titles)
    if len(found) == 1 and not ranked_by(preview, titles, found[0]):
        affixes, classes = names.classes_in(found[0])
        if not affixes.is_bare or len(found[0]) == len(titles):
            return dict(zip(classes, found[0], strict=True))
    raise Doubt(f"no column is called {PREFIX}<class>, and nothing names the classes")


def stated_columns(columns: Any, titles: Sequence[Any]) -> ScoreColumns:
    """The user's ``columns``, with each column spelt as the rows spell it."""
    if not isinstance(columns, Mapping) or not columns:
        raise InputError("columns: they have the form {class: column}")
    found = {c: titles[find_name(t, titles, "column", "columns")] for c, t in columns.items()}
    if len(set(found.values())) < len(found):
        raise InputError("columns: one column is given for two classes; with two, name just one")
    return found


def by_class(found: Mapping[Any, Any], classes: Names, place: str = "columns") -> list[Any]:
    """The column of each class. With two classes one of them may be None."""
    titles: list[Any] = [None] * len(classes)
    for (name, title), at in zip(found.items(), match_names(found, classes), strict=True):
        titles[find_name(name, classes, "class", place) if at is None else at] = title
    if None in titles and len(classes) > 2:
        raise InputError(f"{place}: the class {quoted(classes[titles.index(None)])} has no column")
    return titles


def score_titles(
    titles: Sequence[Any],
    classes: Names,
    known: Sequence[str | None],
    place: str,
    preview: Callable[[], Preview],
) -> list[Any]:
    """The column of each class in rows for a problem or rule, which has ``known`` from others."""
    wanted = [t for t in known if t is not None and match_name(t, titles) is None]
    is_stated = bool(known) and not _are_standard(classes, known)
    if is_stated and not wanted:
        return [None if t is None else titles[find_name(t, titles, "column", place)] for t in known]
    standard = names.standard_columns(titles)
    if found := _one_each(standard, classes) or _one_each({t: t for t in titles}, classes):
        return found
    # In place of columns that the user named, no guess will do.
    free = list(standard.values()) if is_stated else titles
    with suppress(Doubt, InputError):
        return by_class(find_scores(preview(), free, classes), classes)
    if not is_stated:
        absent = zip(classes, match_names(classes, list(standard)), strict=True)
        wanted = [f"{PREFIX}{name}" for name, at in absent if at is None]
    raise InputError(f"{place}: no column {listing(wanted)}; the columns are {listing(titles, 12)}")


def _one_each(columns: ScoreColumns, classes: Names) -> list[Any] | None:
    """The column of each class, if each has one."""
    titles, found = list(columns.values()), match_names(classes, list(columns))
    return None if None in found else [titles[at] for at in found if at is not None]


def _are_standard(classes: Names, titles: Sequence[str | None]) -> bool:
    """Whether each of these columns is the ``p_<class>`` of its class."""
    scored = [at for at, title in enumerate(titles) if title is not None]
    return match_names(names.standard_columns(titles), classes) == scored

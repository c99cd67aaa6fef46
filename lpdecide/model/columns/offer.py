"""A reading that is offered where the columns are in doubt, and the keys that would state it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lpdecide.errors import InputError
from lpdecide.util.text import match_name, match_names, printable, quoted


@dataclass(frozen=True)
class Offer:
    """A reading of the columns. Each tuple has an entry for each class, or None.

    Attributes
    ----------
    labels, columns, names : tuple
        The class's label, its score column, and what that column or the predictions call it.
    classes : tuple or None
        As the user's tables name them.
    roles : {key: value}
        The other keys to write, such as ``label``.
    is_self_named : bool
        Whether the columns are found without being stated, once the classes are their ``names``.
    is_guess : bool
        Whether nothing in the rows shows which of the ``classes`` is which.
    """

    labels: tuple[Any, ...]
    columns: tuple[Any, ...]
    names: tuple[Any, ...]
    classes: tuple[Any, ...] | None = None
    roles: Mapping[str, Any] = field(default_factory=dict)
    is_self_named: bool = False
    is_guess: bool = False

    def keys(self, mentioned: Sequence[Any] = ()) -> dict[str, Any]:
        """The keys to add under ``scores``. ``mentioned`` are the classes that limits name."""
        classes, keys = self._classes(mentioned), dict(self.roles)
        coded = [self.labels, self.names] if "predicted" in keys else [self.labels]
        codes = {
            value: name
            for values in coded
            for value, name in zip(values, classes, strict=True)
            if value is not None and match_name(value, [name]) is None
        }
        if codes:
            keys["codes"] = dict(sorted(codes.items(), key=lambda pair: str(pair[0])))
        columns = {c: t for c, t in zip(classes, self.columns, strict=True) if t is not None}
        if columns and not (self.is_self_named and _are_same(self.names, classes)):
            keys["columns"] = columns
        return keys

    def _classes(self, mentioned: Sequence[Any]) -> tuple[Any, ...]:
        """The first names that the limits would find: the labels, or those of the columns."""
        if self.classes is not None:
            return self.classes
        labels, names = _filled(self.labels, self.names), _filled(self.names, self.labels)
        for classes in (labels, names):
            if None not in match_names(mentioned, classes):
                return classes
        strangers = [name for name in mentioned if match_name(name, labels) is None]
        if len(labels) == 2 and len(strangers) <= 2:
            # Limits speak first of the class that is scored, which is the second.
            return (*labels[:1], *strangers[1:])[-1], strangers[0]
        return labels

    def remarks(self, keys: Mapping[str, Any]) -> str:
        """Sentences on what the user should check."""
        found = ""
        if "predicted" in keys:
            found += (
                f" {quoted(keys['certainty'])} looks like the confidence in each row's predicted "
                f"class, {quoted(keys['predicted'])}."
            )
        if self.is_guess:
            found += " Nothing in the rows shows which class is which, so check that."
        return found


def _filled(first: Sequence[Any], second: Sequence[Any]) -> tuple[Any, ...]:
    """The first names, or else the second, or else each class's position."""
    choices = zip(first, second, range(len(first)), strict=True)
    return tuple(next(name for name in names if name is not None) for names in choices)


def _are_same(names: Sequence[Any], classes: Sequence[Any]) -> bool:
    pairs = zip(names, classes, strict=True)
    return all(name is None or match_name(name, [other]) is not None for name, other in pairs)


class ColumnsInDoubt(InputError):
    """The message gives Python's keywords. A case file and the command word ``offer`` anew."""

    def __init__(self, cause: str, offer: Offer, label_keyword: str = "label") -> None:
        keys = offer.keys()
        keywords = (f"{label_keyword if k == 'label' else k}={v!r}" for k, v in keys.items())
        advice = f"For the reading that the rows best support, pass {', '.join(keywords)}"
        super().__init__(printable(f"{cause}.{offer.remarks(keys)} {advice}"))
        self.cause, self.offer, self.label_keyword = cause, offer, label_keyword

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.offer, self.label_keyword)


def as_yaml(value: Any) -> str:
    """On one line, as a case file would have it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(k)}: {as_yaml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    text = "true" if value is True else printable(value)
    return text if re.fullmatch(r"[\w.][\w.-]*", text) else "'" + text.replace("'", "''") + "'"

"""What the name of a column says of it. No name decides alone: see `scores` and `offer`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from lpdecide.model.sample import PREFIX
from lpdecide.util.text import fold

_PROBABILITY = r"p|pr|prob[a-z]*|posteriors?"
_SCORE = rf"{_PROBABILITY}|pred[a-z]*|scores?|chance|risk|confidence"
# What may surround a class in the name of its score, as in .pred_bad or P (Class=bad).
_AROUND_A_CLASS = re.compile(rf"[\W_]*(y[\W_]*)?(({_SCORE}|class|of)[\W_]*)*")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|.", re.DOTALL)

_OF_A_SCORE = re.compile(rf"{_SCORE}|conf|certainty|hat|yhat|logits?|margin|pd|propensity")
_OF_A_TRUTH = re.compile(r"y|true|truth|actual|obs|observed|target|outcome|gold|labels?|class")
_OF_A_PREDICTION = re.compile(r"pred[a-z]*|response|guess|hat|yhat|scored|decision|action")
# After p_, these name a statistic.
_NO_CLASS = re.compile(r"val|values?|adj|adjusted|hat|max|mean|score|prob[a-z]*|pred")


class Affixes(NamedTuple):
    """What stands before and after a class in the name of a column."""

    prefix: str
    suffix: str

    @property
    def is_bare(self) -> bool:
        return not (self.prefix or self.suffix)

    @property
    def fits_a_score(self) -> bool:
        """True of prob_bad and of bad itself, and not of is_bad or x1."""
        return _AROUND_A_CLASS.fullmatch(f"{self.prefix} {self.suffix}".lower()) is not None

    @property
    def says_probability(self) -> bool:
        return _has_word(f"{self.prefix} {self.suffix}", re.compile(_PROBABILITY))

    def between(self, title: Any) -> str | None:
        """The name that these surround in a title, as the title spells it."""
        match = re.fullmatch(f"{re.escape(self.prefix)}(.+){re.escape(self.suffix)}", key_of(title))
        return match and str(title).strip()[slice(*match.span(1))]


def key_of(name: Any) -> str:
    """R writes a space in a name as a dot, and other tools as an underscore."""
    return re.sub(r"[ .]", "_", fold(name))


def words_of(title: Any) -> list[str]:
    """Its words and numbers in lower case: ``ProbBad_2`` has prob, bad and 2."""
    return [word.lower() for word in _WORD.findall(str(title)) if word.isalnum()]


def _has_word(title: Any, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(title)))


def says_score(title: Any) -> bool:
    return _has_word(title, _OF_A_SCORE) and not is_p_value(title)


def says_prediction(title: Any) -> bool:
    return _has_word(title, _OF_A_PREDICTION)


def says_truth(title: Any) -> bool:
    return _has_word(title, _OF_A_TRUTH) and not says_prediction(title)


def is_p_value(title: Any) -> bool:
    return words_of(title)[:2] in (["p", "value"], ["p", "values"], ["p", "val"], ["p", "adj"])


def is_statistic(name: Any) -> bool:
    """Whether ``p_<name>`` is more likely a statistic, such as p_value, than a class's score."""
    return _NO_CLASS.fullmatch(fold(name)) is not None


def is_integer(name: Any) -> bool:
    return re.fullmatch(r"-?[0-9]{1,9}", str(name).strip()) is not None


def standard_columns(titles: Sequence[Hashable]) -> dict[Any, Any]:
    """``{class: column}`` for the columns called ``p_<class>``."""
    prefixed = (title for title in titles if str(title).lower().startswith(PREFIX))
    return {str(title)[len(PREFIX) :].strip(): title for title in prefixed}


def named_after(titles: Sequence[Any], classes: Sequence[Any]) -> dict[Affixes, dict[Any, Any]]:
    """The sets ``{class: column}`` whose names are the classes within the same affixes.

    With two classes a set may have just one.
    """
    by_key: dict[str, list[Any]] = {}
    for title in titles:
        by_key.setdefault(key_of(title), []).append(title)
    keys = {name: key_of(name) for name in classes}
    sets = {}
    for name in classes[:2]:
        for key in by_key:
            for match in re.finditer(re.escape(keys[name]), key):
                affixes = Affixes(key[: match.start()], key[match.end() :])
                sets[affixes] = _with_affixes(affixes, keys, by_key)
    return {affixes: found for affixes, found in sets.items() if found}


def _with_affixes(
    affixes: Affixes, keys: dict[Any, str], by_key: dict[str, list[Any]]
) -> dict[Any, Any]:
    found = {}
    for name, key in keys.items():
        if len(titles := by_key.get(affixes.prefix + key + affixes.suffix, [])) == 1:
            found[name] = titles[0]
        elif len(keys) > 2:
            return {}
    return found


def stem_of(title: Any) -> str:
    """The title without its last word, which the columns of one model share."""
    pieces = _WORD.findall(str(title))
    last = max((at for at, piece in enumerate(pieces) if piece.isalnum()), default=0)
    return "".join(pieces[:last])


def classes_in(titles: Sequence[Any]) -> tuple[Affixes, list[Any]]:
    """The classes that a set of columns names, once what marks them as scores is taken off."""
    pieces = [_WORD.findall(str(title)) for title in titles]
    shortest = min(map(len, pieces))
    shared_start = next((n for n in range(shortest) if len({p[n] for p in pieces}) > 1), 0)
    shared_end = next((n for n in range(shortest) if len({p[-1 - n] for p in pieces}) > 1), 0)
    for start in range(shared_start, -1, -1):
        for end in range(min(shared_end, shortest - start - 1), -1, -1):
            first = pieces[0]
            affixes = Affixes("".join(first[:start]), "".join(first[len(first) - end :]))
            if affixes.fits_a_score and not affixes.is_bare:
                return affixes, ["".join(p[start : len(p) - end]) for p in pieces]
    return Affixes("", ""), list(titles)


def class_in(title: Any) -> str | None:
    """The one word of a lone score's name that could be a class, as late is in prob_late."""
    pieces = [piece for piece in _WORD.findall(str(title)) if piece.isalnum()]
    rest = [word for word in pieces if not (says_score(word) or says_truth(word) or word == "of")]
    return rest[0] if len(rest) == 1 < len(pieces) and not is_statistic(rest[0]) else None

"""Cut-offs in words, with as many digits as it takes for them to be the rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.steps import Steps
from lpdecide.rules import words
from lpdecide.rules.cutoffs import Scale
from lpdecide.rules.view import RuleView
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import cut_off, figure, shown

# With more strata than this, each gets one line.
_MOST_SPREAD_OUT = 3


class Mark(NamedTuple):
    """A cut-off as it is printed, and the rule's shares below it, on it and above it."""

    text: str
    below: Array
    on: Array
    above: Array

    @property
    def side(self) -> str | None:
        """The interval that a value on the cut-off goes with, if either."""
        sides = {"below": self.below, "above": self.above}
        return next((name for name, shares in sides.items() if (shares == self.on).all()), None)


def marks_of(steps: Steps, scale: Scale, blur: float) -> list[Mark]:
    """Cuts that differ by a share under ``blur`` are one, and the shortest number among them."""
    cuts = steps.cuts
    size = np.abs(cuts) if scale.kind in ("raw", "value") else np.minimum(cuts, 1 - cuts)
    room = np.maximum(
        blur * size, np.maximum(np.abs(np.spacing(cuts)) * (4 if blur else 1), tol.TINY)
    )
    starts = np.flatnonzero(np.diff(cuts, prepend=-np.inf) > room)
    marks = []
    for first, stop in zip(starts, [*starts[1:], len(cuts)], strict=False):
        low, high = cuts[first], cuts[stop - 1]
        # Between neighbouring floats lies the lower one alone.
        middle = low if high <= np.nextafter(low, np.inf) else low / 2 + high / 2
        texts = [f"{x:.{digits}g}" for digits in range(1, 18) for x in (middle, low - room[first])]
        if stop - first > 1:
            text = next((t for t in texts if low <= float(t) < high), texts[-2])
        else:
            text = next(t for t in texts if abs(float(t) - low) <= room[first])
        text = "0" if abs(float(text)) <= 2 * tol.TINY else repr(float(text)).removesuffix(".0")
        on = steps.shares(np.array([float(text)]))[:, 0]
        marks.append(Mark(text, steps.matrix[first], on, steps.matrix[stop]))
    return marks


def _spans(
    steps: Steps, marks: Sequence[Mark], scale: Scale, side: str, actions: Names
) -> list[str]:
    """Such as "below 0.3: approve". A cut-off that does not go with ``side`` has its own span."""
    if not marks:
        return []
    found, low = [], None
    for mark in marks:
        if float(mark.text) > scale.ends[0]:
            where = f"below {mark.text}" if low is None else f"from {low} to {mark.text}"
            found.append((where, mark.below))
        is_end = float(mark.text) in scale.ends
        if side and (mark.side != side or is_end):
            found.append((f"equal to {mark.text}", mark.on))
        low = mark.text
    if float(marks[-1].text) < scale.ends[1]:
        found.append((f"above {low}", steps.matrix[-1]))
    return [f"{where}: {words.mix(shares, actions)}" for where, shares in found]


def lines(rule: RuleView, scale: Scale, most: int) -> list[str]:
    """For a rule that reads no other number."""
    spec, title = rule.spec, shown(scale.title)
    each = rule.form.steps_along(rule, scale, range(min(spec.shape[0], most + 1)))
    blur = rule.form.tie_width
    marks = [marks_of(steps, scale, blur) for steps in each]
    inner = [mark for listed in marks for mark in listed if float(mark.text) not in scale.ends]
    sides = Counter(mark.side for mark in inner if mark.side)
    side = max(sides, key=sides.__getitem__, default="above")
    spans = [
        _spans(steps, listed, scale, side, spec.actions)
        for steps, listed in zip(each, marks, strict=True)
    ]
    always = [f"always: {words.mix(steps.matrix[0], spec.actions)}" for steps in each]
    groups = words.strata(spec, "in {}, ")
    texts = [tuple(phrases or [constant]) for phrases, constant in zip(spans, always, strict=True)]
    if len(each) == len(groups) and len(set(texts)) == 1:
        groups = [""]
    found = []
    for group, phrases, constant in zip(groups, spans, always, strict=False):
        phrases = ["; ".join(phrases)] if phrases and len(groups) > _MOST_SPREAD_OUT else phrases
        found += [f"{group}on {title} {span}" for span in phrases] or [group + constant]
    found = words.shortened(found, "the report", max(len(found), len(groups)), most)
    return [*found, f"a value exactly on a cut-off counts as {side} it"] if sides else found


def at_amounts(rule: RuleView, scale: Scale, amounts: Sequence[float], most: int) -> list[str]:
    """For a rule whose cut-offs move with one more column: where they are at these values of it."""
    spec, name = rule.spec, shown(rule.spec.features.amounts[0])
    strata = range(min(spec.shape[0], most))
    repeated = [stratum for stratum in strata for _ in amounts]
    each = rule.form.steps_along(rule, scale, repeated, [*amounts] * len(strata))
    blur = max(tol.PRINTED, rule.form.tie_width)

    def spans(stratum: int, at: int) -> str:
        steps = each[stratum * len(amounts) + at]
        marks = [m for m in marks_of(steps, scale, blur) if (m.below != m.above).any()]
        marks = [mark for mark in marks if float(mark.text) not in scale.ends]
        if not marks:
            usual = steps.shares(np.array([np.mean(scale.ends) + 0.123]))[:, 0]
            return f"always: {words.mix(usual, spec.actions)}"
        marks = [mark._replace(text=cut_off(float(mark.text))) for mark in marks]
        inner = Steps(steps.cuts, np.array([marks[-1].above]))
        return f"on {shown(scale.title)} " + "; ".join(
            _spans(inner, marks, scale, "", spec.actions)
        )

    found = []
    for stratum, group in zip(strata, words.strata(spec, "in {}, "), strict=False):
        texts = [spans(stratum, at) for at in range(len(amounts))]
        for text, run in groupby(zip(texts, amounts, strict=True), key=lambda pair: pair[0]):
            values = [figure(amount, 9) for _, amount in run]
            band = " to ".join(dict.fromkeys([values[0], values[-1]]))
            found.append(f"{group}at {name} {band}, {text}")
    return found[:most] + ["and so on"] * (len(found) > most or spec.shape[0] > most)

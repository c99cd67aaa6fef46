"""A rule of prices in words: as cut-offs where it is that, and otherwise as a formula."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from lpdecide.rules import cutoff_words, formula, words
from lpdecide.rules.forms.component import Component
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.view import RuleView
from lpdecide.util.arrays import Array
from lpdecide.util.text import percent, printable, shown

_MOST_COMPONENTS = 4


def lines(rule: RuleView, components: Sequence[Component], chances: Array, most: int) -> list[str]:
    scale, amounts = rule.scale, rule.spec.features.amounts
    if scale is not None and (scale.kind == "value" or not amounts):
        return cutoff_words.lines(rule, scale, most)
    found, calibration = (
        _of_mixture(rule, components, chances),
        cast(ScoreReader, rule.reader).calibration,
    )
    if calibration and any(part.calibrated for part in components):
        found += formula.of_calibration(rule.spec, calibration)
    if scale is None or len(amounts) > 1 or rule.fitted is None:
        return found
    table = cutoff_words.at_amounts(rule, scale, rule.fitted.typical[amounts[0]], most)
    return [*table, "", f"at any {shown(amounts[0])}, {found[0]}", *found[1:]]


def _of_mixture(rule: RuleView, components: Sequence[Component], chances: Array) -> list[str]:
    if len(components) == 1:
        return _of_component(rule, components[0])
    if len(components) > _MOST_COMPONENTS or len(chances) > words.MOST_LINES:
        return [f"draw between {len(components)} rules of prices; {formula.IN_FULL}"]
    found = []
    for index in np.argsort(-chances.sum(axis=0)):
        weights = chances[:, index]
        groups = words.strata(rule.spec, " in {}") if np.ptp(weights) else [""]
        often = [f"{percent(w)} of the time{g}" for w, g in zip(weights, groups, strict=False)]
        indented = [f"  {line}" for line in _of_component(rule, components[index])]
        found += [f"{', '.join(often)}:", *indented]
    return found


def _of_component(rule: RuleView, part: Component) -> list[str]:
    spec, first = rule.spec, part.argmin.levels[0].loss
    if part.words:
        return [printable(part.words)]
    charged = first[0, : spec.features.deciding.classes]
    is_constant = (first == first[:1]).all() and np.abs(first[0]).sum() == charged.sum()
    if is_constant and (charged == charged[0]).all() and (charged[0] == 0).sum() == 1:
        return [f"always: {shown(spec.actions[charged[0].argmin()])}"]
    if formula.size_of(part.argmin) > formula.MOST_NUMBERS:
        scores = " on the recalibrated scores" if part.calibrated else ""
        groups = " and ".join(map(shown, spec.features.visible.groups))
        return [
            words.least_loss(spec.goal) + f", which differ by {groups}" * bool(groups),
            f"the formula{scores} is too long to print; {formula.IN_FULL}",
        ]
    return formula.of_argmin(rule, part.argmin, part.calibrated and rule.reader.recalibrates)

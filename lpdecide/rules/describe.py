"""A rule in words, and as a table."""

from __future__ import annotations

import numpy as np

from lpdecide.rules import cutoff_words, density_words, formula, words
from lpdecide.rules.cutoffs import scale_of, steps_along
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Component, Lookup, Mixture, StepFunction
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import NameReader, ScoreReader
from lpdecide.util import notebook
from lpdecide.util.text import cut_off, percent, printable, shown

MOST_GROUPS = 40
_MOST_COMPONENTS = 4


def lines(rule: RuleParts, most: int = MOST_GROUPS) -> list[str]:
    """Cut-offs take at most ``most`` lines."""
    spec = rule.spec
    match rule.reader, rule.form:
        case NameReader(), Lookup(matrix) if len(matrix) == 1:
            return [f"always: {words.mix(matrix[0], spec.actions)}"]
        case NameReader() as reader, Lookup(matrix):
            # In a long table the randomised rows are the ones to see.
            rows = np.arange(len(matrix))
            if len(rows) > words.MOST_LINES + 1:
                rows = np.argsort(matrix.max(axis=1) == 1, kind="stable")[: words.MOST_LINES]
            found = [
                f"on {shown(reader.measurements[row])}: {words.mix(matrix[row], spec.actions)}"
                + ("" if reader.weights[row].any() else " (it never occurs)")
                for row in rows
            ]
            return words.shortened(found, "--json", len(matrix))
        case ScoreReader() as reader, _:
            missing = spec.inputs.missing
            last = [] if missing is None else [f"with no score: {shown(missing)}"]
            return [*_on_rows(rule, reader, most), *_exceptions(rule), *last]
    return density_words.lines(rule)


def columns(rule: RuleParts) -> notebook.Columns:
    spec = rule.spec
    match rule.reader, rule.form:
        case NameReader(measurements), Lookup(matrix):
            return notebook.titled("measurement", measurements, spec.actions, matrix.T)
        case NumberReader(), _:
            return density_words.columns(rule)
        case _, StepFunction() if scale := scale_of(rule):
            each = steps_along(rule, scale, range(spec.shape[0]))
            lowest, highest = (-np.inf, np.inf) if spec.inputs.raw else (0, 1)
            spans = [
                f"{group}{cut_off(low)} to {cut_off(high)}"
                for group, own in zip(words.strata(spec, "{}: "), each, strict=True)
                for low, high in zip([lowest, *own.cuts], [*own.cuts, highest], strict=True)
            ]
            matrix = np.vstack([own.matrix for own in each])
            return notebook.titled(shown(scale.title), spans, spec.actions, matrix.T)
    names = formula.terms(spec, _is_calibrated(rule.reader))
    terms = [group + (term or "row") for group in words.strata(spec, "{}: ") for term in names]
    table = np.broadcast_to(rule.priced, spec.shape).reshape(len(terms), -1)
    return notebook.titled("priced loss per", terms, spec.actions, table.T)


def _is_calibrated(reader: object) -> bool:
    return getattr(getattr(reader, "calibration", None), "classes", None) is not None


def _on_rows(rule: RuleParts, reader: ScoreReader, most: int) -> list[str]:
    scale, amounts = scale_of(rule), rule.spec.features.amounts
    if scale is not None and (scale.kind == "value" or not amounts):
        return cutoff_words.lines(rule, scale, most)
    assert isinstance(rule.form, Mixture)
    found = _of_mixture(rule, rule.form)
    if reader.calibration and any(part.calibrated for part in rule.form.components):
        found += formula.of_calibration(rule.spec, reader.calibration)
    if scale is None or len(amounts) > 1 or rule.fitted is None:
        return found
    table = cutoff_words.at_amounts(rule, scale, rule.fitted.typical[amounts[0]], most)
    return [*table, "", f"at any {shown(amounts[0])}, {found[0]}", *found[1:]]


def _exceptions(rule: RuleParts) -> list[str]:
    listed = [part.argmin.exceptions for part in getattr(rule.form, "components", ())]
    count = sum(len(own[1]) for own in listed if own is not None)
    rows = f"{count:,} row{'s' * (count > 1)}"
    return [f"except on {rows} that the saved rule lists, to meet the limits"] if count else []


def _of_mixture(rule: RuleParts, form: Mixture) -> list[str]:
    if len(form.components) == 1:
        return _of_component(rule, form.components[0])
    if len(form.components) > _MOST_COMPONENTS or len(form.weights) > words.MOST_LINES:
        return [f"draw between {len(form.components)} rules of prices; {formula.IN_FULL}"]
    found = []
    for index in np.argsort(-form.weights.sum(axis=0)):
        weights = form.weights[:, index]
        groups = words.strata(rule.spec, " in {}") if np.ptp(weights) else [""]
        often = [f"{percent(w)} of the time{g}" for w, g in zip(weights, groups, strict=False)]
        own = [f"  {line}" for line in _of_component(rule, form.components[index])]
        found += [f"{', '.join(often)}:", *own]
    return found


def _of_component(rule: RuleParts, part: Component) -> list[str]:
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
    return formula.of_argmin(rule, part.argmin, part.calibrated and _is_calibrated(rule.reader))

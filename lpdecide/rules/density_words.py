"""A rule on densities in words, as a table, and as fields of the JSON output."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from lpdecide.densities.marginals import LISTED_COUNTS
from lpdecide.densities.normals import Normals, Quadric, difference
from lpdecide.errors import InputError
from lpdecide.rules import words
from lpdecide.util import notebook
from lpdecide.util.text import shown

_MOST_TERMS, _MOST_COUNTS = 10, 40
_MOST_LISTED_NUMBERS = 2_000_000


class Surface(NamedTuple):
    """Where ``terms`` is 0. The first action of ``between`` is the better where it is positive."""

    between: tuple[Hashable, Hashable]
    terms: Quadric


def _is_normal(rule: Any) -> bool:
    source = getattr(rule.reader, "source", None)
    families = {spec and spec["family"] for spec in getattr(source, "specs", [None])}
    return families <= {"norm", "multivariate_normal"}


def _normals(rule: Any) -> Normals:
    if not _is_normal(rule):
        raise InputError("discriminants and surfaces are for a rule on normal densities")
    if isinstance(source := rule.reader.source, Normals):
        return source
    means, scales = np.transpose(
        [(spec.get("loc", 0.0), spec.get("scale", 1.0)) for spec in source.specs]
    )
    return Normals(source.specs, means[:, None], scales[:, None, None])


def discriminants(rule: Any) -> dict[Hashable, Quadric]:
    prior, normals = rule.spec.prior, _normals(rule)
    shifts = np.log(prior) if prior is not None and prior.all() else [0] * len(rule.classes)
    return {name: normals.log_quadric(at) + shifts[at] for at, name in enumerate(rule.classes)}


def surfaces(rule: Any) -> list[Surface]:
    """Between two actions the surface is a quadric if just two classes tell them apart."""
    logs = [_normals(rule).log_quadric(index) for index in range(len(rule.classes))]
    if (steps := rule.form.line_steps) and rule.reader.kind == "normal":
        usual = [rule.actions[action] for action in steps.matrix.argmax(axis=1)]
        return [
            Surface((above, below), logs[1] - logs[0] + -cut)
            for (below, above), cut in zip(pairwise(usual), steps.cuts, strict=True)
        ]
    found = []
    tables = [rule.priced] if steps else [level.loss for level in rule.form.argmin.levels]
    for one, two in combinations(range(len(rule.actions)), 2):
        changes = (difference(*table[0].T[[two, one]]) for table in tables)
        saved = next((change for change in changes if change.any()), np.zeros(1))
        if (saved > 0).sum() == (saved < 0).sum() == 1:
            terms = logs[saved.argmax()] - logs[saved.argmin()] + np.log(saved.max() / -saved.min())
            found.append(Surface((rule.actions[one], rule.actions[two]), terms))
    return found


def lines(rule: Any) -> list[str]:
    steps, source, actions = rule.form.line_steps, rule.reader.source, rule.actions
    if steps is None:
        return _of_surfaces(rule)
    if not len(steps.cuts):
        return words.intervals("", steps, actions)
    if rule.reader.kind == "intervals":
        found = words.intervals("a measurement", steps, actions, source.spread)
        return words.shortened(found, "--json")
    if rule.reader.kind == "normal":
        formula = _formula(rule, source.log_quadric(1) - source.log_quadric(0))
        first, second = map(shown, rule.classes)
        found = words.shortened(words.intervals("t", steps, actions, 1.0), "--save")
        return [*found, f"where t = {formula},", f"the log likelihood ratio of {second} to {first}"]
    firsts = [f"{cut + 0.5:.0f}" for cut in steps.cuts]
    lasts = [f"{cut - 0.5:.0f}" for cut in steps.cuts]
    inner = (a if a == b else f"{a} to {b}" for a, b in zip(firsts, lasts[1:], strict=False))
    spans = zip([f"{lasts[0]} or less", *inner, f"{firsts[-1]} or more"], steps.matrix, strict=True)
    found = [f"on a count of {span}: {words.mix(row, actions)}" for span, row in spans]
    return words.shortened(found, "--json")


def columns(rule: Any) -> notebook.Columns:
    if (steps := rule.form.line_steps) is None:
        return notebook.titled("priced loss", rule.classes, rule.actions, rule.priced[0].T)
    spans = [f"{low:.15g} to {high:.15g}" for low, high in pairwise([-np.inf, *steps.cuts, np.inf])]
    title = "log likelihood ratio" if rule.reader.kind == "normal" else "measurement"
    return notebook.titled(title, spans, rule.actions, steps.matrix.T)


def details(rule: Any) -> dict[str, Any]:
    """``rule`` lists the counts that may well occur; if they are many, those by a boundary."""
    fields: dict[str, Any] = {}
    if _is_normal(rule):
        fields["discriminants"] = {name: q.to_dict() for name, q in discriminants(rule).items()}
        if _surfaces_are_few(rule):
            fields["surfaces"] = [{"between": [*pair], **q.to_dict()} for pair, q in surfaces(rule)]
    if rule.reader.kind == "normal":
        return fields
    (steps,), line = rule.form.steps, rule.reader.source
    fields["boundaries"] = steps.cuts.tolist()
    fields["regions"] = [dict(zip(rule.actions, row, strict=True)) for row in steps.matrix.tolist()]
    if line.is_discrete:
        first, last = line.knots[[0, -1]] + [0.5, -0.5]
        if line.supports.max() - line.supports.min() <= LISTED_COUNTS:
            first, last = line.supports.min() + 0.5, line.supports.max() - 0.5
        likely = np.arange(first, last + 1) if last - first <= LISTED_COUNTS else [first, last]
        counts = np.unique(np.concatenate([likely, steps.cuts - 0.5, steps.cuts + 0.5]))
        rows = zip(counts, steps.shares(counts).T.tolist(), strict=True)
        fields["rule"] = {int(n): dict(zip(rule.actions, row, strict=True)) for n, row in rows}
    return fields


def likely_counts(line: Any) -> list[int] | None:
    """Those that hold nearly all of every class, if they are few enough to print."""
    first, last = line.quantiles([0.005, 0.995])
    low, high = int(np.ceil(first.min())), int(np.floor(last.max() + 0.5))
    return list(range(low, high + 1)) if 0 <= high - low <= _MOST_COUNTS else None


def _surfaces_are_few(rule: Any) -> bool:
    return (len(rule.actions) * _normals(rule).features) ** 2 <= 2 * _MOST_LISTED_NUMBERS


def _of_surfaces(rule: Any) -> list[str]:
    found = [words.least_loss(rule.spec.goal)]
    if not _surfaces_are_few(rule):
        return found
    quadrics = surfaces(rule)
    found += [
        f"{shown(one)} rather than {shown(two)} where {_formula(rule, terms)} > 0"
        for (one, two), terms in quadrics[: words.MOST_LINES]
    ]
    found = words.shortened(found, "--json", len(quadrics) + 1)
    if len(quadrics) < len(rule.actions) * (len(rule.actions) - 1) // 2:
        found.append("a surface that depends on three or more classes is no quadric")
    return found


def _formula(rule: Any, terms: Quadric) -> str:
    names, doubled = rule.reader.measured, terms.quadratic * (2 - np.eye(len(terms.linear)))
    parts = [
        (doubled[i, j], f" {names[i]}^2" if i == j else f" {names[i]} {names[j]}")
        for i, j in np.argwhere(np.triu(doubled))
    ]
    parts += [(terms.linear[i], f" {names[i]}") for i in np.flatnonzero(terms.linear)]
    if len(parts) > _MOST_TERMS:
        shape = "quadratic" if doubled.any() else "linear"
        listed = "; --json has the surfaces" if _surfaces_are_few(rule) else ""
        return f"(a {shape} function of {len(names)} features{listed})"
    if terms.constant or not parts:
        parts.append((terms.constant, ""))
    # Far from the origin the terms are huge, and cancel to a logarithm of moderate size.
    far = np.abs(rule.reader.source.means).max(axis=0)
    size = far @ np.abs(terms.quadratic) @ far + np.abs(terms.linear) @ far
    digits = int(np.clip(np.log10(size + 1) + 5, 6, 17))
    return " + ".join(f"{value:.{digits}g}{name}" for value, name in parts).replace("+ -", "- ")

"""Read a file as a saved rule read the rows that it was made from, and judge the rule on it."""

from __future__ import annotations

from dataclasses import replace

from lpdecide.api import evaluate
from lpdecide.errors import InputError
from lpdecide.files.apply import FileReader, PathLike
from lpdecide.files.row_file import RowFile
from lpdecide.model.features import Features
from lpdecide.model.inputs import Inputs
from lpdecide.model.problem import Problem
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.rule import Rule
from lpdecide.util.text import listing


def evaluate_on_file(
    rule: Rule, path: PathLike, label: str | None = None, by: str | None = None
) -> Evaluation:
    """The rule's figures on a file's rows: by their labels or outcomes, if they have any."""
    spec = rule.spec
    usual = (label or spec.titles.get("label", "label")) if spec.classes else None
    rows, reader = FileReader.open(rule, path, [name for name in (usual, by) if name])
    if label and usual and rows.find(label) is None:
        raise InputError(f"{rows.path}: no column {listing([label])} of true classes")
    inputs, amounts = spec.inputs.read_by_rule, []
    if reader.layout is None:
        # A measurement is read as a raw column, since it is not a probability.
        inputs = Inputs(tuple(reader.columns), measurements=rule.reader.known_names)
    else:
        amounts = list(reader.layout.amounts)
        inputs = replace(inputs, scores=() if inputs.raw else tuple(reader.layout.scores))
    file = RowFile.of(rows, spec.classes, inputs, label=label and usual)
    file = file.as_fitted(
        spec.classes, {"label": "label", **spec.titles} if usual else spec.titles, spec.inputs
    )
    source = file.read(amounts, [*spec.features.groups, *([rows.require(by)] if by else [])])
    features = Features(spec.features.classes, spec.payoff.factors)
    result = evaluate(
        rule, Problem(spec.classes, source, spec.payoff, features, inputs=file.inputs), by=by
    )
    if not usual or source.labelled:
        return result
    remark = f"There is no column {listing([usual])}; --label names another."
    return replace(result, goal=replace(result.goal, remarks=(*result.goal.remarks, remark)))

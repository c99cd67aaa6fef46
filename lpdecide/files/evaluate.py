"""Judge past decisions on a file, or a saved rule, for which it is read as the fitted rows were."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lpdecide.api import evaluate
from lpdecide.errors import InputError
from lpdecide.files.apply import FileReader, PathLike
from lpdecide.files.decisions import read_decisions
from lpdecide.files.row_file import RowFile
from lpdecide.files.rows import Rows
from lpdecide.files.sheet import read_sheet
from lpdecide.model.features import Features
from lpdecide.model.inputs import Inputs
from lpdecide.model.problem import Problem
from lpdecide.model.trial import Trial, design_of
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.rule import Rule
from lpdecide.util.text import listing


def evaluate_on_file(
    judged: Rule | str,
    path: PathLike,
    label: str | None = None,
    by: str | None = None,
    taken: str | None = None,
    propensity: str | None = None,
    *,
    baseline: Rule | str | None = None,
    limits: Sequence[str] | None = None,
    loss: PathLike | None = None,
) -> Evaluation:
    """The figures of a rule, or of a column of decisions, on a file's rows.

    They are counted by the labels or outcomes, if there are any. An empty ``label`` says none.
    """
    pair = [x for x in (judged, baseline) if x is not None]
    stated = [x if isinstance(x, Rule) else {"column": x} for x in pair]
    rule = next((x for x in pair if isinstance(x, Rule)), None)
    if rule is None:
        if taken or propensity:
            raise InputError("--taken and --propensity need a saved rule, or a case file for ROWS")
        problem = read_decisions(path, list(map(str, pair)), label, loss)
    else:
        problem = _as_rule_reads(rule, path, label, by, taken, propensity, loss)
    result = evaluate(
        stated[0], problem, limits=limits, by=by, baseline=next(iter(stated[1:]), None)
    )
    if rule is None or not problem.classes or problem.labelled or label == "":
        return result
    usual = rule.spec.titles.get("label", "label")
    remark = f"There is no column {listing([usual])}; --label names another."
    return replace(result, goal=replace(result.goal, remarks=(*result.goal.remarks, remark)))


def _as_rule_reads(
    rule: Rule,
    path: PathLike,
    label: str | None,
    by: str | None,
    taken: str | None,
    propensity: str | None,
    loss: PathLike | None,
) -> Problem:
    spec = rule.spec
    usual = (label or spec.titles.get("label", "label")) if spec.classes else None
    in_full = replace(rule, reader=rule.reader.in_full(scores=True))
    rows, reader = FileReader.open(in_full, path, [name for name in (usual, by) if name])
    if label and usual and rows.find(label) is None:
        raise InputError(f"{rows.path}: no column {listing([label])} of true classes")
    inputs, amounts = spec.inputs.read_by_rule, []
    if reader.layout is None:
        # A measurement is read as a raw column, since it is not a probability.
        inputs = Inputs(tuple(reader.columns), measurements=rule.reader.known_names)
    else:
        amounts = list(reader.layout.amounts)
        inputs = replace(inputs, scores=() if inputs.raw else tuple(reader.layout.scores))
    covariates = rule.reader.covariates
    if spec.inputs.trial is not None:
        trial = _trial_in(rows, spec.inputs.trial, taken, propensity)
        inputs, propensity = replace(inputs, trial=trial), None
        amounts, covariates = [*amounts, *trial.potential], (*covariates, *trial.features)
    elif taken is not None:
        raise InputError("--taken: this rule is not from a trial; give a case file that states one")
    file = RowFile.of(rows, spec.classes, inputs, label=label and usual, propensity=propensity)
    if label == "":
        file = replace(file, open_roles=file.open_roles - {"label"})
    file = file.as_fitted(
        spec.classes, {"label": "label", **spec.titles} if usual else spec.titles, spec.inputs
    )
    groups = [*spec.features.groups, *([rows.require(by)] if by else [])]
    if loss is not None:
        if not spec.classes:
            raise InputError("--loss: this rule has no classes; state the gains in a case file")
        names = [list(map(str, each)) for each in (spec.classes, spec.actions)]
        return Problem.build(
            spec.classes, file, None, True, loss=read_sheet(loss, names[0], names[1], rows.columns)
        )
    source = file.read(amounts, groups, list(dict.fromkeys(covariates)))
    features = Features(spec.features.classes, spec.payoff.factors)
    return Problem(spec.classes, source, spec.payoff, features, inputs=file.inputs)


def _trial_in(rows: Rows, fitted: Trial, taken: str | None, propensity: str | None) -> Trial:
    """The columns that the rule was fitted on, but for those that the user names."""
    trial = replace(fitted, taken=taken or fitted.taken)
    if lacking := [name for name in (trial.taken, *trial.outcomes) if rows.find(name) is None]:
        raise InputError(
            f"{rows.path}: there is no column {listing(lacking)}; to judge this rule takes another "
            "trial or log, with the action that each row got and its outcomes"
        )
    return replace(trial, design=design_of(propensity or fitted.design, rows.columns))

"""``lpdecide evaluate``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lpdecide.cli.output import check_target, complain, say, say_json
from lpdecide.errors import InputError


def evaluate(
    rule: str,
    rows: Path,
    /,
    *,
    json: bool = False,
    label: str | None = None,
    ignore_labels: bool = False,
    by: str | None = None,
    limit: tuple[str, ...] = (),
    loss: Path | None = None,
    baseline: str | None = None,
    report: Path | None = None,
    taken: str | None = None,
    propensity: str | None = None,
) -> int:
    """Check a saved rule or past decisions on rows: counted by their labels, or else estimated.

    Parameters
    ----------
    rule
        A file that solve --save wrote, or a column with the action that each row got.
    rows
        A file as for apply, with a column of true classes if they are known. Or a case file,
        such as one that states a trial.
    json
        Print the figures as JSON.
    label
        The column of true classes. By default the one that the rule was fitted on, or label.
    ignore_labels
        Use no labels.
    by
        Also give the figures for each value of this column.
    limit
        A limit to check in place of the rule's own. Give it once for each.
    loss
        A table with the classes down the side and the actions across the top.
    baseline
        A saved rule or a column to compare with.
    report
        Write one self-contained page to this .html file.
    taken
        For a rule from a trial: the column of the action that each row got.
    propensity
        The column of each row's chance of that action, or of a label. For a trial, also randomised
        or estimate. By default, as when the rule was fitted.
    """
    from lpdecide.api import evaluate as evaluate_on_case
    from lpdecide.files.evaluate import evaluate_on_file

    check_target("--report", report, (".html", ".htm"), [rows])
    if label and ignore_labels:
        raise InputError("give --label or --ignore-labels, not both")
    judged, before = _rule_or_column(rule), _rule_or_column(baseline) if baseline else None
    limits = list(limit) or None
    if rows.suffix.lower() in (".yaml", ".yml"):
        from lpdecide.files.case import case_with

        keys = {
            "label": label,
            "ignore_labels": ignore_labels,
            "taken": taken,
            "propensity": propensity,
        }
        stakes = {"loss": {"file": str(loss.absolute())}} if loss else {}
        case = case_with(rows, stakes, {key: value for key, value in keys.items() if value})
        judged, before = ({"column": x} if isinstance(x, str) else x for x in (judged, before))
        result = evaluate_on_case(judged, case, limits=limits, by=by, baseline=before)
    else:
        columns = "" if ignore_labels else label, by, taken, propensity
        result = evaluate_on_file(judged, rows, *columns, baseline=before, limits=limits, loss=loss)
    if report:
        from lpdecide.reports.audit_page import write_audit

        name = rule if isinstance(judged, str | dict) else Path(rule).name
        write_audit(result, f"{name} on {rows.name}", report)
        complain(f"wrote the report to {report}")
    broken = any(limit.broken for limit in result.limits)
    if json:
        say_json({"status": "broken" if broken else "ok", **result.to_dict()})
    else:
        say(*result.lines())
    return int(broken)


def _rule_or_column(text: str) -> Any:
    from lpdecide.rules.rule import load_rule

    return load_rule(text) if text.lower().endswith(".json") or Path(text).is_file() else text

"""``lpdecide evaluate``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from lpdecide.cli.options import label_codes
from lpdecide.cli.output import check_target, complain, say, say_json
from lpdecide.cli.stating import Stated, given, names_rule
from lpdecide.errors import InputError

# With any of these, the scores are read as `solve` would read them, and not as the rule's were.
_SCORE_KEYS = {"columns", "predicted", "certainty", "raw", "missing"}


def evaluate(
    rule: str,
    rows: Path,
    /,
    *,
    stated: Stated = Stated(),
    by: str | None = None,
    taken: str | None = None,
    json: bool = False,
    report: Path | None = None,
) -> int:
    """Check a saved rule or past decisions on rows: counted by their labels, or else estimated.

    Any --limit, --objective or --loss takes the place of the rule's own.

    Parameters
    ----------
    rule
        A file that solve --save wrote, or a column with the action that each row got.
    rows
        A file as for apply, with a column of true classes if they are known. Or a case file,
        such as one that states a trial.
    by
        Also give the figures for each value of this column.
    taken
        For a rule from a trial: the column of the action that each row got.
    json
        Print the figures as JSON.
    report
        Write one self-contained page to this .html file.
    """
    from lpdecide.api import evaluate as evaluate_on_case
    from lpdecide.files.evaluate import Reading, evaluate_on_file

    check_target("--report", report, (".html", ".htm"), [rows])
    if stated.label and stated.ignore_labels:
        raise InputError("give --label or --ignore-labels, not both")
    judged = _rule_or_column(rule)
    before = _rule_or_column(stated.baseline) if stated.baseline else None
    asked: dict[str, Any] = {"objective": stated.objective, "limits": list(stated.limit) or None}
    is_case = rows.suffix.lower() in (".yaml", ".yml")
    if is_case or stated.action or _SCORE_KEYS & set(stated.row_keys()):
        typed = vars(stated) | {"by": by, "taken": taken, "json": json, "report": report}
        of_rows = replace(stated, baseline=None, objective=None, limit=())
        case = of_rows.case(["evaluate", rule, rows], typed, taken=taken)
        judged, before = ({"column": x} if isinstance(x, str) else x for x in (judged, before))
        problem = case if is_case else case.problem
        result = evaluate_on_case(judged, problem, by=by, baseline=before, **asked)
    else:
        reading = Reading(
            "" if stated.ignore_labels else stated.label,
            label_codes(stated.code),
            given(group=stated.group, cluster=stated.cluster),
            taken,
            stated.propensity,
            stated.loss,
            given(volume=stated.volume, unit=stated.unit),
        )
        result = evaluate_on_file(judged, rows, reading, by=by, baseline=before, **asked)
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

    return load_rule(text) if names_rule(text) else text

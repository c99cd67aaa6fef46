"""``lpdecide evaluate``."""

from __future__ import annotations

from pathlib import Path

from lpdecide.cli.output import say, say_json


def evaluate(
    rule: Path,
    rows: Path,
    /,
    *,
    json: bool = False,
    label: str | None = None,
    by: str | None = None,
    taken: str | None = None,
    propensity: str | None = None,
) -> int:
    """Check a saved rule's limits on new rows: counted by their labels, or else estimated.

    Parameters
    ----------
    rule
        A file that solve --save wrote.
    rows
        A file as for apply, with a column of true classes if they are known. Or a case file,
        such as one that states a trial.
    json
        Print the figures as JSON.
    label
        The column of true classes. By default the one that the rule was fitted on, or label.
    by
        Also give the figures for each value of this column.
    taken
        For a rule from a trial: the column of the action that each row got.
    propensity
        The column of each row's chance of that action, or of a label. For a trial, also randomised
        or estimate. By default, as when the rule was fitted.
    """
    from lpdecide.api import evaluate as evaluate_on_case
    from lpdecide.files.evaluate import evaluate_on_file
    from lpdecide.rules.rule import load_rule

    if rows.suffix.lower() in (".yaml", ".yml"):
        from lpdecide.files.case import case_with

        keys = {"label": label, "taken": taken, "propensity": propensity}
        case = case_with(rows, {}, {key: value for key, value in keys.items() if value})
        result = evaluate_on_case(load_rule(rule), case, by=by)
    else:
        result = evaluate_on_file(load_rule(rule), rows, label, by, taken, propensity)
    broken = any(limit.broken for limit in result.limits)
    if json:
        say_json({"status": "broken" if broken else "ok", **result.to_dict()})
    else:
        say(*result.lines())
    return int(broken)

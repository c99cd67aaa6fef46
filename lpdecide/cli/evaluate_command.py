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
) -> int:
    """Check a saved rule's limits on new rows: counted by their labels, or else estimated.

    Parameters
    ----------
    rule
        A file that solve --save wrote.
    rows
        A file as for apply, with a column of true classes if they are known.
    json
        Print the figures as JSON.
    label
        The column of true classes. By default the one that the rule was fitted on, or label.
    by
        Also give the figures for each value of this column.
    """
    from lpdecide.files.evaluate import evaluate_on_file
    from lpdecide.rules.rule import load_rule

    result = evaluate_on_file(load_rule(rule), rows, label, by)
    broken = any(limit.broken for limit in result.limits)
    if json:
        say_json({"status": "broken" if broken else "ok", **result.to_dict()})
    else:
        say(*result.lines())
    return int(broken)

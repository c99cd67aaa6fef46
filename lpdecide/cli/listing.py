"""``lpdecide enumerate``."""

from __future__ import annotations

from pathlib import Path

from lpdecide.cli.output import say, say_json


def enumerate(case: Path, /, *, json: bool = False) -> None:
    """List the deterministic rules f1, f2, ... of a table, and mark the admissible ones.

    Parameters
    ----------
    case
        A case file with a table of measurements.
    json
        Print the rules as JSON.
    """
    from lpdecide.files.case import load_case
    from lpdecide.solvers.admissible import enumerate_rules

    rules = enumerate_rules(load_case(case))
    if json:
        say_json(rules.to_dict())
    else:
        say(*rules.lines())

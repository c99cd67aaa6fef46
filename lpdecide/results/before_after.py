"""A rule beside its baseline, as tables: by action, by group, and who switches."""

from __future__ import annotations

from dataclasses import replace

from lpdecide.results import tabulation
from lpdecide.results.elements import Tabular
from lpdecide.results.figures import Figures
from lpdecide.util.text import percent, shown

_MOST_ACTIONS, _MOST_CLASSES = 8, 3


def tables(result: Figures) -> list[Tabular]:
    """All are counted on the result's own rows."""
    baseline = result.baseline
    if baseline is None or result.switches is None:
        return []
    groups = [
        replace(table, titles=[f"{table.titles[0]}, before", *table.titles[1:]])
        for table in tabulation.by_group(baseline).values()
    ]
    if len(result.problem.actions) > _MOST_ACTIONS:
        return groups
    return [_by_action(baseline, result), _switches(result), *groups]


def _by_action(before: Figures, after: Figures) -> Tabular:
    """Of two classes the first says all, and without labels neither is known."""
    classes = after.problem.classes if after.drift is None else ()
    classes = classes[:1] if len(classes) == 2 else classes if len(classes) <= _MOST_CLASSES else ()
    titles = ["action", "share before", "after"]
    titles += [title for name in classes for title in (f"of those, {shown(name)} before", "after")]
    rows = []
    for action in after.problem.actions:
        shares = [(result.shares or {})[action] for result in (before, after)]
        row = [shown(action), *map(percent, shares)]
        for name in classes:
            joint = [(result.confusion or {})[name][action] for result in (before, after)]
            row += [
                percent(x / share) if share else "-" for x, share in zip(joint, shares, strict=True)
            ]
        rows.append(row)
    return Tabular(titles, rows)


def _switches(result: Figures) -> Tabular:
    switches = result.switches or {}
    rows = [[shown(old), *map(percent, shares.values())] for old, shares in switches.items()]
    return Tabular(["share of rows: before", *(f"-> {shown(new, 20)}" for new in switches)], rows)

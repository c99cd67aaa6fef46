"""An argmin as fields of a rule file: its tables of losses, its ties and its exceptions."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpdecide.core.argmin import Argmin, Breaker, Level
from lpdecide.core.block import Block
from lpdecide.rules import stored
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.stored import Fields
from lpdecide.util.text import find_name


def written(spec: RuleSpec, argmin: Argmin) -> Fields:
    def of_breaker(way: Breaker) -> Fields:
        return _of_level(way) if isinstance(way, Level) else {"action": spec.actions[way]}

    fields: dict[str, Any] = {}
    if argmin.exceptions is not None:
        rows, chosen = argmin.exceptions
        fields["exceptions"] = {"rows": rows.x, "groups": rows.strata, "actions": chosen}
    groups = stored.spelt(spec.groups)
    ties = [
        {
            **({"group": groups[stratum]} if groups and spec.has_plain_groups else {}),
            **({} if spec.has_plain_groups else {"stratum": stratum}),
            "between": [spec.actions[action] for action in actions],
            "mixture": [{"weight": weight, **of_breaker(way)} for weight, way in mixture],
        }
        for (stratum, actions), mixture in argmin.ties.items()
    ]
    return {**fields, "least_loss": [*map(_of_level, argmin.levels)], "ties": ties}


def loaded(spec: RuleSpec, fields: Fields) -> Argmin:
    def action(name: Any) -> int:
        return find_name(name, spec.actions, "action", "ties")

    ties = {}
    for tie in fields["ties"]:
        if spec.has_plain_groups:
            stratum = find_name(tie["group"], spec.groups, "group", "ties") if spec.groups else 0
        else:
            stratum = int(stored.positions([tie["stratum"]], 1, spec.shape[0])[0])
        weights = stored.probabilities([part["weight"] for part in tie["mixture"]], -1)
        breakers: list[Breaker] = [
            action(part["action"]) if "action" in part else _level(spec, part)
            for part in tie["mixture"]
        ]
        between = tuple(sorted(map(action, stored.names(tie["between"], "between"))))
        ties[stratum, between] = list(zip(weights.tolist(), breakers, strict=True))
    exceptions = None
    if (listed := fields.get("exceptions")) is not None:
        x = stored.array(listed["rows"], -1, spec.shape[1])
        rows = Block(x, np.ones(len(x)), stored.positions(listed["groups"], len(x), spec.shape[0]))
        exceptions = rows, stored.positions(listed["actions"], len(x), spec.shape[2])
    return Argmin(_levels(spec, fields), ties, exceptions)


def _of_level(level: Level) -> Fields:
    return {"tolerance": level.tolerance, "loss": level.loss}


def _level(spec: RuleSpec, fields: Fields) -> Level:
    loss = stored.array(fields["loss"], -1, *spec.shape[1:])
    tolerance = float(stored.array(fields["tolerance"]))
    if len(loss) not in (1, spec.shape[0]) or not 0 <= tolerance < 1:
        raise ValueError("a loss table does not fit the groups, or its tolerance is not small")
    return Level(loss, tolerance)


def _levels(spec: RuleSpec, fields: Fields) -> tuple[Level, ...]:
    first, *rest = (_level(spec, level) for level in fields["least_loss"])
    return first, *rest

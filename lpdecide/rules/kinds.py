"""Each ``kind`` of rule file is a reader with a form. `codec.read` reports any damage."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lpdecide.core.argmin import Argmin, Breaker, Level
from lpdecide.core.block import Block
from lpdecide.core.steps import Steps
from lpdecide.rules import stored
from lpdecide.rules.calibration import Calibration
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Component, Form, Lookup, Mixture, StepFunction
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import NameReader, Reader, ScoreReader
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.text import find_name, quoted

Fields = Mapping[str, Any]


def encoded(rule: RuleParts) -> tuple[str, Fields]:
    match rule.reader, rule.form:
        case NameReader(names, weights), Lookup(matrix):
            spelt = stored.spelt(names)
            return "table", {"measurements": spelt, "matrix": matrix, "weights": weights}
        case ScoreReader(curves=curves), StepFunction(steps):
            listed = [
                {"thresholds": own.cuts, "shares": own.matrix, "calibration": curve}
                for own, curve in zip(steps, curves, strict=True)
            ]
            return "thresholds", {"steps": listed}
        case ScoreReader(calibration=calibration), Mixture(components, weights) as form:
            own = {} if calibration is None else {"calibration": calibration.written()}
            first, *others = components
            if not (others or first.words or (own and not first.calibrated)):
                return "priced", {**own, **_of_argmin(rule.spec, form.argmin)}
            choices = [_of_component(rule.spec, component) for component in components]
            return "mixture", {**own, "weights": weights, "choices": choices}
        case NumberReader(kind=kind) as reader, StepFunction((only,)):
            steps_fields = {"boundaries": only.cuts, "shares": only.matrix}
            name = "normal ratio" if kind == "normal" else kind
            return name, {"densities": reader.written(), **steps_fields}
        case NumberReader() as reader, Mixture() as form:
            fields = _of_argmin(rule.spec, form.argmin)
            return "normal discriminants", {"densities": reader.written(), **fields}
    raise AssertionError("no kind of rule file holds this rule")


def decoded(spec: RuleSpec, fields: Fields) -> tuple[Reader, Form]:
    strata, size, actions = spec.shape
    match kind := fields["kind"]:
        case "table":
            names = stored.names(fields["measurements"], "measurements")
            reader = NameReader(names, stored.array(fields["weights"], len(names), size))
            return reader, Lookup(stored.probabilities(fields["matrix"], len(names), actions))
        case "thresholds":
            steps = tuple(_steps(spec, own, "thresholds") for own in fields["steps"])
            curves = tuple(stored.array(own["calibration"], 2, -1) for own in fields["steps"])
            if (len(steps), 2) != (strata, size) or not all(curve.size for curve in curves):
                raise ValueError("the thresholds do not fit the groups and classes")
            return ScoreReader.of(spec, curves=curves), StepFunction(steps, "left")
        case "priced":
            model = _calibration(spec, fields)
            form = Mixture.single(_argmin(spec, fields), calibrated=model is not None)
            return ScoreReader.of(spec, calibration=model), form
        case "mixture":
            parts = tuple(_component(spec, choice) for choice in fields["choices"])
            weights = stored.probabilities(fields["weights"], strata, len(parts))
            model = _calibration(spec, fields)
            return ScoreReader.of(spec, calibration=model), Mixture(parts, weights)
        case "intervals" | "counts" | "normal ratio":
            if kind == "normal ratio" and len(spec.classes) != 2:
                raise ValueError("a likelihood ratio needs two classes")
            numbers = NumberReader.stored(spec, fields["densities"], kind.partition(" ")[0])
            return numbers, StepFunction((_steps(spec, fields, "boundaries"),))
        case "normal discriminants":
            numbers = NumberReader.stored(spec, fields["densities"], "normal")
            return numbers, Mixture.single(_argmin(spec, fields))
    raise ValueError(f"{quoted(kind)} is no kind of rule")


def _calibration(spec: RuleSpec, fields: Fields) -> Calibration | None:
    if "calibration" not in fields and not (spec.inputs.raw or spec.features.blind.axes):
        return None
    scores = len(spec.inputs.raw) or spec.features.classes
    return Calibration.stored(fields["calibration"], spec.features, scores)


def _steps(spec: RuleSpec, fields: Fields, key: str) -> Steps:
    cuts = stored.ascending(fields[key])
    return Steps(cuts, stored.probabilities(fields["shares"], len(cuts) + 1, len(spec.actions)))


def _of_level(level: Level) -> Fields:
    return {"tolerance": level.tolerance, "loss": level.loss}


def _of_levels(argmin: Argmin) -> list[Fields]:
    return list(map(_of_level, argmin.levels))


def _level(spec: RuleSpec, fields: Fields) -> Level:
    loss = stored.array(fields["loss"], -1, *spec.shape[1:])
    tolerance = float(stored.array(fields["tolerance"]))
    if len(loss) not in (1, spec.shape[0]) or not 0 <= tolerance < 1:
        raise ValueError("a loss table does not fit the groups, or its tolerance is not small")
    return Level(loss, tolerance)


def _levels(spec: RuleSpec, fields: Fields) -> tuple[Level, ...]:
    first, *rest = (_level(spec, level) for level in fields["least_loss"])
    return first, *rest


def _of_component(spec: RuleSpec, component: Component) -> Fields:
    argmin, calibrated, words = component
    own = _of_argmin(spec, argmin) if argmin.ties else {"least_loss": _of_levels(argmin)}
    return {"in_words": words, "calibrated": calibrated, **own}


def _component(spec: RuleSpec, fields: Fields) -> Component:
    if not isinstance(fields["calibrated"], bool):
        raise ValueError("calibrated is neither true nor false")
    return Component(
        _argmin(spec, {"ties": [], **fields}), fields["calibrated"], str(fields["in_words"])
    )


def _of_argmin(spec: RuleSpec, argmin: Argmin) -> Fields:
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
    return {**fields, "least_loss": _of_levels(argmin), "ties": ties}


def _argmin(spec: RuleSpec, fields: Fields) -> Argmin:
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

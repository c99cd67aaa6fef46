"""A second implementation of rule files, in plain Python, from docs/rule-files.md alone."""

import json
import math
from bisect import bisect_left
from itertools import product

import numpy as np
import pytest

from tests.rules.jobs import JOBS, on_boundaries, rows_of, solved


def dot(weights, values):
    return sum(w * x for w, x in zip(weights, values, strict=True))


def softmax(model, design, scored, positions):
    slope = 1 + sum(
        table[at] for table, at in zip(model.get("slopes", []), positions, strict=False)
    )
    design = [x * slope if is_scored else x for x, is_scored in zip(design, scored, strict=True)]
    logits = [dot(column, design) for column in zip(*model["weights"], strict=True)]
    for table, at in zip(model["effects"], positions, strict=True):
        logits = [x + y for x, y in zip(logits, table[at], strict=True)]
    odds = [math.exp(x - max(logits)) for x in logits]
    return [x / sum(odds) for x in odds]


def calibrated(rule, row, p, positions):
    model, p = rule["calibration"], p if rule["raw"] else [x / sum(p) for x in p]
    z = []
    for entry in model["inputs"]:
        v, floor = (row if isinstance(entry["source"], str) else p)[entry["source"]], entry["floor"]
        if entry["scale"] == "log":
            v = math.log(max(v, 0) + floor)
        if entry["scale"] == "logit":
            v = math.log((v + floor) / (1 - v + floor))
        if entry["scale"] == "signed_log":
            v = math.copysign(math.log(1 + abs(v) / floor), v)
        z.append(v)
    entries = [*model["inputs"], *(entry for entry in model["inputs"] for _ in entry["knots"])]
    scored = [False, *(isinstance(entry["source"], int) for entry in entries)]
    design = [
        1,
        *z,
        *(
            max(x - k, 0)
            for x, entry in zip(z, model["inputs"], strict=True)
            for k in entry["knots"]
        ),
    ]
    hidden = product(*(range(len(a["values"]) + a["others"]) for a in rule["strata"] if a["blind"]))
    groups = softmax(model["groups"], design, scored, positions) if "groups" in model else [1]
    each = (
        softmax(model["classes"], design, scored, [*positions, *h]) if "classes" in model else p
        for h in hidden
    )
    return [g * q for g, part in zip(groups, each, strict=True) for q in part]


def kept(level, x, s, allowed):
    loss = level["loss"][s % len(level["loss"])]
    shift = sum(2 * -v * max(row) for v, row in zip(x, loss, strict=True) if v < 0)
    costs = {a: dot([row[a] for row in loss], x) + shift for a in allowed}
    least = min(costs.values())
    return [a for a in allowed if costs[a] <= least + level["tolerance"] * abs(least)]


def least_loss(rule, choice, x, s):
    actions, listed = (
        rule["actions"],
        choice.get("exceptions", {"rows": [], "groups": [], "actions": []}),
    )
    allowed, certain = range(len(actions)), np.eye(len(actions))
    for level in choice["least_loss"]:
        allowed = kept(level, x, s, allowed)
    for terms, stratum, action in zip(
        listed["rows"], listed["groups"], listed["actions"], strict=True
    ):
        if (terms, stratum) == (x, s):
            return certain[action]
    for tie in choice.get("ties", []):
        names = rule["strata"][0]["values"] if rule["strata"] else []
        stratum = names.index(tie["group"]) if "group" in tie else tie.get("stratum", 0)
        if stratum == s and set(tie["between"]) == {actions[a] for a in allowed}:
            return sum(
                part["weight"]
                * certain[
                    actions.index(part["action"])
                    if "action" in part
                    else kept(part, x, s, allowed)[0]
                ]
                for part in tie["mixture"]
            )
    return certain[allowed[0]]


def shares(rule, row):
    rule = {"raw": [], "strata": [], "factors": [[name] for name in rule["amounts"]], **rule}
    p = [row[title] for title in rule["raw"] or rule["scores"]]
    if None in p:
        return np.eye(len(rule["actions"]))[rule["actions"].index(rule["missing"])]
    s, positions = 0, []
    for axis in (axis for axis in rule["strata"] if not axis["blind"]):
        positions.append([*axis["values"], row[axis["column"]]].index(row[axis["column"]]))
        s = s * (len(axis["values"]) + axis["others"]) + positions[-1]
    if rule["kind"] == "thresholds":
        steps = rule["steps"][s]
        return steps["shares"][
            bisect_left(steps["thresholds"], p[0] if rule["raw"] else p[1] / sum(p))
        ]
    choices = rule.get("choices", [{**rule, "calibrated": "calibration" in rule}])
    total = 0
    for weight, choice in zip(
        rule["weights"][s] if "weights" in rule else [1], choices, strict=True
    ):
        q = calibrated(rule, row, p, positions) if choice["calibrated"] else p
        factors = [1, *(math.prod(row[name] for name in names) for names in rule["factors"])]
        total += weight * least_loss(rule, choice, [w * f for f in factors for w in q], s)
    return total


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in JOBS])
def test_the_page_is_enough_to_apply_a_rule(name, tmp_path):
    (rule, fitted), (classes, stakes, *_) = solved(name), JOBS[name]
    rule.save(tmp_path / "rule.json")
    fields = json.loads((tmp_path / "rule.json").read_text())
    rows = on_boundaries(rule, fitted[:300].vstack(rows_of(500, classes, 2, "missing" in stakes)))
    found = [shares(fields, row) for row in rows.iter_rows(named=True)]
    np.testing.assert_allclose(found, rule.probabilities(rows), atol=1e-12)

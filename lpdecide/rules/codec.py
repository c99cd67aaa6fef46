"""The rule file: versioned JSON that holds numbers and names, and nothing that runs."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.features import Axis, Features
from lpdecide.model.goal import Goal, read_goal
from lpdecide.model.payoff import Payoff
from lpdecide.rules import kinds, stored
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.atomic import write_text
from lpdecide.util.text import printable, quoted, read_document

FORMAT = "lpdecide rule"
VERSION = 1
MAX_BYTES = 500_000_000


def write(rule: RuleParts, path: str | os.PathLike[str]) -> None:
    spec, goal = rule.spec, rule.spec.goal
    kind, fields = kinds.encoded(rule)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "classes": spec.classes,
        "actions": spec.actions,
        "groups": spec.groups,
        "amounts": spec.features.amounts,
        "columns": dict(spec.titles),
        "objective": str(goal.objective),
        "limits": [str(limit) for limit in goal.limits],
        "prior": spec.prior,
        "prior_range": None if goal.prior_range is None else goal.prior_range.T,
        spec.payoff.word: spec.features.table(spec.payoff.quantity),
        "priced_loss": rule.priced,
        **fields,
    }
    write_text(path, _laid_out(document) + "\n")


def read(path: str | os.PathLike[str]) -> RuleParts:
    text = read_document(Path(path), MAX_BYTES, "rule file")
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f'it lacks "format": "{FORMAT}"')
        version = document["version"]
        if type(version) is not int or version < 1:
            raise ValueError(f"{quoted(version)} is no version")
        if version <= VERSION:
            return _rule(document)
    except (KeyError, TypeError, ValueError, RecursionError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{printable(path)}: this is not a rule file, or it is damaged: {printable(cause)}"
        ) from None
    raise InputError(
        f"{printable(path)}: this rule has format version {version}, and this lpdecide reads up to "
        f"{VERSION}; install a newer lpdecide"
    )


def is_rule_file(path: Path) -> bool:
    """Whether the file says that it is a rule. An editor may have put its keys in any order."""
    with suppress(OSError), path.open("rb") as file:
        return re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), file.read(MAX_BYTES)) is not None
    return False


def _rule(document: dict[str, Any]) -> RuleParts:
    classes, actions, groups, amounts = (
        stored.names(document[key], key) for key in ("classes", "actions", "groups", "amounts")
    )
    titles = {role: str(title) for role, title in dict(document["columns"]).items()}
    axes = (Axis(titles.get("group", "group"), groups),) if groups else ()
    features = Features(len(classes), tuple((str(name),) for name in amounts), axes)
    is_loss = "loss" in document
    table = stored.array(document["loss" if is_loss else "gain"], features.size, len(actions))
    parts = zip(((), *features.factors), np.split(table, 1 + len(amounts)), strict=True)
    settings = {key: document[key] for key in ("objective", "limits", "prior_range")}
    goal = read_goal(Goal(), classes, **settings)
    for measure in goal.measures:
        measure.base.events(classes, actions)
    prior = document["prior"]
    prior = None if prior is None else stored.probabilities(prior, len(classes))
    spec = RuleSpec(classes, Payoff(actions, dict(parts), is_loss), features, goal, prior, titles)
    priced = stored.array(document["priced_loss"], *spec.shape)
    return RuleParts(spec, priced, *kinds.decoded(spec, document))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return result


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with each row of a table on one line."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    inner, nested = indent + "  ", (dict, list, np.ndarray)
    if isinstance(value, dict) and any(isinstance(item, nested) for item in value.values()):
        lines = [f"{inner}{json.dumps(k)}: {_laid_out(item, inner)}" for k, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], nested):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{indent}]"
    if isinstance(value, tuple):
        for name in value:
            if not isinstance(name, str | int | float):
                raise InputError(
                    f"cannot save the name {quoted(name)}: names must be text, numbers or booleans"
                )
    return json.dumps(value, ensure_ascii=False, allow_nan=False)

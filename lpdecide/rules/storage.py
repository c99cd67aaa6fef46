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
from lpdecide.model.goal import Goal, read_goal
from lpdecide.model.payoff import Payoff
from lpdecide.rules import stored
from lpdecide.rules.base import Job, Rule
from lpdecide.rules.intervals import CountRule, IntervalRule
from lpdecide.rules.mixture import MixtureRule
from lpdecide.rules.normal import DiscriminantRule, RatioRule
from lpdecide.rules.priced import PricedRule
from lpdecide.rules.steps import StepRule
from lpdecide.rules.table import TableRule
from lpdecide.util.atomic import write_text
from lpdecide.util.text import printable, quoted, read_document

FORMAT = "lpdecide rule"
VERSION = 1
MAX_BYTES = 500_000_000

_RULES: tuple[type[Rule], ...] = (
    TableRule,
    PricedRule,
    StepRule,
    MixtureRule,
    IntervalRule,
    CountRule,
    RatioRule,
    DiscriminantRule,
)


def save_rule(rule: Rule, path: str | os.PathLike[str]) -> None:
    job, goal = rule.job, rule.job.goal
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": rule.kind,
        "classes": job.classes,
        "actions": rule.actions,
        "groups": job.groups,
        "amounts": job.payoff.amounts,
        "columns": dict(job.titles),
        "objective": str(goal.objective),
        "limits": [str(limit) for limit in goal.limits],
        "prior": job.prior,
        "prior_range": None if goal.prior_range is None else goal.prior_range.T,
        job.payoff.word: job.payoff.table,
        "priced_loss": rule.priced,
        **rule.fields(),
    }
    write_text(path, _laid_out(document) + "\n")


def load_rule(path: str | os.PathLike[str]) -> Rule:
    """Read a rule that `Rule.save` or ``lpdecide solve --save`` wrote. It needs no solver."""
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


def _rule(document: dict[str, Any]) -> Rule:
    kinds = {rule.kind: rule for rule in _RULES}
    if document["kind"] not in kinds:
        raise ValueError(f"{quoted(document['kind'])} is no kind of rule")
    classes, actions, groups, amounts = (
        stored.names(document[key], key) for key in ("classes", "actions", "groups", "amounts")
    )
    is_loss = "loss" in document
    rows = len(classes) * (1 + len(amounts))
    table = stored.array(document["loss" if is_loss else "gain"], rows, len(actions))
    settings = {key: document[key] for key in ("objective", "limits", "prior_range")}
    goal = read_goal(Goal(), classes, **settings)
    for rate in goal.rates:
        rate.events(classes, actions)
    prior = document["prior"]
    job = Job(
        classes,
        Payoff(actions, table, is_loss, amounts),
        goal,
        None if prior is None else stored.probabilities(prior, len(classes)),
        groups,
        {role: str(title) for role, title in dict(document["columns"]).items()},
    )
    priced = stored.array(document["priced_loss"], *job.shape)
    return kinds[document["kind"]].from_fields(job, priced, document)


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

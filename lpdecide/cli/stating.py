"""The options that state a problem, which ``solve``, ``sweep``, ``plot`` and ``evaluate`` share."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from lpdecide.cli.options import as_options, label_codes, score_columns
from lpdecide.errors import InputError

if TYPE_CHECKING:
    from lpdecide.model.goal import Case

_OPTION_FOR = {"columns": "score", "codes": "code"}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Stated:
    """What the rows hold, and what is at stake.

    Parameters
    ----------
    label
        The column of true classes. By default, label, or the one that a saved rule was fitted on.
    ignore_labels
        Take the scores as true, and use no labels.
    code
        LABEL=CLASS: the class that a label stands for, such as 1=bad.
    score
        CLASS=COLUMN: the column that holds a class's probability, where its name does not say.
    predicted
        The column of each row's predicted class, in place of a probability for each class.
    certainty
        The column of that class's probability. The other classes share the rest evenly.
    raw
        A score column that holds any numbers, such as a bureau score.
    group
        The column that a gap or ratio compares.
    cluster
        A column, such as a customer, whose rows with one value are not independent.
    propensity
        The column of each row's chance of a label, or in a trial of its action. For a trial, also
        randomised or estimate.
    missing
        The action for a row that has no score.
    loss
        A table with the classes down the side and the actions across the top.
    action
        An action beside the classes, such as reject. Give it once for each.
    unit
        What the gain or loss is in, such as EUR.
    objective
        bayes, maximin, minimax regret, "maximize MEASURE" or "minimize MEASURE".
    limit
        Such as "miss(bad) <= 5%". Give it once for each limit.
    baseline
        The rule in use today: a column with the action that each row got, or a saved rule.
    volume
        The rows that a total, a count and the saving speak of.
    """

    label: str | None = None
    ignore_labels: bool = False
    code: tuple[str, ...] = ()
    score: tuple[str, ...] = ()
    predicted: str | None = None
    certainty: str | None = None
    raw: tuple[str, ...] = ()
    group: str | None = None
    cluster: str | None = None
    propensity: str | None = None
    missing: str | None = None
    loss: Path | None = None
    action: tuple[str, ...] = ()
    unit: str | None = None
    objective: str | None = None
    limit: tuple[str, ...] = ()
    baseline: str | None = None
    volume: str | None = None

    def keys(self) -> dict[str, Any]:
        """Those of a case file that the options replace."""
        baseline = None
        if self.baseline is not None:
            path = str(Path(self.baseline).absolute())
            baseline = {"rule": path} if names_rule(self.baseline) else {"column": self.baseline}
        return given(
            objective=self.objective,
            limits=list(self.limit),
            volume=self.volume,
            actions=self.action and ["*", *self.action],
            unit=self.unit,
            loss=self.loss and {"file": str(self.loss.absolute())},
            baseline=baseline,
        )

    def row_keys(self) -> dict[str, Any]:
        """Those under ``scores`` or ``values``."""
        return given(
            label=self.label,
            ignore_labels=self.ignore_labels,
            codes=label_codes(self.code),
            columns=score_columns(self.score),
            predicted=self.predicted,
            certainty=self.certainty,
            raw=list(self.raw),
            group=self.group,
            cluster=self.cluster,
            propensity=self.propensity,
            missing=self.missing,
        )

    def offer(self, start: Sequence[Any], others: Mapping[str, Any], keys: Any) -> str:
        """The user's whole command, with the options for the ``keys`` that settle the columns.

        ``start`` is the command's name and its arguments, and ``others`` its own options.
        """
        offered = {_OPTION_FOR.get(key, key): value for key, value in keys.items()}
        kept = {name: x for name, x in {**vars(self), **others}.items() if name not in offered}
        words = [f"./{word}" if str(word).startswith("-") else str(word) for word in start]
        return f"try: {shlex.join(['lpdecide', *words, *as_options(kept), *as_options(offered)])}"

    def case(self, start: Sequence[Any], others: Mapping[str, Any], **row_keys: Any) -> Case:
        """The case file or file of scores with which ``start`` ends, under these options."""
        from lpdecide.files.case import KeysNeeded, case_with

        try:
            return case_with(start[-1], self.keys(), self.row_keys() | given(**row_keys))
        except KeysNeeded as error:
            raise InputError(f"{error}\n{self.offer(start, others, error.keys)}") from None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Shaped(Stated):
    """With the kind of rule that is wanted.

    Parameters
    ----------
    deterministic
        Give the best rule that never draws.
    tree
        Give the best tree of this depth.
    tree_column
        A column that the tree may ask about. Give it once for each.
    confidence
        How the limits hold: average, fitted, or a level such as 95%.
    """

    deterministic: bool = False
    tree: str | None = None
    tree_column: tuple[str, ...] = ()
    confidence: str | None = None

    def keys(self) -> dict[str, Any]:
        tree = given(depth=self.tree, columns=list(self.tree_column))
        shape = given(deterministic=self.deterministic, tree=tree, confidence=self.confidence)
        return super().keys() | shape


def given(**keys: Any) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def names_rule(text: str) -> bool:
    """Whether it is the path of a saved rule, and not a column of decisions."""
    return text.lower().endswith(".json") or os.path.isfile(text)

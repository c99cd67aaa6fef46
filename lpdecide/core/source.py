"""What a problem asks of the place that its class weights come from."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Literal

from lpdecide.core.passes import Rows
from lpdecide.util.arrays import Array

Kind = Literal["table", "rows", "densities"]


class Source:
    """Gives blocks of rows, and says what it knows. The defaults say that it knows nothing.

    Attributes
    ----------
    kind : {"table", "rows", "densities"}
        What users call it. It settles the family of rules, and nothing else should branch on it
        where one of the other attributes will do.
    rows : int
        How many rows a program on it has; 0 if they cannot be counted.
    has_columns : bool
        Whether a pass can read the user's own rows, with their columns.
    labelled : bool
        Whether measures are counted on labels, or on observed values.
    clustered : bool
        Whether the rows come in clusters, within which they are not independent.
    unscored : int
        How many rows have no score.
    unlabelled : int
        How many rows lack a label, where others have one.
    measurements : tuple
        The name of each row, if they have names.
    is_discrete : bool
        Whether a measurement has a probability, and not a density.
    groups : {column: values}
        The columns of names that were read.
    weightless : {column: values}
        Those of their values whose rows all weigh 0.
    amounts : {column: Amount}
        The numeric columns that were read.
    titles : {role: column}
        The columns that gave the label, group, weight and so on, for a rule to find again.
    """

    kind: ClassVar[Kind]
    has_columns: ClassVar[bool] = False
    rows: int = 0
    labelled: bool = False
    clustered: bool = False
    unscored: int = 0
    unlabelled: int = 0
    measurements: tuple[Hashable, ...] = ()
    is_discrete: bool = False
    groups: Mapping[str, tuple[Hashable, ...]] = MappingProxyType({})
    weightless: Mapping[str, tuple[Hashable, ...]] = MappingProxyType({})
    amounts: Mapping[str, Any] = MappingProxyType({})
    titles: Mapping[str, str] = MappingProxyType({})

    @property
    def names(self) -> Sequence[str]:
        """Of all the columns that limits can name."""
        return [*self.groups, *self.amounts]

    @property
    def group(self) -> str:
        """The column that a gap compares, unless it names another."""
        return self.titles.get("group", "group")

    @property
    def rows_given(self) -> int:
        """With those that weigh nothing, as far as they are known."""
        return self.rows

    def mass(self, features: Any) -> Array:
        """The total of each feature in each stratum: (strata, D)."""
        raise NotImplementedError

    def counts(self, features: Any) -> Array:
        """How many rows of each class each stratum has, whatever they weigh: (strata, classes)."""
        return self.mass(features)[:, : features.classes]

    def least_loss(self, features: Any, loss: Array) -> Array:
        """For each class, the sum over its rows of the least entry of ``loss`` (D, actions)."""
        return (
            loss[: features.classes].min(axis=1)
            * self.mass(features).sum(axis=0)[: features.classes]
        )

    def for_lp(self, features: Any, mass: Array) -> Rows:
        """The rows as the solvers take them."""
        raise NotImplementedError

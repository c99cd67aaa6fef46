"""Where the rows come from: a table, or rows of scores. Densities have a folder of their own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from lpdecide.core.block import Block
from lpdecide.core.passes import Pass, Stream, least_by_component
from lpdecide.core.source import Source
from lpdecide.errors import InputError, SolverError
from lpdecide.model.completion import Completion
from lpdecide.model.features import Features
from lpdecide.model.inputs import Inputs
from lpdecide.model.runs import (
    THINNED_RUN_NUMBERS,
    SamplePass,
    on_block,
    on_counted,
    on_thinned,
    over_runs,
)
from lpdecide.model.sample import Coded, Covariate, Sample
from lpdecide.model.survey import Survey, group_values, surveyed_run
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import listing

MAX_GROUPS = 2_000
# Rows in parts with more numbers than the first stay where they are, and each pass reads them.
NUMBERS_IN_MEMORY, MAX_LOADED_NUMBERS = 30_000_000, 200_000_000


class Origin(Protocol):
    """A file or frame, from which more columns can be read."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def inputs(self) -> Inputs: ...

    @property
    def titles(self) -> Mapping[str, str]: ...

    def read(
        self, amounts: Sequence[str], groups: Sequence[str], covariates: Sequence[Covariate] = ()
    ) -> Scores: ...

    def covariates(self, columns: Sequence[str]) -> tuple[Covariate, ...]:
        """These columns, each told to be of numbers or of categories."""

    def beside(self, rows: Any) -> Origin:
        """Other rows with the same score columns, and no labels."""

    def as_fitted(self, classes: Names, titles: Mapping[str, str], inputs: Inputs) -> Origin:
        """With the columns that a rule was fitted on, in each role that the user left open."""


class Amount(NamedTuple):
    """The survey of a numeric column: its mean size, and whether any value is below 0.

    The scores of a column that ``is_estimated`` may be below 0 in any case.
    """

    size: float
    signed: bool
    is_estimated: bool = False


@dataclass(frozen=True, eq=False)
class Table(Source):
    """A row of class weights for each measurement."""

    kind = "table"
    is_discrete = True

    measurements: Names = field()
    block: Block

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", len(self.block))

    def mass(self, features: Features) -> Array:
        return self.block.mass(1)

    def for_lp(self, features: Features, mass: Array) -> Block:
        return self.block

    def __repr__(self) -> str:
        return f"{self.rows:,} measurements"


@dataclass(frozen=True, eq=False)
class Totals(Source):
    """What is left of some rows once they are counted, for figures that no pass could repeat.

    ``known`` is their mass, and ``known_counts`` and ``known_least_loss`` what those methods give.
    """

    kind = "rows"

    known: Array
    known_counts: Array
    known_least_loss: Array
    described: str
    rows: int = 0
    labelled: bool = False
    groups: Mapping[str, Names] = field(default_factory=dict)
    amounts: Mapping[str, Amount] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)

    def mass(self, features: Features) -> Array:
        return self.known

    def counts(self, features: Features) -> Array:
        return self.known_counts

    def least_loss(self, features: Features, loss: Array) -> Array:
        return self.known_least_loss

    def __repr__(self) -> str:
        return self.described


@dataclass(frozen=True, eq=False)
class Scores(Source):
    """Rows of scores, or of values, in parts.

    Without ``load`` the only part is a `Sample` in memory. With it, ``load(part)`` reads one, so
    that no more than a few parts are in memory at a time. ``known`` is the mass of some features.
    ``kept`` marks those of the given rows that have any weight. If a ``completion`` has filled in
    the rows, ``incomplete`` is the source as it was read, unless these are only some of its rows.
    """

    kind = "rows"
    has_columns = True

    parts: Sequence[Any]
    load: Callable[[Any], Sample] | None
    rows: int = field()
    known: tuple[Features, Array]
    labelled: bool = False
    groups: Mapping[str, Names] = field(default_factory=dict)
    titles: Mapping[str, str] = field(default_factory=dict)
    amounts: Mapping[str, Amount] = field(default_factory=dict)
    origin: Origin | None = None
    unscored: int = 0
    kept: Array | None = None
    weightless: Mapping[str, Names] = field(default_factory=dict)
    clustered: bool = False
    is_weighted: bool = False
    unlabelled: int = 0
    has_propensity: bool = False
    covariates: tuple[Covariate, ...] = ()
    completion: Completion | None = None
    incomplete: Scores | None = None

    @staticmethod
    def of(sample: Sample, classes: Names) -> Scores:
        """Check rows that are in memory."""
        surveyed = Scores.survey([sample], None, classes, list(sample.amounts))
        kept = None if sample.weights is None else sample.weights > 0
        sample = surveyed.parts[0].counted()
        groups = {
            column: Coded(names, sample.groups[column].among(names, column, sample.where))
            for column, names in surveyed.groups.items()
        }
        return replace(surveyed, parts=[replace(sample, groups=groups)], kept=kept)

    @staticmethod
    def survey(
        parts: Sequence[Any],
        load: Callable[[Any], Sample] | None,
        classes: Names,
        amounts: Sequence[str],
    ) -> Scores:
        """Check every row, and find the groups and the mass, in one pass."""
        features = Features(len(classes) or 1, tuple((name,) for name in amounts))
        found = over_runs(partial(surveyed_run, classes, features), parts, load, features)
        if not found or not found[0]:
            raise InputError("there are no rows, or none has any weight")
        survey = Survey(*found)
        rows, seen, unscored = survey.rows, survey.groups, survey.unscored
        values = {column: group_values([part[column] for part in seen]) for column in seen[0]}
        groups = {column: every for column, (every, _) in values.items()}
        sizes = {
            n: Amount(size / rows, below > 0)
            for n, (size, below) in zip(amounts, survey.amounts, strict=True)
        }
        source = Scores(
            parts,
            load,
            rows,
            known=(features, survey.mass),
            labelled=bool(survey.labelled),
            groups=groups,
            amounts=sizes,
            unscored=unscored,
            weightless={column: names for column, (_, names) in values.items()},
            clustered=bool(survey.clustered),
            is_weighted=bool(survey.weighted),
            unlabelled=survey.unlabelled,
            has_propensity=bool(survey.with_propensity),
        )
        if not unscored or ((survey.labelled or survey.raw) and unscored < rows):
            return source
        # With no label to go by, an unscored row is taken to be like the average scored one.
        mean = source.scored(features).known[1][0, : features.classes]
        return source._changed(partial(Sample.standing_in, scores=mean / mean.sum()), features)

    def held_to_learn(self, most_rows: int) -> Scores:
        """In memory if they are labelled and few: a sample of parts depends on where they end."""
        if not self.labelled or self.rows > most_rows:
            return self
        return replace(self, parts=[self.sample()], load=None)

    def _changed(self, change: Callable[[Sample], Sample], features: Features) -> Scores:
        if self.load is None:
            source = replace(self, parts=[change(self.parts[0])])
        else:
            source = replace(self, load=partial(_load_changed, self.load, change))
        (mass,) = source.over_blocks(features, partial(_mass, features.strata))
        return replace(source, known=(features, mass))

    def completed(self, completion: Completion, estimated: Sequence[str] = ()) -> Scores:
        """With its rows filled in. ``estimated`` are the amounts that this replaces by scores."""
        amounts = {
            name: amount._replace(is_estimated=name in estimated)
            for name, amount in self.amounts.items()
        }
        amounts |= dict.fromkeys(completion.untried.values(), Amount(1.0, signed=False))
        source = self._changed(completion, self.known[0])
        return replace(source, amounts=amounts, completion=completion, incomplete=self)

    def scored(self, features: Features) -> Scores:
        """Without the unscored rows."""
        if self.unscored == self.rows:
            raise InputError("no row has a score")
        source = self._changed(Sample.scored, features)
        return replace(
            source, rows=self.rows - self.unscored, unscored=0, origin=None, incomplete=None
        )

    def unscored_mass(self, features: Features) -> Array:
        return self.total(partial(_unscored_mass, features), features)[0]

    @cached_property
    def drawn(self) -> dict[int, Sample]:
        """Samples by their size, of rows that are read in parts. Each took a pass."""
        return {}

    @property
    def rows_given(self) -> int:
        return self.rows if self.kept is None else len(self.kept)

    @property
    def names(self) -> Sequence[str]:
        return super().names if self.origin is None else self.origin.names

    def with_columns(
        self, amounts: Sequence[str], groups: Sequence[str], covariates: Sequence[Covariate] = ()
    ) -> Scores:
        """The same rows, read again if they lack one of these columns."""
        amounts = [name for name in amounts if name not in self.amounts]
        groups = [name for name in groups if name not in self.groups]
        covariates = [covariate for covariate in covariates if covariate not in self.covariates]
        if not (amounts or groups or covariates):
            return self
        if self.incomplete is not None and self.completion is not None:
            estimated = [name for name, amount in self.amounts.items() if amount.is_estimated]
            wider = self.incomplete.with_columns(amounts, groups, covariates)
            return wider.completed(self.completion, estimated)
        if self.origin is None:
            lacking = [*amounts, *groups, *(covariate.column for covariate in covariates)]
            raise InputError(f"the rows lack the column {listing(lacking)}")
        wider = self.origin.read(
            [*dict.fromkeys([*self.amounts, *amounts])],
            [*dict.fromkeys([*self.groups, *groups])],
            [*dict.fromkeys([*self.covariates, *covariates])],
        )
        size = self.known[0].size
        if wider.rows != self.rows or not np.allclose(
            wider.known[1][:, :size], self.known[1].sum(0)
        ):
            raise InputError("the rows have changed since the problem was made; make it again")
        return wider

    def counts(self, features: Features) -> Array:
        if not self.is_weighted and features == self.known[0]:
            return self.known[1][:, : features.classes]
        return self.total(partial(counts_in, features))[0]

    def mass(self, features: Features) -> Array:
        if features == self.known[0]:
            return self.known[1]
        return self.over_blocks(features, partial(_mass, features.strata))[0]

    def least_loss(self, features: Features, loss: Array) -> Array:
        if not features.factors or not loss[features.classes :].any():
            return super().least_loss(features, loss)
        return self.over_blocks(features, partial(least_by_component, features.classes, loss))[0]

    def total(self, function: SamplePass, features: Features | None = None) -> tuple[Any, ...]:
        """One pass: call ``function`` on each run of rows and add up the tuples, item by item."""
        counted = partial(on_counted, function)
        return over_runs(counted, self.parts, self.load, features or self.known[0])

    def over_blocks(self, features: Features, function: Pass) -> tuple[Any, ...]:
        return self.total(partial(on_block, features, function), features)

    def for_lp(self, features: Features, mass: Array) -> Stream:
        def load() -> Block:
            if self.load is not None and self.rows * features.size > MAX_LOADED_NUMBERS:
                raise SolverError(
                    f"this needs all {self.rows:,} rows in memory at once, and the limit for rows "
                    f"read in parts is {MAX_LOADED_NUMBERS:,} numbers; solve a sample, or pass an "
                    "array"
                )
            return features.block(self.sample())

        def thinned(share: float, function: Pass) -> tuple[Any, ...]:
            on_few = partial(on_counted, partial(on_thinned, features, share, function))
            return over_runs(on_few, self.parts, self.load, features, THINNED_RUN_NUMBERS)

        return Stream(self.rows, mass, partial(self.over_blocks, features), load, thinned)

    def sample(self) -> Sample:
        """All the rows, in memory."""
        return self.parts[0] if self.load is None else Sample.join(self.total(_kept)[0])

    def __repr__(self) -> str:
        kind, told = (
            ("scores", "labelled ") if self.known[0].classes > 1 else ("values", "observed ")
        )
        if self.unlabelled:
            told = "partly labelled "
        return f"{self.rows:,} {told if self.labelled else ''}rows of {kind}"


def _load_changed(
    load: Callable[[Any], Sample], change: Callable[[Sample], Sample], part: Any
) -> Sample:
    return change(load(part))


def _unscored_mass(features: Features, sample: Sample) -> tuple[Array]:
    return (features.truth(sample[sample.unscored]).mass(features.strata),)


def _kept(sample: Sample) -> tuple[list[Sample]]:
    return ([sample],)


def _mass(strata: int, block: Block) -> tuple[Array]:
    return (block.mass(strata),)


def counts_in(features: Features, sample: Sample) -> tuple[Array]:
    plain = replace(features, factors=())
    return (plain.truth(replace(sample, weights=sample.counts)).mass(features.strata),)


def require_few(column: str, values: Names) -> None:
    if len(values) > MAX_GROUPS:
        raise InputError(
            f"groups: {listing([column])} has {len(values):,} values, over the limit of "
            f"{MAX_GROUPS:,}; is that the right column?"
        )

"""The rules for multivariate normal classes, with their discriminants and decision surfaces."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from lpdecide.densities.distributions.normals import Normals, Quadric, difference
from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules import words
from lpdecide.rules.base import Job
from lpdecide.rules.intervals import Regions
from lpdecide.rules.measured import MeasuredRule, stored_specs
from lpdecide.rules.priced import PricedRule
from lpdecide.util import notebook
from lpdecide.util.arrays import Array
from lpdecide.util.text import shown

_MOST_TERMS = 10
_MOST_LISTED_NUMBERS = 2_000_000


class Surface(NamedTuple):
    """Where ``terms`` is 0. The first action of ``between`` is the better where it is positive."""

    between: tuple[Hashable, Hashable]
    terms: Quadric


@dataclass(frozen=True, eq=False, repr=False)
class NormalRule(MeasuredRule):
    """A rule for vectors, whose features are called x1, x2, ..."""

    @property
    def measured(self) -> tuple[str, ...]:
        return tuple(f"x{number + 1}" for number in range(self.source.features))

    @property
    def discriminants(self) -> dict[Hashable, Quadric]:
        """Each class's log density, plus its log prior if all classes have a positive one."""
        prior = self.job.prior
        shifts = np.log(prior) if prior is not None and prior.all() else [0] * len(self.classes)
        return {
            name: self.source.log_quadric(at) + shifts[at] for at, name in enumerate(self.classes)
        }

    @property
    @abstractmethod
    def surfaces(self) -> list[Surface]:
        """The decision surfaces that are quadrics."""

    def details(self) -> dict[str, Any]:
        listed: dict[str, Any] = {
            "discriminants": {name: terms.to_dict() for name, terms in self.discriminants.items()}
        }
        if self._surfaces_are_few():
            listed["surfaces"] = [
                {"between": list(between), **terms.to_dict()} for between, terms in self.surfaces
            ]
        return listed

    def _surfaces_are_few(self) -> bool:
        return (len(self.actions) * self.source.features) ** 2 <= 2 * _MOST_LISTED_NUMBERS

    def _formula(self, terms: Quadric) -> str:
        names, doubled = self.measured, terms.quadratic * (2 - np.eye(len(terms.linear)))
        parts = [
            (doubled[i, j], f" {names[i]}^2" if i == j else f" {names[i]} {names[j]}")
            for i, j in np.argwhere(np.triu(doubled))
        ]
        parts += [(terms.linear[i], f" {names[i]}") for i in np.flatnonzero(terms.linear)]
        if len(parts) > _MOST_TERMS:
            shape = "quadratic" if doubled.any() else "linear"
            listed = "; --json has the surfaces" if self._surfaces_are_few() else ""
            return f"(a {shape} function of {len(names)} features{listed})"
        parts += [(terms.constant, "")] * bool(terms.constant or not parts)
        # Far from the origin the terms are huge, and cancel to a logarithm of moderate size.
        far = np.abs(self.source.means).max(axis=0)
        size = far @ np.abs(terms.quadratic) @ far + np.abs(terms.linear) @ far
        digits = int(np.clip(np.log10(size + 1) + 5, 6, 17))
        return " + ".join(f"{value:.{digits}g}{name}" for value, name in parts).replace("+ -", "- ")

    def _truth(self, problem: Problem) -> Normals:
        source, count = problem.source, self.source.features
        if not isinstance(source, Normals) or source.features != count:
            raise InputError(
                f"this rule needs normal densities of {count} features, not {source!r}"
            )
        self.class_order(problem)
        return source

    def _checked(self) -> Self:
        if not isinstance(self.source, Normals):
            raise ValueError("the densities are not multivariate normal")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class RatioRule(NormalRule):
    """For two classes: intervals of the log of the second one's density over the first one's."""

    kind = "normal ratio"
    regions: Regions

    @property
    def log_ratio(self) -> Quadric:
        """The function that ``regions`` cuts."""
        return self.source.log_quadric(1) - self.source.log_quadric(0)

    @property
    def surfaces(self) -> list[Surface]:
        usual = [self.actions[action] for action in self.regions.shares.argmax(axis=1)]
        return [
            Surface((above, below), self.log_ratio + -cut)
            for (below, above), cut in zip(pairwise(usual), self.regions.cuts, strict=True)
        ]

    def shares(self, read: Array) -> Array:
        return self.regions.at(self.source.log_ratio(read - self.source.means[0]))

    def tally(self, problem: Problem) -> Array:
        return self.regions.tally(self.source.ratio_line(self._truth(problem)))

    def describe(self) -> list[str]:
        lines = words.shortened(words.intervals("t", *self.regions, self.actions, 1.0), "--save")
        if not len(self.regions.cuts):
            return lines
        first, second = map(shown, self.classes)
        ratio = f"the log likelihood ratio of {second} to {first}"
        return [*lines, f"where t = {self._formula(self.log_ratio)},", ratio]

    def columns(self) -> notebook.Columns:
        return self.regions.columns("log likelihood ratio", self.actions)

    def fields(self) -> dict[str, Any]:
        return {**super().fields(), **self.regions.fields()}

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        if len(job.classes) != 2:
            raise ValueError("a likelihood ratio needs two classes")
        regions = Regions.from_fields(job, fields)
        return cls(job, priced, stored_specs(job, fields), regions)._checked()


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantRule(NormalRule):
    """For any number of classes: ``choice`` decides, with the likelihoods as its scores."""

    kind = "normal discriminants"
    choice: PricedRule

    @property
    def surfaces(self) -> list[Surface]:
        """Between two actions the surface is a quadric if just two classes tell them apart."""
        logs = [self.source.log_quadric(index) for index in range(len(self.classes))]
        found = []
        for one, two in combinations(range(len(self.actions)), 2):
            steps = (difference(*link.loss[0].T[[two, one]]) for link in self.choice.links)
            saved = next((step for step in steps if step.any()), np.zeros(1))
            if (saved > 0).sum() == (saved < 0).sum() == 1:
                terms = logs[saved.argmax()] - logs[saved.argmin()]
                between = self.actions[one], self.actions[two]
                found.append(Surface(between, terms + np.log(saved.max() / -saved.min())))
        return found

    def shares(self, read: Array) -> Array:
        return self.choice.shares(Sample(self.source.weights(read)))

    def estimates(self, truth: Normals) -> Array:
        """Independent estimates of the tally on these densities: (repeats, classes, actions)."""
        if truth is self.source:
            return truth.integrate(lambda _, weights: self.choice.shares(Sample(weights)))
        return truth.integrate(lambda points, _: self.shares(points))

    def tally(self, problem: Problem) -> Array:
        return self.estimates(self._truth(problem)).mean(axis=0, keepdims=True)

    def describe(self) -> list[str]:
        priced = ", after the prices of the limits" * bool(self.job.goal.limits)
        worst = " under the worst prior" * (self.job.goal.objective.kind == "maximin")
        lines = [f"take the action with the least expected loss{worst}{priced}"]
        if not self._surfaces_are_few():
            return lines
        surfaces = self.surfaces
        lines += [
            f"{shown(one)} rather than {shown(two)} where {self._formula(terms)} > 0"
            for (one, two), terms in surfaces[: words.MOST_LINES]
        ]
        lines = words.shortened(lines, "--json", len(surfaces) + 1)
        if len(surfaces) < len(self.actions) * (len(self.actions) - 1) // 2:
            lines.append("a surface that depends on three or more classes is no quadric")
        return lines

    def columns(self) -> notebook.Columns:
        return notebook.titled("priced loss", self.classes, self.actions, self.priced[0].T)

    def fields(self) -> dict[str, Any]:
        return {**super().fields(), **self.choice.fields()}

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        choice = PricedRule.from_fields(job, priced, fields)
        return cls(job, priced, stored_specs(job, fields), choice)._checked()

"""What the rules for densities share: they read numeric measurements."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.densities.distributions.line import Line
from lpdecide.densities.distributions.normals import Normals
from lpdecide.densities.distributions.reading import read_densities
from lpdecide.errors import InputError
from lpdecide.model.sample import Place, column_titles, named_column, row_number
from lpdecide.rules.base import Job, Rule
from lpdecide.util.arrays import Array
from lpdecide.util.tables import MAX_MAGNITUDE
from lpdecide.util.text import listing, match_name

Specs = tuple[Mapping[str, Any] | None, ...]


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredRule(Rule):
    """A rule for numeric measurements.

    ``densities`` is the source that it was made from, or else its entries in the rule file: making
    them into distributions loads scipy, which most uses of a rule do without.
    """

    densities: Line | Normals | Specs

    @cached_property
    def source(self) -> Any:
        """The densities that the rule was made from."""
        if isinstance(self.densities, tuple):
            return read_densities(dict(zip(self.classes, self.densities, strict=True)))[1]
        return self.densities

    def read(self, rows: Any, groups: Any, amounts: Any) -> Array:
        names, titles = self.measured, column_titles(rows)
        if titles is not None:
            named = all(match_name(name, titles) is not None for name in names)
            if named or len(titles) != len(names):
                columns = [named_column(rows, name, "measurements") for name in names]
            else:
                columns = [rows[title] for title in titles]
        try:
            numbers = np.asarray(rows, float) if titles is None else np.array(columns, float).T
        except (TypeError, ValueError):
            raise InputError("measurements: give numbers, with a row for each unit") from None
        if numbers.ndim < 2 and (len(names) == 1 or numbers.size in (0, len(names))):
            numbers = numbers.reshape(-1, len(names))
        if numbers.shape[1:] != (len(names),):
            raise InputError(
                f"measurements: the rule reads {len(names)} in each row ({listing(names, 3)}), "
                f"but these have the shape {numbers.shape}"
            )
        return self.read_numbers(numbers, row_number)

    def read_numbers(self, numbers: Array, place: Place) -> Array:
        """Check measurements (rows, columns). ``place`` names a row for a message."""
        if len(bad := np.argwhere(~(np.abs(numbers) <= MAX_MAGNITUDE))):
            raise InputError(
                f"{place(bad[0, 0])}: the measurement {numbers[tuple(bad[0])]:g} is not a finite "
                f"number of at most {MAX_MAGNITUDE:g} in size"
            )
        return numbers

    def evidence(self, read: Array) -> Block:
        weights = self.source.weights(read)
        # The priced table holds the prior already, so only the total must allow for it.
        totals = weights.sum(axis=1) if self.job.prior is None else weights @ self.job.prior
        return Block(weights, 1 / np.where(totals > 0, totals, 1))

    def details(self) -> dict[str, Any]:
        """The rule as fields of the JSON output."""
        return {}

    def fields(self) -> dict[str, Any]:
        specs = self.densities if isinstance(self.densities, tuple) else self.densities.specs
        if own := [name for name, spec in zip(self.classes, specs, strict=True) if spec is None]:
            raise InputError(
                f"cannot save this rule: the density of {listing(own)} is a Python function or "
                "object, and a rule file holds no code; use a scipy.stats family or a polynomial"
            )
        return {"densities": list(specs)}


def stored_specs(job: Job, fields: Mapping[str, Any]) -> Specs:
    """The densities of a rule file."""
    specs = tuple(fields["densities"])
    if len(specs) != len(job.classes) or job.shape[:2] != (1, len(specs)):
        raise ValueError("the densities do not fit the classes")
    if not all(isinstance(spec, dict) and isinstance(spec["family"], str) for spec in specs):
        raise ValueError("a density has no family")
    return specs

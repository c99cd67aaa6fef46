"""What a rule from a trial works out for each row: its potential outcomes, and untried actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lpdecide.model.sample import Covariate, Sample
from lpdecide.rules import stored
from lpdecide.rules.additive import AdditiveModel
from lpdecide.rules.calibration import softmax
from lpdecide.util.arrays import Array


class Edge(NamedTuple):
    """The action at this position was not tried beyond a ``cut`` on a numeric column."""

    action: int
    column: str
    is_above: bool
    cut: float

    def beyond(self, sample: Sample) -> Array:
        values = sample.covariates[Covariate(self.column)]
        return values > self.cut if self.is_above else values < self.cut


@dataclass(frozen=True, eq=False)
class Overlap:
    """Where a log next to never took an action: beyond ``edges``, or where its chance is low.

    The chances are the softmax of ``logits``, and are low under each action's entry of ``floors``.
    ``names`` has a numeric column for each such action, by its position.
    """

    names: Mapping[int, str]
    edges: tuple[Edge, ...]
    floors: Array
    logits: AdditiveModel | None = None

    @property
    def covariates(self) -> list[Covariate]:
        parts = self.logits.parts if self.logits else ()
        return [*(Covariate(edge.column) for edge in self.edges), *(p.covariate for p in parts)]

    def barred(self, sample: Sample) -> Array:
        """Marks each row's untried actions: (actions, rows)."""
        barred = np.zeros((len(self.floors), len(sample)), bool)
        if self.logits is not None:
            barred = softmax(self.logits(sample)) < self.floors[:, None]
        for edge in self.edges:
            barred[edge.action] |= edge.beyond(sample)
        return barred

    def untried(self, sample: Sample) -> dict[str, Array]:
        """The same as numeric columns."""
        barred = self.barred(sample)
        return {name: 1.0 * barred[at] for at, name in self.names.items()}

    def written(self) -> dict[str, Any]:
        return {
            "columns": [self.names.get(at) for at in range(len(self.floors))],
            "edges": [edge._asdict() for edge in self.edges],
            "floors": self.floors,
            **({"logits": self.logits.written()} if self.logits else {}),
        }

    @staticmethod
    def stored(fields: Any, actions: int) -> Overlap:
        """The reverse. Raises ValueError on damage."""
        listed = zip(range(actions), fields["columns"], strict=True)
        names = {at: str(name) for at, name in listed if name is not None}
        edges = tuple(
            Edge(
                int(stored.positions([edge["action"]], 1, actions)[0]),
                str(edge["column"]),
                edge["is_above"] is True,
                float(stored.array(edge["cut"])),
            )
            for edge in fields["edges"]
        )
        logits = AdditiveModel.stored(fields["logits"], actions) if "logits" in fields else None
        return Overlap(names, edges, stored.array(fields["floors"], actions), logits)


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """``regression`` predicts the potential outcomes of these ``names``."""

    names: tuple[str, ...]
    regression: AdditiveModel
    overlap: Overlap | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The numeric columns that it adds to the rows."""
        return (*self.names, *(self.overlap.names.values() if self.overlap else ()))

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        read = [part.covariate for part in self.regression.parts]
        return tuple(dict.fromkeys(read + (self.overlap.covariates if self.overlap else [])))

    def __call__(self, sample: Sample) -> Sample:
        added = dict(zip(self.names, self.regression(sample), strict=True))
        added |= self.overlap.untried(sample) if self.overlap else {}
        return replace(sample, amounts={**sample.amounts, **added})

    def written(self) -> dict[str, Any]:
        overlap = {"overlap": self.overlap.written()} if self.overlap else {}
        return {"predicts": self.names, **self.regression.written(), **overlap}

    @staticmethod
    def stored(fields: Any, actions: int) -> OutcomeModel:
        """The reverse. Raises ValueError on damage."""
        names = tuple(map(str, stored.names(fields["predicts"], "predicts")))
        overlap = Overlap.stored(fields["overlap"], actions) if "overlap" in fields else None
        return OutcomeModel(names, AdditiveModel.stored(fields, len(names)), overlap)

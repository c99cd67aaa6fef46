"""The rule that users hold."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np

from lpdecide.densities.normals import Quadric
from lpdecide.errors import InputError
from lpdecide.model.frames import floats, named_column
from lpdecide.model.sample import row_number
from lpdecide.rules import codec, cutoffs, density_words, describe
from lpdecide.rules.capacity import batch_actions
from lpdecide.rules.draws import Draws, Seed
from lpdecide.rules.parts import RuleParts
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, slices
from lpdecide.util.parallel import on_threads
from lpdecide.util.text import listing


class Rule(RuleParts):
    """A decision rule f(action | row). `matrix` is for tables, and `surfaces` for normals."""

    def probabilities(self, rows: Any, *, groups: Any = None, amounts: Any = None) -> Array:
        """The probability of each action: (rows, actions), in the order of ``actions``.

        ``rows`` holds scores or values, as the problem took them, or else measurements.
        """
        read = self.reader.read(rows, groups, amounts)
        result = np.empty((len(read), len(self.actions)))

        def fill(run: slice) -> None:
            result[run] = self.shares(self.reader.checked(read[run])).T

        self._over_runs(len(read), fill)
        return result

    def decide(
        self,
        rows: Any,
        *,
        groups: Any = None,
        amounts: Any = None,
        ids: Any = None,
        seed: Seed = None,
        draws: Any = None,
        batch: bool = False,
    ) -> Array:
        """One action for each row, drawn where the rule randomises.

        Parameters
        ----------
        rows, groups, amounts
            As for `probabilities`.
        ids : (rows,), optional
            A row's draw then depends on its id and the seed alone, whatever rows come with it.
        seed : int or numpy.random.Generator, optional
            Without ids or a seed, every call draws afresh. To repeat a series of calls without
            ids, pass them one generator: an integer would give each call the same draws.
        draws : (rows,) or the name of a column, optional
            Uniform numbers in [0, 1) to draw with, as the SQL of `to_sql` does.
        batch : bool
            Also hold each cap on a share, count, mean or total on these very rows, where it does
            not depend on the class. The rows that gain most keep their places.
        """
        reader = self.reader.in_full(scores=False) if batch else self.reader
        read = reader.read(rows, groups, amounts)
        if draws is None:
            draws = Draws.of(len(read), ids, seed)
        else:
            given = np.asarray(floats(named_column(rows, draws, "draws"), "draws"), float)
            if given.shape != (len(read),) or ids is not None or seed is not None:
                raise InputError(
                    f"draws: give one for each of the {len(read):,} rows, and no ids or seed"
                )
            draws = Draws.given(given, lambda row: f"draws, {row_number(row)}")
        if batch:
            read = reader.checked(read)
            numbers = draws.at(np.arange(len(read)))
            parts = self.shares(read), self.costs(read), reader.context(read)
            return self.named(batch_actions(self.spec, *parts, numbers))
        chosen = np.empty(len(read), np.intp)

        def fill(run: slice) -> None:
            chosen[run] = draws.choose(self.shares(self.reader.checked(read[run])), run.start)

        self._over_runs(len(read), fill)
        return self.named(chosen)

    def named(self, chosen: Array) -> Array:
        """The actions at these positions, each in its own type."""
        kinds = {type(action) for action in self.actions}
        plain = len(kinds) == 1 and kinds <= {bool, int, float}
        return (np.array(self.actions) if plain else np.fromiter(self.actions, object)).take(chosen)

    @property
    def measurements(self) -> tuple[Hashable, ...]:
        """For a table: the names of the rows of `matrix`."""
        return self.reader.measurements  # type: ignore[attr-defined]

    @property
    def matrix(self) -> Array:
        """For a table: f(action | measurement), as (measurements, actions)."""
        return self.form.matrix  # type: ignore[attr-defined]

    @property
    def discriminants(self) -> dict[Hashable, Quadric]:
        """For normal classes: each log density, plus its log prior if all have a positive one."""
        return density_words.discriminants(self)

    @property
    def surfaces(self) -> list[density_words.Surface]:
        """For normal classes: the decision surfaces that are quadrics."""
        return density_words.surfaces(self)

    @property
    def cuts(self) -> dict[Any, Any] | None:
        """``{score, cuts, actions}``, if the rule is cut-offs on one column; else None.

        A value on a cut goes with the interval above. An interval that draws has
        ``{action: probability}``. Where groups differ, each has such an entry.
        """
        return cutoffs.as_fields(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as JSON, whole or not at all. `lpdecide.load_rule` reads it."""
        codec.write(self, path)

    def to_sql(
        self,
        table: str = "scores",
        dialect: str = "postgres",
        draw: str | None = None,
        columns: Mapping[Any, str] | None = None,
    ) -> str:
        """One SELECT that gives the table's columns and ``action``.

        A row that the rule cannot decide gets NULL, or with no score the ``missing`` action.

        Parameters
        ----------
        table : str
            Its name, or ``schema.name``.
        dialect : str
            Such as ``postgres``, ``duckdb``, ``sqlite``, ``mysql`` or ``spark``.
        draw : str
            A column of uniform numbers in [0, 1), which a rule that draws needs. One that draws
            on lone rows only does without: they take the side that keeps the limits.
        columns : dict {class: column}
            The score columns, if the table does not name them as the fitted rows did.

        Examples
        --------
        >>> problem = lpd.Problem.from_joint({"ok": [0.6, 0.1], "bad": [0.1, 0.2]})
        >>> lpd.solve(problem).rule.to_sql("parts").startswith("SELECT")
        True
        """
        from lpdecide.rules.sql.translation import to_sql

        return to_sql(self, table, dialect, draw, columns)

    def describe(self) -> list[str]:
        """The rule in words, in a few printable lines."""
        return describe.lines(self)

    def to_frame(self) -> Any:
        """The rule as a table: a pandas frame, or a polars one where pandas is not installed."""
        return notebook.frame(self.reader.table(self))

    def _over_runs(self, rows: int, fill: Callable[[slice], None]) -> None:
        on_threads(fill, slices(rows, max(self.spec.shape[1:])))

    def __repr__(self) -> str:
        return f"<Rule: actions {listing(self.actions, 5)}>"

    def __str__(self) -> str:
        return "\n".join(self.describe())

    def _repr_html_(self) -> str:
        return notebook.html_table(repr(self), self.reader.table(self))


def load_rule(path: str | os.PathLike[str]) -> Rule:
    """Read a rule that `Rule.save` or ``lpdecide solve --save`` wrote. It needs no solver."""
    return Rule(**vars(codec.read(path)))

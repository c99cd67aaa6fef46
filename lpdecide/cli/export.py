"""``lpdecide export``."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from lpdecide.cli.options import score_columns
from lpdecide.cli.output import complain, say_exactly
from lpdecide.errors import InputError


def export(
    rule: Path,
    /,
    *,
    to: Literal["sql", "python"] = "sql",
    dialect: str = "postgres",
    table: str = "scores",
    draw: str | None = None,
    score: tuple[str, ...] = (),
) -> None:
    """Print a saved rule as one SELECT, or as a Python file that needs no library.

    Parameters
    ----------
    rule
        A file that solve --save wrote.
    to
        The language.
    dialect
        Such as postgres, duckdb, sqlite, mysql or spark.
    table
        The table of rows, or schema.table.
    draw
        A column of uniform numbers in [0, 1), for a rule that draws on more than lone rows.
    score
        CLASS=COLUMN, if the table does not name the scores as the fitted rows did.
    """
    from lpdecide.rules.rule import load_rule
    from lpdecide.rules.undrawn import NOTE

    loaded = load_rule(rule)
    if to == "python":
        if (dialect, table, draw) != ("postgres", "scores", None):
            raise InputError("--dialect, --table and --draw are for SQL; leave them out")
        say_exactly(loaded.to_python(score_columns(score) or None).rstrip())
        return
    say_exactly(loaded.to_sql(table, dialect, draw, score_columns(score) or None))
    if loaded.sides is not None and not draw:
        complain(NOTE)

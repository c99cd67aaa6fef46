"""What each database needs beyond the spelling that sqlglot gives it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sqlglot.dialects import Dialects

from lpdecide.util.text import find_name, fold


@dataclass(frozen=True)
class SqlDialect:
    """The defaults are those of a dialect that we know nothing about.

    Attributes
    ----------
    has_stages : bool
        Whether it takes the chain of stages in `query`.
    needs_fence : bool
        Whether it would merge the stages, and so write each value out wherever it is used.
    bad_text : str
        What a cast does with text that is no number: it ``fails``, or gives ``zero``, or there is
        a TRY_CAST that gives ``null``.
    trims : str
        What takes off outer white space: a ``pattern``, TRIM with a list of ``characters``, or
        else a plain TRIM, which knows only ``spaces``.
    has_zones : bool
        Whether it has times with a zone, which it spells in the session's own.
    collation : str or None
        One that tells all characters apart, where the default does not.
    """

    name: str
    has_stages: bool = False
    needs_fence: bool = False
    bad_text: Literal["fails", "zero", "null"] = "fails"
    trims: Literal["pattern", "characters", "spaces"] = "spaces"
    has_zones: bool = False
    collation: str | None = None

    @staticmethod
    def named(name: str) -> SqlDialect:
        known = [entry.value for entry in Dialects if entry.value]
        name = {"postgresql": "postgres"}.get(fold(name), name)
        name = known[find_name(name, known, "dialect", "export")]
        return STAGED.get(name, SqlDialect(name))


STAGED = {
    dialect.name: dialect
    for dialect in (
        SqlDialect("postgres", True, needs_fence=True, trims="characters", has_zones=True),
        SqlDialect("duckdb", True, bad_text="null", trims="pattern", has_zones=True),
        SqlDialect("sqlite", True, needs_fence=True, bad_text="zero", trims="characters"),
        SqlDialect(
            "mysql",
            True,
            needs_fence=True,
            bad_text="zero",
            trims="pattern",
            collation="utf8mb4_bin",
        ),
        SqlDialect("spark", True, bad_text="null", trims="pattern", has_zones=True),
        SqlDialect("databricks", True, bad_text="null", trims="pattern", has_zones=True),
        SqlDialect("bigquery", True, bad_text="null", trims="pattern"),
        SqlDialect("snowflake", True, trims="characters"),
        SqlDialect("redshift", True),
        SqlDialect("trino", True, bad_text="null", trims="pattern"),
        SqlDialect("presto", True, bad_text="null", trims="pattern"),
        SqlDialect("athena", True, bad_text="null", trims="pattern"),
        SqlDialect("clickhouse", True),
    )
}

"""The commands that help to write a case: ``example`` and ``schema``."""

from __future__ import annotations

import os
from pathlib import Path

from lpdecide.cli.output import say, say_json
from lpdecide.errors import InputError
from lpdecide.util.atomic import write_text
from lpdecide.util.text import find_name

_EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name: str | None = None, /) -> None:
    """Write a starter case to NAME.yaml, or list the starters.

    Parameters
    ----------
    name
        The starter to write.
    """
    starters = sorted(_EXAMPLES.glob("*.yaml"))
    if name is None:
        about = (path.read_text("utf-8").partition("\n")[0].lstrip("# ") for path in starters)
        say(*(f"{path.stem:<15} {line}" for path, line in zip(starters, about, strict=True)))
        return
    case = starters[find_name(name, [path.stem for path in starters], "example", "example")]
    files = sorted(_EXAMPLES.glob(f"{case.stem}.*"))
    for file in files:
        if os.path.lexists(file.name):
            raise InputError(f"{file.name} is here already, and is not overwritten")
    for file in files:
        write_text(file.name, file.read_text("utf-8"))
    say(f"wrote {' and '.join(file.name for file in files)}; now run: lpdecide solve {case.name}")


def schema() -> None:
    """Print the JSON Schema of a case file."""
    from lpdecide.files.schema import CaseFile

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    say_json(dialect | CaseFile.model_json_schema(), indent=2)

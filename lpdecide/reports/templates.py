"""The templates of the pages, which escape all that they are given."""

from __future__ import annotations

from pathlib import Path

import jinja2

from lpdecide.util.text import printable


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _printable(value: object) -> object:
    """Control characters in names are spelt out. The template's own markup is left as it is."""
    return value if hasattr(value, "__html__") else printable(value)

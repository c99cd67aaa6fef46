"""Turn a plot into a picture, without pyplot."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lpdecide.errors import InputError
from lpdecide.plot.style import own_axes
from lpdecide.util.atomic import atomic_path
from lpdecide.util.text import printable

Plot = Callable[[Any, Axes], Axes]

# For each format, the metadata that leaves out the time of writing.
_FORMATS: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def picture(plot: Plot, subject: Any, kind: str) -> bytes:
    """The contents of a png, svg or pdf file."""
    ax, contents = own_axes(Figure), io.BytesIO()
    plot(subject, ax)
    assert isinstance(ax.figure, Figure)
    # Names too long for the layout still fit, since the picture grows to hold them. The filter
    # holds for this module's calls alone.
    warnings.filterwarnings("ignore", "constrained_layout not applied", module=__name__)
    ax.figure.savefig(contents, format=kind, dpi=130, metadata=_FORMATS[kind], bbox_inches="tight")
    return contents.getvalue()


def save(plot: Plot, subject: Any, path: str | os.PathLike[str]) -> None:
    """Write a plot to a file, whole or not at all.

    Parameters
    ----------
    plot : function
        One of the functions of `lpdecide.plot`, such as `frontier`.
    subject
        What that function draws.
    path : path
        It ends in ``.png``, ``.svg`` or ``.pdf``.
    """
    kind = Path(path).suffix.lower()[1:]
    if kind not in _FORMATS:
        raise InputError(f"cannot write {printable(path)}: end the name in .png, .svg or .pdf")
    contents = picture(plot, subject, kind)
    with atomic_path(path) as scratch:
        scratch.write_bytes(contents)

"""The look that the plots share. Colour never tells two things apart by itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter

from lpdecide.errors import InputError
from lpdecide.plot.fonts import families, labels, wrapped
from lpdecide.util.text import percent

Subject = TypeVar("Subject")

# Okabe and Ito's palette, made for readers with any kind of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#F0E442")
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
INK, GREY = "#1A1A1A", "#8C8C8C"
# The counts share no factor with that of the colours, so the pairs are slow to repeat.
_HATCHES = ("", "//", "\\\\", "xx", "--", "||", "++", "oo")
_DASHES = ("-", "--", "-.", ":")

# The id of a figure that was made here, and that a plot with many rows may therefore enlarge.
_OURS = "lpdecide"

STAR: dict[str, Any] = {
    "clip_on": False,
    "marker": "*",
    "ms": 16,
    "mfc": ORANGE,
    "mec": INK,
    "ls": "",
    "zorder": 5,
}


def expect(subject: object, kind: type[Subject], plot: str) -> Subject:
    """The subject, if it is of the kind that the plot draws."""
    if not isinstance(subject, kind):
        raise InputError(f"{plot}: expected a {kind.__name__}, not a {type(subject).__name__}")
    return subject


def own_axes(new_figure: Callable[..., Figure]) -> Axes:
    """The axes of a new figure."""
    figure = new_figure(figsize=(7.2, 4.4), layout="constrained")
    figure.set_gid(_OURS)
    return figure.add_subplot()


def resize(ax: Axes, width: float, height: float) -> None:
    """In inches. A figure that the user made keeps its size."""
    if isinstance(ax.figure, Figure) and ax.figure.get_gid() == _OURS:
        ax.figure.set_size_inches(width, height)


@contextmanager
def canvas(ax: Axes | None, title: str) -> Iterator[Axes]:
    """The axes to draw on. Afterwards they get the title, and fonts for the names on them."""
    if ax is None:
        from matplotlib import pyplot

        ax = own_axes(pyplot.figure)
    yield ax
    ax.set_title(wrapped(title), loc="left", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(families())


def name_axes(ax: Axes, across: str, up: str) -> None:
    ax.set_xlabel(wrapped(across, 60))
    ax.set_ylabel(wrapped(up, 42))


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Beside the axes, where it hides nothing. The texts must be escaped already."""
    # matplotlib leaves out an entry that starts with an underscore.
    texts = [f" {text}" if text.startswith("_") else text for _, text in entries]
    ax.legend(
        [handle for handle, _ in entries],
        texts,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize=9 if len(entries) < 16 else 7,
        handleheight=1.5,
        ncols=1 + len(entries) // 22,
    )


def area_legend(handles: Sequence[Any], names: Sequence[object]) -> list[tuple[Any, str]]:
    """The entries of the areas that were drawn."""
    return [(area, name) for area, name in zip(handles, labels(names), strict=True) if area]


def percentages() -> FuncFormatter:
    return FuncFormatter(lambda value, _: percent(round(value, 15)))


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "ls": _DASHES[index % len(_DASHES)], "lw": 2}


def area_style(index: int, strength: float) -> dict[str, Any]:
    """A tint of a colour with a hatch of its own."""
    ink = 1 - np.array(to_rgb(COLOURS[index % len(COLOURS)]))
    return {
        "facecolor": tuple(1 - strength * ink),
        "edgecolor": tuple(1 - min(1, 2.2 * strength) * ink),
        "hatch": _HATCHES[index % len(_HATCHES)],
        "linewidth": 0,
    }


def stack(ax: Axes, edges: Any, shares: Any, strength: float, lane: Any = (0, 1)) -> list[Any]:
    """Fill each interval between the edges with its shares, (intervals, kinds), one on another.

    ``lane`` is the part of the axes' height to fill. A kind with no share has None for its area.
    """
    levels = np.pad(np.cumsum(shares, axis=1), ((0, 0), (1, 0)))
    levels = lane[0] + (lane[1] - lane[0]) * np.repeat(levels, 2, axis=0)
    across, place = np.repeat(edges, 2)[1:-1], ax.get_xaxis_transform()
    return [
        ax.fill_between(across, *levels.T[at : at + 2], transform=place, **area_style(at, strength))
        if column.any()
        else None
        for at, column in enumerate(np.transpose(shares))
    ]

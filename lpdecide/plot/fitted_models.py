"""Pictures of fitted classifiers: a tree's questions, and any model's regions in the plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lpdecide.errors import InputError
from lpdecide.plot import style
from lpdecide.plot.fonts import labels, wrapped
from lpdecide.plot.plane import MOST_STRETCH, draw_regions

_GRID, _MOST_DOTS, _MOST_DEPTH = 300, 2_000, 6
_MARKERS = "os^vDP*X"


def regions(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """The class that a fitted classifier of two features gives each point of the plane.

    Parameters
    ----------
    model : classifier
        One of `lpdecide.classifiers`, or any other with ``classes_`` and ``predict``.
    X : array or frame (rows, 2)
        The rows to show, which also set the range of the axes.
    y : (rows,), optional
        Their classes.
    ax : matplotlib Axes, optional
    """
    rows = np.asarray(X, float)
    if (
        not hasattr(model, "classes_")
        or rows.ndim != 2
        or rows.shape[1] != 2
        or not np.isfinite(rows).all()
    ):
        raise InputError("regions: give a fitted classifier, and rows of two numeric features")
    classes, names = model.classes_.tolist(), list(getattr(X, "columns", ["x0", "x1"]))
    room = 0.08 * np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1)
    across, up = np.meshgrid(
        *np.linspace(rows.min(axis=0) - room, rows.max(axis=0) + room, _GRID).T
    )
    grid: Any = np.column_stack([across.ravel(), up.ravel()])
    grid = type(X)(dict(zip(names, grid.T, strict=True))) if hasattr(X, "columns") else grid
    shares = 1.0 * (np.asarray(model.predict(grid))[:, None] == model.classes_)
    costs = -model.predict_proba(grid) if hasattr(model, "predict_proba") else None
    with style.canvas(ax, f"The regions of {type(model).__name__}") as ax:
        areas = draw_regions(ax, across, up, shares, classes, 0.2, costs)
        entries = [(area, f"decide {name}") for area, name in areas]
        some = slice(None, None, 1 + len(rows) // _MOST_DOTS)
        kinds = {"a row": np.ones(len(rows), bool)}
        if y is not None:
            named = zip(labels(classes), classes, strict=True)
            kinds = {f"class {name}": np.asarray(y) == value for name, value in named}
        for at, (name, mine) in enumerate(kinds.items()):
            marker, colour = _MARKERS[at % len(_MARKERS)], style.COLOURS[at % len(style.COLOURS)]
            x1, x2 = rows[some][mine[some]].T
            (dots,) = ax.plot(x1, x2, marker, ms=4, mec=style.INK, mew=0.4, mfc=colour)
            entries.append((dots, name))
        if room.max() < MOST_STRETCH * room.min():
            ax.set_aspect("equal")
        style.name_axes(ax, *map(str, names))
        style.legend(ax, entries)
    return ax


def tree(
    model: Any,
    ax: Axes | None = None,
    *,
    feature_names: Sequence[str] | None = None,
    max_depth: int = 4,
) -> Axes:
    """A fitted `lpdecide.classifiers.DecisionTree`. The answer yes leads to the left.

    Parameters
    ----------
    model : DecisionTree
    ax : matplotlib Axes, optional
    feature_names : sequence of str, optional
    max_depth : int
        Deeper questions are left out. At most 6.
    """
    if not hasattr(model, "nodes_") or max_depth not in range(1, _MOST_DEPTH + 1):
        raise InputError(
            f"tree: give a fitted DecisionTree, and a max_depth from 1 to {_MOST_DEPTH}"
        )
    nodes, texts = model.nodes_, model.node_texts(feature_names, digits=3, max_terms=2)
    ends: list[int] = []

    def placed(at: int, ax: Axes) -> float:
        """Draw a node and those below it, and give its place across."""
        node = nodes[at]
        name, _, counts = texts[at].rpartition(" (")
        text = wrapped(texts[at], 18) if node.children else f"{wrapped(name, 18)}\n({counts}"
        look = {"facecolor": "white", "edgecolor": style.INK}
        if node.children and node.depth < max_depth:
            below = [placed(child, ax) for child in node.children]
            across = float(np.mean(below))
            for answer, end in zip(("yes", "no"), below, strict=True):
                ax.plot([across, end], [-node.depth, -node.depth - 1], color=style.GREY, lw=1)
                backing = {"facecolor": "white", "lw": 0, "pad": 1}
                ax.text(
                    (across + end) / 2,
                    -node.depth - 0.5,
                    answer,
                    size=8,
                    ha="center",
                    va="center",
                    bbox=backing,
                )
        else:
            across = len(ends)
            ends.append(at)
            if node.children:
                text = f"{node.counts.sum():,} rows,\nmore questions"
            else:
                look["facecolor"] = style.area_style(int(node.counts.argmax()), 0.3)["facecolor"]
        ax.text(
            across,
            -node.depth,
            text,
            size=8,
            ha="center",
            va="center",
            bbox={"boxstyle": "round", **look},
        )
        return across

    with style.canvas(ax, "The tree") as ax:
        placed(0, ax)
        depth = min(model.depth_, max_depth)
        ax.set(xlim=(-0.6, len(ends) - 0.4), ylim=(-depth - 0.4, 0.4))
        ax.set_axis_off()
        style.resize(ax, max(4, 1.25 * len(ends)), 1 + 0.9 * depth)
    return ax

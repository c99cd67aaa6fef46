"""The regions of a rule in a plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch

from lpdecide import tolerances as tol
from lpdecide.densities.normals import Normals
from lpdecide.plot import style
from lpdecide.plot.fonts import labels
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array

GRID, MOST_STRETCH = 400, 10


def draw_regions(
    ax: Axes,
    across: Array,
    up: Array,
    shares: Array,
    actions: Sequence[Any],
    strength: float,
    costs: Array | None = None,
) -> list[tuple[Any, str]]:
    """Shade each point of a grid by its likeliest action. ``shares`` is (points, actions).

    ``costs``, of the same shape, place each boundary between the points, which makes it smooth.
    """
    usual, entries = shares.argmax(axis=1).reshape(across.shape), []
    for action in np.unique(usual):
        look, inside = style.area_style(action, strength), usual == action
        signed = np.where(inside, 1.0, -1.0)
        if costs is not None and not inside.all():
            margin = np.abs(np.delete(costs, action, axis=1).min(axis=1) - costs[:, action])
            scaled = np.maximum(margin / (margin.max() or 1), tol.DIFFERENCED)
            signed *= scaled.reshape(signed.shape)
        region = ax.contourf(across, up, signed, [0, 2], colors=[look["facecolor"]])
        # Each region's outline is traced once, and drawn as a patch so that its hatch has a colour.
        (outline,) = region.get_paths()
        region.remove()
        entries.append((ax.add_patch(PathPatch(outline, **look)), labels(actions)[action]))
        if not inside.all():
            ax.contour(across, up, signed, [0], colors=style.INK, linewidths=0.8)
    return entries


def draw_normals(rule: Rule, source: Normals, ax: Axes) -> None:
    """The regions for two features, with each class's mean and the ellipse that holds 90% of it."""
    across, up = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in source.plot_range().T))
    points = np.column_stack([across.ravel(), up.ravel()])
    shares, costs = rule.probabilities(points), rule.costs(points).T
    entries = draw_regions(ax, across, up, shares, rule.actions, 0.25, costs)
    # Features in very different units would leave a sliver on equal axes.
    if max(spans := np.ptp(points, axis=0)) < MOST_STRETCH * min(spans):
        ax.set_aspect("equal")
    turn = np.linspace(0, 2 * np.pi, 120)
    circle = np.sqrt(-2 * np.log(0.1)) * np.array([np.cos(turn), np.sin(turn)])
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    for name, mean, factor in zip(labels(rule.classes), source.means, source.factors, strict=True):
        (ring,) = ax.plot(*(mean[:, None] + factor @ circle), color=style.INK, ls="--", lw=1)
        (centre,) = ax.plot(*mean, "+", color=style.INK)
        ax.annotate(name, mean, (4, 5), textcoords="offset points", size=9, bbox=backing)
    style.name_axes(ax, *rule.reader.measured)
    style.legend(ax, [*entries, (centre, "a class's mean"), (ring, "90% of a class")])

"""The regions of a rule in a plane."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch

from lpdecide.densities.distributions.normals import Normals
from lpdecide.plot import style
from lpdecide.plot.names import labels
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names

GRID = 400


def draw_regions(
    ax: Axes, across: Array, up: Array, shares: Array, actions: Names, strength: float
) -> list[tuple[Any, str]]:
    """Shade each point of a grid by its likeliest action. ``shares`` is (points, actions)."""
    usual, entries = shares.argmax(axis=1).reshape(across.shape), []
    for action in np.unique(usual):
        look, inside = style.area_style(action, strength), (usual == action).astype(float)
        region = ax.contourf(across, up, inside, [0.5, 1.5], colors=[look["facecolor"]])
        # Each region's outline is traced once, and drawn as a patch so that its hatch has a colour.
        (outline,) = region.get_paths()
        region.remove()
        entries.append((ax.add_patch(PathPatch(outline, **look)), labels(actions)[action]))
        if not inside.all():
            ax.contour(across, up, inside, [0.5], colors=style.INK, linewidths=0.8)
    return entries


def draw_normals(rule: Rule, source: Normals, ax: Axes) -> None:
    """The regions for two features, with each class's mean and the ellipse that holds 90% of it."""
    across, up = np.meshgrid(*(np.linspace(low, high, GRID) for low, high in source.plot_range().T))
    shares = rule.probabilities(np.column_stack([across.ravel(), up.ravel()]))
    entries = draw_regions(ax, across, up, shares, rule.actions, 0.25)
    turn = np.linspace(0, 2 * np.pi, 120)
    circle = np.sqrt(-2 * np.log(0.1)) * np.array([np.cos(turn), np.sin(turn)])
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    for name, mean, factor in zip(labels(rule.classes), source.means, source.factors, strict=True):
        (ring,) = ax.plot(*(mean[:, None] + factor @ circle), color=style.INK, ls="--", lw=1)
        (centre,) = ax.plot(*mean, "+", color=style.INK)
        ax.annotate(name, mean, (4, 5), textcoords="offset points", size=9, bbox=backing)
    style.name_axes(ax, *rule.reader.measured)
    style.legend(ax, [*entries, (centre, "a class's mean"), (ring, "90% of a class")])

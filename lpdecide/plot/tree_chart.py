"""A tree as a chart for a wall, and its value against its number of leaves."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lpdecide.errors import InputError
from lpdecide.model.tree_size import Subject
from lpdecide.plot import style
from lpdecide.plot.fonts import wrapped
from lpdecide.results.objective_words import is_rate, objective_title
from lpdecide.results.solution import Solution
from lpdecide.rules.forms import Tree, tree_words
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.tree_nodes import Leaf, Node, depth_of, leaves_of
from lpdecide.util.text import shown

# In inches: the width of one answer, that of a leaf, and the height of a leaf.
_STEP, _LEAF, _HEIGHT = 1.9, 2.9, 0.72


def draw_tree(rule: Rule, ax: Axes) -> None:
    """It reads from left to right, so that any number of leaves fits a page's width."""
    assert isinstance(rule.form, Tree)
    root = rule.form.root
    depth, count = depth_of(root), len(leaves_of(root))
    style.resize(ax, _STEP * depth + _LEAF + 0.4, _HEIGHT * count + 0.7)
    ax.set(xlim=(-0.1, _STEP * depth + _LEAF), ylim=(count - 0.5, -0.5))
    ax.set_axis_off()
    _draw_node(ax, rule.spec, root, frozenset(), 0, depth, 0)


def _draw_node(
    ax: Axes,
    spec: RuleSpec,
    node: Node,
    filled: frozenset[Subject],
    level: int,
    depth: int,
    first: int,
) -> float:
    """Its leaves take the lines from ``first`` on. Returns the height at which it is entered."""
    if isinstance(node, Leaf):
        left, tint = _STEP * depth, style.area_style(node.action, 0.25)["facecolor"]
        ax.plot([_STEP * level, left], [first, first], color=style.GREY, lw=1.2)
        ax.fill_between([left, left + _LEAF], first - 0.44, first + 0.44, color=tint, lw=0)
        rows, rates = tree_words.about(node, spec)
        action = wrapped(shown(spec.actions[node.action], 24))
        ax.text(left + 0.08, first - 0.2, action, va="center", weight="bold", fontsize=11)
        ax.text(left + _LEAF - 0.08, first - 0.2, rows, va="center", ha="right", fontsize=8)
        ax.text(left + 0.08, first + 0.18, wrapped(rates, 48), va="center", fontsize=8)
        return first
    left, heights = _STEP * level, []
    for answer, branch, known in tree_words.branches(node, spec, filled):
        height = _draw_node(ax, spec, branch, known, level + 1, depth, first)
        ax.plot([left, left + _STEP], [height, height], color=style.GREY, lw=1.2)
        ax.text(left + 0.07, height - 0.04, wrapped(shown(answer, 70), 24), va="bottom", fontsize=9)
        heights.append(height)
        first += len(leaves_of(branch))
    ax.plot([left, left], heights, color=style.GREY, lw=1.2)
    return sum(heights) / 2


def leaves(solution: Solution, ax: Axes | None = None) -> Axes:
    """The value of the best tree against its number of leaves, under the best rule of any form.

    Parameters
    ----------
    solution : Solution
        Of a solve with ``tree``. Each smaller tree takes another solve.
    ax : matplotlib Axes, optional
    """
    cost = style.expect(solution, Solution, "leaves").tree_cost
    if cost is None:
        raise InputError("leaves: this plot is for a tree; solve with tree")
    values = {count: x for count, x in solution.value_by_leaves.items() if x is not None}
    rows = ", on the fitted rows" if solution.problem.labelled else ""
    with style.canvas(ax, f"What each further leaf is worth{rows}") as ax:
        (curve,) = ax.plot(list(values), list(values.values()), "o-", color=style.BLUE)
        (ours,) = ax.plot(cost.leaves, solution.value or 0, **style.STAR)
        best = ax.axhline(solution.unrestricted_value or 0, color=style.GREY, ls="--")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        if is_rate(solution):
            ax.yaxis.set_major_formatter(style.percentages())
        style.name_axes(ax, "the most leaves allowed", objective_title(solution))
        ax.grid(alpha=0.25)
        names = "the best tree found", "this tree", "the best rule\nwithout a tree"
        style.legend(ax, list(zip((curve, ours, best), names, strict=True)))
    return ax

"""Write a tree as indented text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpdecide.classifiers.base import Ints
from lpdecide.classifiers.tree.nodes import Node, Polynomial, Question, SingleFeature


def node_texts(
    nodes: list[Node],
    winners: Ints,
    classes: Sequence[str],
    features: Sequence[str],
    digits: int,
    max_terms: int | None,
) -> list[str]:
    """For each node: its question, or its class in ``winners`` and its row counts."""
    return [
        f"{classes[winner]} ({node.counts[winner]} of {node.counts.sum()})"
        if node.question is None
        else _question(node.question, features, digits, max_terms)
        for node, winner in zip(nodes, winners, strict=True)
    ]


def indented(nodes: list[Node], texts: Sequence[str]) -> str:
    """A line for each node, under the question that leads to it."""
    lines = []
    stack = [(0, "")]
    while stack:
        place, answer = stack.pop()
        stack += zip(nodes[place].children[::-1], ("no: ", "yes: "), strict=False)
        lines.append("|  " * (nodes[place].depth - 1) + answer + texts[place])
    return "\n".join(lines)


def _question(question: Question, names: Sequence[str], digits: int, most: int | None) -> str:
    score, cut = question.score, question.cut
    if isinstance(score, SingleFeature):
        return f"{names[score.feature]} <= {cut:.{digits}g}?"
    if score.quadratic is None:
        terms = _linear_terms(score, [names[feature] for feature in score.features])
        cut += float(score.centre @ (score.linear / score.spread))
    else:
        # Multiplied out, the terms would cancel to more digits than are shown.
        factors = [
            f"({names[feature]}{_signed(-centre, digits)})"
            for feature, centre in zip(score.features, score.centre, strict=True)
        ]
        terms = _linear_terms(score, factors) + [
            (
                abs(weight := score.quadratic[i, j] * (1 if i == j else 2)),
                weight / (score.spread[i] * score.spread[j]),
                f"{factors[i]}^2" if i == j else f"{factors[i]}*{factors[j]}",
            )
            for i, j in zip(*np.triu_indices(len(factors)), strict=True)
        ]
    shown = sorted(terms, reverse=True)[:most]
    (_, first, leading), *others = shown
    text = f"{first:.{digits}g}*{leading}"
    text += "".join(f"{_signed(coefficient, digits)}*{factor}" for _, coefficient, factor in others)
    if len(shown) < len(terms):
        text += f" + ... ({len(terms) - len(shown)} more)"
    return f"{text} <= {cut:.{digits}g}? [{question.rule}]"


def _linear_terms(score: Polynomial, factors: list[str]) -> list[tuple[float, float, str]]:
    """Return each term's influence, its coefficient in the feature's own units, and its factor."""
    return list(zip(np.abs(score.linear), score.linear / score.spread, factors, strict=True))


def _signed(number: float, digits: int) -> str:
    return f" {'-' if number < 0 else '+'} {abs(number):.{digits}g}"

"""A tree in words: each answer on a line, with the answers that follow it indented."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpdecide.model.sample import PREFIX, Covariate
from lpdecide.model.tree_size import Subject
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.tree_nodes import Leaf, Node, Question, Split
from lpdecide.util.text import figure, shown

_MOST_RATES = 3


def title_of(subject: Subject, spec: RuleSpec) -> str:
    if isinstance(subject, Covariate):
        return subject.column
    return (spec.inputs.raw or spec.score_titles)[subject] or f"{PREFIX}{spec.classes[subject]}"


class Branch(NamedTuple):
    """``filled`` are the columns whose empty cells went another way, here or above."""

    answer: str
    node: Node
    filled: frozenset[Subject]


def branches(split: Split, spec: RuleSpec, filled: frozenset[Subject]) -> list[Branch]:
    """Yes, and then no."""
    question, found = split.question, []
    # A row with no score is decided apart.
    may_be_empty = isinstance(question.subject, Covariate) and question.subject not in filled
    says_so = may_be_empty and (question.cut is not None or question.values)
    sides = zip(_answers(question, spec), (split.yes, split.no), (True, False), strict=True)
    for answer, node, is_yes in sides:
        if is_yes == question.empty_is_yes:
            found.append(Branch(f"{answer}, or empty" if says_so else answer, node, filled))
        else:
            found.append(Branch(answer, node, filled | {question.subject}))
    return found


def _answers(question: Question, spec: RuleSpec) -> tuple[str, str]:
    name = shown(title_of(question.subject, spec))
    if question.cut is not None:
        cut = f"{question.cut:,.15g}"
        return f"{name} <= {cut}", f"{name} > {cut}"
    if question.values:
        *others, last = map(shown, question.values)
        listed = f"{', '.join(others)} or {last}" if others else last
        return f"{name} is {listed}", f"{name} is anything else"
    return f"{name} is empty", f"{name} is not empty"


def about(leaf: Leaf, spec: RuleSpec) -> tuple[str, str]:
    """A leaf's rows, and its rates."""
    rows = f"{figure(leaf.rows, 7)} row{'s' * (leaf.rows != 1)}"
    if not spec.classes:
        sign = 1 if spec.payoff.is_loss else -1
        shown_at = sorted(np.argsort(np.multiply(sign, leaf.rates), kind="stable")[:_MOST_RATES])
        means = ["unknown" if np.isnan(rate) else figure(rate, 3) for rate in leaf.rates]
        listed = (f"{shown(spec.actions[at])} {means[at]}" for at in shown_at)
        return rows, f"{spec.payoff.word} if {', '.join(listed)}"
    shown_at = sorted(np.argsort(np.negative(leaf.rates), kind="stable")[:_MOST_RATES])
    return rows, ", ".join(f"{leaf.rates[at]:.1%} {shown(spec.classes[at])}" for at in shown_at)


def lines(node: Node, spec: RuleSpec, filled: frozenset[Subject] = frozenset()) -> list[str]:
    def decided(leaf: Leaf) -> str:
        return f"{shown(spec.actions[leaf.action])}  ({'; '.join(about(leaf, spec))})"

    if isinstance(node, Leaf):
        return [f"always: {decided(node)}"]
    found = []
    for answer, branch, known in branches(node, spec, filled):
        if isinstance(branch, Leaf):
            found.append(f"if {answer}: {decided(branch)}")
        else:
            found += [f"if {answer}:", *(f"  {line}" for line in lines(branch, spec, known))]
    return found


def paths(
    node: Node, spec: RuleSpec, filled: frozenset[Subject] = frozenset()
) -> Iterator[list[str]]:
    """The answers on the way to each leaf."""
    if isinstance(node, Leaf):
        yield []
        return
    for answer, branch, known in branches(node, spec, filled):
        step = f"({answer})" if "," in answer else answer
        yield from ([step, *rest] for rest in paths(branch, spec, known))

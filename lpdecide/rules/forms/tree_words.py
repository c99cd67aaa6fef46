"""A tree in words: each answer on a line, with the answers that follow it indented."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdecide.model.sample import PREFIX, Covariate
from lpdecide.model.tree_size import Subject
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.tree_nodes import Leaf, Node, Question
from lpdecide.util.text import figure, shown

_MOST_RATES = 3


def title_of(subject: Subject, spec: RuleSpec) -> str:
    if isinstance(subject, Covariate):
        return subject.column
    return (spec.inputs.raw or spec.score_titles)[subject] or f"{PREFIX}{spec.classes[subject]}"


def answers(question: Question, spec: RuleSpec) -> tuple[str, str]:
    """What holds on the yes branch, and on the no branch."""
    name = shown(title_of(question.subject, spec))
    if question.cut is not None:
        cut = f"{question.cut:,.15g}"
        yes, no = f"{name} <= {cut}", f"{name} > {cut}"
    elif question.values:
        *others, last = map(shown, question.values)
        listed = f"{', '.join(others)} or {last}" if others else last
        yes, no = f"{name} is {listed}", f"{name} is anything else"
    else:
        return f"{name} is empty", f"{name} is not empty"
    if not isinstance(question.subject, Covariate):  # A row with no score is decided apart.
        return yes, no
    return (f"{yes}, or empty", no) if question.empty_is_yes else (yes, f"{no}, or empty")


def about(leaf: Leaf, spec: RuleSpec) -> tuple[str, str]:
    """A leaf's rows, and its rates."""
    rows = f"{figure(leaf.rows, 7)} row{'s' * (leaf.rows != 1)}"
    if not spec.classes:
        sign = 1 if spec.payoff.is_loss else -1
        shown_at = sorted(np.argsort(np.multiply(sign, leaf.rates), kind="stable")[:_MOST_RATES])
        listed = (f"{shown(spec.actions[at])} {figure(leaf.rates[at], 3)}" for at in shown_at)
        return rows, f"{spec.payoff.word} if {', '.join(listed)}"
    shown_at = sorted(np.argsort(np.negative(leaf.rates), kind="stable")[:_MOST_RATES])
    return rows, ", ".join(f"{leaf.rates[at]:.1%} {shown(spec.classes[at])}" for at in shown_at)


def lines(node: Node, spec: RuleSpec) -> list[str]:
    def decided(leaf: Leaf) -> str:
        return f"{shown(spec.actions[leaf.action])}  ({'; '.join(about(leaf, spec))})"

    if isinstance(node, Leaf):
        return [f"always: {decided(node)}"]
    found = []
    for answer, branch in zip(answers(node.question, spec), (node.yes, node.no), strict=True):
        if isinstance(branch, Leaf):
            found.append(f"if {answer}: {decided(branch)}")
        else:
            found += [f"if {answer}:", *(f"  {line}" for line in lines(branch, spec))]
    return found


def paths(node: Node, spec: RuleSpec) -> Iterator[list[str]]:
    """The answers on the way to each leaf."""
    if isinstance(node, Leaf):
        yield []
        return
    for answer, branch in zip(answers(node.question, spec), (node.yes, node.no), strict=True):
        step = f"({answer})" if "," in answer else answer
        yield from ([step, *rest] for rest in paths(branch, spec))

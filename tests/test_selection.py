"""A new family is one class and one pick. Everything that is built on families then works."""

from dataclasses import replace

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide import selection
from lpdecide.learning.candidates import Candidate, ModelledFamily
from lpdecide.learning.plain import PlainThresholds
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal
from lpdecide.rules.spec import RuleSpec
from tests.data import labelled

SCORES, LABELS = labelled(3_000, 2, 0)
CUTS = np.arange(1, 20) / 20


def at_cut(cut):
    problem = lpd.Problem.from_scores([0.0, 1.0], loss=[[0, cut], [1 - cut, 0]])
    return lpd.solve(problem).rule


RULES = [at_cut(cut) for cut in CUTS]


class RoundCuts(ModelledFamily):
    """One cut-off, at a multiple of 5%. Its model takes the scores at their word."""

    def best(self, goal, program, start):
        features, sample = self.problem.features, self.problem.scores.sample()
        modelled, found = features.block(sample), []
        for rule in RULES:
            shares = rule.shares(sample)
            if program.meets(expected := modelled.tally(shares, 1)):
                counted = features.truth(sample).tally(shares, 1)
                rule = replace(rule, spec=RuleSpec.of(self.problem, Goal()))
                how = "enumerate", "round cut-offs", program.first_duals()
                found.append(Candidate(counted, None, False, *how, rule=rule, expected=expected))
        if not found:
            raise NoRule(proved=False)
        return min(found, key=lambda one: program.value(program.activity(one.expected)))

    def constant(self, action):
        return PlainThresholds(self.problem).constant(action)

    def mixed(self, rules, weights):
        return PlainThresholds(self.problem).mixed(rules, weights)


@pytest.fixture
def round_cuts(monkeypatch):
    monkeypatch.setattr(selection, "family_for", lambda problem, goal: RoundCuts)


def is_round(rule):
    return any(np.array_equal(rule.decide(SCORES), other.decide(SCORES)) for other in RULES)


@pytest.mark.parametrize("objective", ["bayes", "maximin", "maximize f1(1)", "maximize macro_f1"])
def test_the_reductions_work_on_a_new_family(objective, round_cuts):
    problem, limit = lpd.Problem.from_scores(SCORES, gain=np.eye(2)), "share(1) <= 40%"
    results = [lpd.evaluate(rule, problem, objective, limit) for rule in RULES]
    solution = lpd.solve(problem, objective, limit)
    assert is_round(solution.rule)
    assert solution.value == pytest.approx(max(x.value for x in results if x.limits[0].met))


@pytest.mark.parametrize("confidence", ["fitted", "average", 0.9])
def test_labels_correct_and_test_a_new_family(confidence, round_cuts):
    problem = lpd.Problem.from_scores(SCORES, labels=LABELS)
    solution = lpd.solve(problem, limits="miss(1) <= 8%", confidence=confidence)
    assert is_round(solution.rule)
    assert 0.03 < solution.limits[0].value <= 0.08
    assert solution.held_out.value == pytest.approx(solution.value, abs=0.02)

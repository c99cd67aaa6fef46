"""Capacities and budgets that clash are proved to, whatever is known of the truth."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.learning import priced
from lpdecide.model.sources import Scores
from tests.data import labelled

ROWS = 900
SCORES, LABELS = labelled(ROWS, 3, 0)
RANDOM = np.random.default_rng(0)
COST, GROUP = RANDOM.lognormal(size=ROWS), RANDOM.choice(["x", "y"], ROWS)
CAPACITIES = [f"share({action}) <= 30%" for action in range(3)]
BUDGET = ["share(0) >= 50%", "mean(spend) <= 0.1"]
KINDS = {
    "labelled": {"labels": LABELS},
    "blind": {"groups": {"g": GROUP}, "blind": "g"},
    "partly labelled": {"labels": np.where(np.arange(ROWS) % 2, LABELS, None)},
}


def conflict(limits, kind, **settings):
    stakes = {"amounts": {"cost": COST}, "quantities": {"spend": {0: "cost"}}}
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(lpd.Problem.from_scores(SCORES, **stakes, **kind), limits=limits, **settings)
    return caught.value


@pytest.fixture(autouse=True)
def a_model_of_only_some_rows(monkeypatch):
    monkeypatch.setattr(priced, "WORKING_ROWS", 400)
    monkeypatch.setattr(priced, "_ROWS_PER_STRATUM", 200)


@pytest.mark.parametrize("kind", [*KINDS.values(), {"labels": LABELS, "prior": [0.2, 0.3, 0.5]}])
def test_capacities_that_sum_to_less_than_all_clash(kind):
    error = conflict(CAPACITIES, kind)
    assert [clash.reachable for clash in error.conflict] == pytest.approx([0.4] * 3, abs=1e-12)
    assert "the best possible is 40%" in str(error)


@pytest.mark.parametrize("kind", KINDS)
def test_a_budget_reaches_just_the_cheapest_rows(kind):
    spent = np.append(0, np.sort(COST).cumsum()) / ROWS
    expected = [np.interp(0.1, spent, np.linspace(0, 1, ROWS + 1)), spent[ROWS // 2]]
    found = [clash.reachable for clash in conflict(BUDGET, KINDS[kind]).conflict]
    assert found == pytest.approx(expected, abs=1e-10)


def test_a_value_that_was_only_searched_for_is_not_called_the_best_possible():
    error = conflict(BUDGET, KINDS["labelled"], deterministic=True)
    assert [clash.proved for clash in error.conflict] == [False, False]
    assert str(error).count("the best found is") == 2


def test_capacities_are_explained_without_a_pass_for_each(monkeypatch):
    made, over_blocks = [], Scores.over_blocks
    monkeypatch.setattr(Scores, "over_blocks", lambda *given: made.append(1) or over_blocks(*given))
    conflict(CAPACITIES, {})
    assert len(made) < len(CAPACITIES)

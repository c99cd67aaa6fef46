"""Refinement, where smoothing is switched off or does not apply."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.lp import aggregation, smoothing
from lpdecide.lp.partition import Partition
from tests.lp.problems import confident_scores


@pytest.fixture
def unsmoothed(monkeypatch):
    monkeypatch.setattr(smoothing, "applies", lambda program: False)


def test_the_trust_region_keeps_the_duals_near_the_last(monkeypatch, unsmoothed):
    """Without it, the first round's duals are 0 for the classes that it serves well."""
    seen, solve = [], aggregation.over_pairs

    def watched(*given, **options):
        seen.append(solve(*given, **options))
        return seen[-1]

    monkeypatch.setattr(aggregation, "over_pairs", watched)
    skewed = np.random.default_rng(0).dirichlet([0.3, 1, 5], 5_000)
    lpd.solve(lpd.Problem.from_scores(skewed, gain=np.diag([1, 3, 9])), "maximin")
    assert seen[0][1].active
    assert seen[0][1].duals.min() > 0.05
    assert not seen[-1][1].active


@pytest.mark.parametrize("margin", [2, 0.01])
def test_rows_are_set_aside_and_come_back_if_that_was_wrong(margin, monkeypatch, unsmoothed):
    sizes, split = [], Partition.split
    monkeypatch.setattr(Partition, "split", lambda x: sizes.append(len(x.block)) or split(x))
    monkeypatch.setattr(aggregation, "_MARGIN", margin)
    solution = lpd.solve(lpd.Problem.from_scores(confident_scores(20_000, 5)), "maximin")
    assert solution.path == ("all rows", "refinement")
    assert min(sizes) < 10_000


def test_rows_that_could_pay_nothing_leak_no_warning_and_do_not_stall():
    skewed = np.random.default_rng(0).dirichlet([0.02, 1, 5], 5_000)
    solution = lpd.solve(lpd.Problem.from_scores(skewed, gain=np.diag([1, 2, 4])), "maximin")
    assert solution.value == pytest.approx(1, abs=1e-12)

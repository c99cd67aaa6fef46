"""A Parquet file that is read in parts."""

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd
from lpdecide.files import row_file
from lpdecide.model import runs


@pytest.fixture
def path(tmp_path):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.dirichlet([0.6, 1, 2], 200_000), schema=["p_a", "p_b", "p_c"])
    frame = frame.with_columns(times=random.integers(1, 4, len(frame)))
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=50_000)
    return tmp_path / "rows.parquet"


def test_maximin_reads_the_file_four_times(path, monkeypatch):
    """To check it, to profile it, to sample it and to screen it."""
    monkeypatch.setattr(row_file, "NUMBERS_IN_MEMORY", 0)
    passes, run = [], runs.on_workers
    monkeypatch.setattr(runs, "on_workers", lambda *job: passes.append(job) or run(*job))
    assert lpd.solve(lpd.read_scores(path), "maximin").status == "optimal"
    assert len(passes) == 4


@pytest.mark.parametrize("weights", [{}, {"weight": "times"}, {"count": "times"}])
def test_parts_give_the_rule_of_the_whole(path, weights, monkeypatch):
    whole = lpd.solve(lpd.read_scores(path, **weights), "maximin")
    monkeypatch.setattr(row_file, "NUMBERS_IN_MEMORY", 0)
    parts = lpd.solve(lpd.read_scores(path, **weights), "maximin")
    assert parts.value == pytest.approx(whole.value, abs=1e-9)
    assert parts.problem.source.is_weighted == bool(weights)
    assert parts.rule.sides == whole.rule.sides
    assert parts.rule.sides

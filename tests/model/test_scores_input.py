"""Scores are matched to the right class, and their faults are told in the user's terms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lpdecide as lpd
from tests.data import labelled

P_BAD, LABELS = [0.1, 0.2, 0.8, 0.9], ["good", "good", "bad", "bad"]


@pytest.mark.parametrize("name", ["p_bad", "P_Bad", "bad"])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_series_is_the_score_of_the_class_that_it_is_named_for(library, name):
    series = library.Series(P_BAD).rename(name)
    rule = lpd.solve(lpd.Problem.from_scores(series, labels=LABELS)).rule
    assert rule.classes == ("bad", "good")
    assert rule.decide(series).tolist() == rule.decide({"p_bad": P_BAD}).tolist() == LABELS


def test_a_series_names_its_class_where_nothing_else_does():
    loss = {"bad": {"bad": 0, "good": 1}, "good": {"bad": 1, "good": 0}}
    rule = lpd.solve(lpd.Problem.from_scores(pd.Series(P_BAD, name="p_bad"), loss=loss)).rule
    assert rule.decide({"p_bad": P_BAD}).tolist() == LABELS
    assert rule.decide(pd.Series({"p_bad": 0.9, "p_good": 0.1})).tolist() == ["bad"]


def test_an_error_quotes_the_number_and_the_column_that_were_given(tmp_path):
    (tmp_path / "x.csv").write_text("P_Bad,label\n593,good\n0.5,bad\n")
    with pytest.raises(lpd.InputError, match="row 2, column 'P_Bad': 593 is not a probability"):
        lpd.read_scores(tmp_path / "x.csv")
    with pytest.raises(lpd.InputError, match=r"row 1 \(counting from 0\): 593 is not"):
        lpd.Problem.from_scores([0.5, 593])


@pytest.mark.parametrize("classes", [2, 3])
def test_swapped_columns_are_refused(classes):
    scores, labels = labelled(300, classes, 0)
    scores[:, :2] = scores[:, [1, 0]]
    with pytest.raises(lpd.InputError, match="run against the labels"):
        lpd.solve(lpd.Problem.from_scores(scores, labels=labels))


def test_scores_that_say_nothing_are_hardly_ever_called_reversed():
    """The test's level is 1 in 1,000, at which 3 refusals in 200 have a chance of 0.1%."""
    refused = 0
    for seed in range(200):
        scores = np.random.default_rng(seed).random(40)
        try:
            lpd.solve(lpd.Problem.from_scores(scores, labels=np.arange(40) % 2))
        except lpd.InputError:
            refused += 1
    assert refused < 3

"""Rates, limits and objectives as text."""

from contextlib import suppress
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import lpdecide as lpd
from lpdecide.model.goal import as_objective
from lpdecide.model.grammar import as_limit

ALARM = lpd.Problem.from_likelihood({"calm": [0.7, 0.2, 0.1], "alarm": [0.1, 0.3, 0.6]})
NAMES = st.text("ab1 ,()[]\"'=<>≤%\n\\癌", min_size=1, max_size=6)
PIECES = [
    *("miss", "share", "gap", "error", "precision", "among", "action", "calm", "minimize "),
    *("<=", ">=", "0.5", "1e999", "1/0", "nan", "miss(calm)", " <= 5%", "gap(", "9" * 300),
    *"()(),=\"' %-≤\n\0\ud800²",
]


@pytest.mark.parametrize("bound", ["0.05", "5%", "5 %", "5e-2", "1/20", ".05"])
def test_a_number_may_be_written_in_any_form(bound):
    assert as_limit(f"miss(calm) <= {bound}") == (lpd.miss("calm") <= 0.05)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("Recall( calm )≥90%", lpd.recall("calm") >= 0.9),
        ("error() ≤ 0", lpd.error <= 0),
        ("share(review,among = 'a, b') <= 1", lpd.share("review", "a, b") <= 1),
        ("precision(a, action=b) >= 0.5", lpd.precision("a", "b") >= 0.5),
        ("gap(false_alarm(a)) <= 1%", lpd.gap(lpd.false_alarm("a")) <= 0.01),
        ("share(a | r=w, s = f) >= 0.4", lpd.share("a").where(r="w", s="f") >= 0.4),
        ("error | r=w | s=f <= 0.1", lpd.error.where(r="w", s="f") <= 0.1),
        ("error(weight=x | r=w) <= 0.1", lpd.error(weight="x").where(r="w") <= 0.1),
        ("miss(a | r=*, min_rows=30) <= 0", lpd.miss("a").where(r="*", min_rows=30) <= 0),
        ("miss(a|b) <= 0", lpd.miss("a|b") <= 0),
        ("recall(<=50K | pay=<=9) >= 1", lpd.recall("<=50K").where(pay="<=9") >= 1),
        ("total(spend, among=a) <= 5e3", lpd.total("spend", "a") <= 5000),
        ("mean(gain) >= -2", lpd.mean("gain") >= -2),
        ("ratio(f1(a) | r=w, by=s) >= .8", lpd.ratio(lpd.f1("a").where(r="w"), "s") >= 0.8),
        ("gap(accuracy, by=s, min_rows=5) <= 0", lpd.gap(lpd.accuracy, "s", min_rows=5) <= 0),
    ],
)
def test_text_and_python_make_the_same_limit(text, limit):
    assert as_limit(text) == limit


@given(NAMES, NAMES)
@example("age ≤ 40", "<=")
def test_any_name_survives_printing_and_parsing(name, other):
    for rate in (
        lpd.miss(name),
        lpd.gap(lpd.share(name, other)),
        lpd.precision(name, other),
        lpd.ratio(lpd.mean(name, weight=other).where({other: name}), name),
    ):
        assert (
            as_limit(str(limit := rate >= 0.25 if rate.kind == "ratio" else rate <= 0.25)) == limit
        )
        objective = (lpd.maximize if rate.kind == "ratio" else lpd.minimize)(rate)
        assert as_objective(str(objective)) == objective


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"limits": "mis(calm) <= 0.1"}, "did you mean 'miss'"),
        ({"limits": "miss(clam) <= 0.1"}, "did you mean 'calm'"),
        ({"limits": "miss(calm) <= 5"}, "write 5%"),
        ({"limits": "miss(calm) < 0.1"}, "MEASURE <= NUMBER"),
        ({"limits": "miss(a, b) <= 0.1"}, "quote a name"),
        ({"limits": "miss(calm) <= 1 + 1"}, "not a number"),
        ({"limits": "error <= 0.1"}, "depends on the prior"),
        ({"limits": "gap(gap(miss(calm))) <= 0.1"}, "write a gap like"),
        ({"limits": "gap(miss(calm)) >= 0.1"}, "only be capped"),
        ({"limits": "gap(miss(calm)) <= 0.1"}, "needs rows with groups"),
        ({"limits": "x" * 2001}, "at most 2,000 characters"),
        ({"limits": ["error <= 1"] * 5001}, "5,000 allowed"),
        ({"objective": "maximim"}, "did you mean 'maximin'"),
        ({"objective": "bayes", "prior_range": {"calm": (0, 1)}}, "only by the objectives maximin"),
        ({"prior_range": {"calm": (0.6, 1), "alarm": (0.6, 1)}}, "no prior fits"),
        ({"backend": "cvxopt"}, "did you mean 'cvxpy'"),
        ({"deterministic": "false"}, "True or False"),
    ],
)
def test_a_faulty_goal_is_refused_with_a_remedy(settings, message):
    with pytest.raises(lpd.InputError, match=message):
        lpd.solve(ALARM, **{"objective": "maximin", **settings})


def test_a_chained_comparison_is_refused_and_not_half_applied():
    with pytest.raises(lpd.InputError, match="two limits"):
        assert 0.1 <= lpd.miss("calm") <= 0.2


def test_any_text_is_read_or_refused():
    random, read = Random(0), []
    for _ in range(5000):
        text = "".join(random.choices(PIECES, k=random.randint(1, 6)))
        with suppress(lpd.InputError):
            as_objective(text)
        with suppress(lpd.InputError):
            read.append(as_limit(text + random.choice(["", " <= 1"])))
    assert read
    assert all(as_limit(str(limit.at(limit.bound))) == limit for limit in read)

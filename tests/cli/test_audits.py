"""Past decisions and baselines, against counts by pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import lpdecide as lpd
from tests.conftest import CASES

RATIO = "--limit 'ratio(share(approve), by=group) >= 80%'"
LOSS = {"good": {"approve": 0, "decline": 1}, "bad": {"approve": 5, "decline": 0}}


@pytest.fixture
def loans(command):
    rows = pd.read_csv(CASES / "german_scores.csv")
    rows["decision"] = np.where(
        rows.p_bad + 0.1 * (rows.group == "age_le25") < 0.35, "approve", "decline"
    )
    rows.to_csv("scored.csv", index=False)
    rows.drop(columns=["p_bad", "p_good"]).to_csv("past.csv", index=False)
    pd.DataFrame(LOSS).T.to_csv("loss.csv")
    return rows


@pytest.mark.parametrize("labels", ["", "--ignore-labels"])
def test_a_column_of_decisions_needs_no_scores(command, loans, labels):
    ran = command(f"evaluate DECISION past.csv --by group {RATIO} {labels} --json")
    (fields,) = ran.json
    assert (ran.status, fields["status"], fields["value"]) == (1, "broken", None)
    for name, rows in loans.groupby("group"):
        test = binomtest(int((rows.decision == "approve").sum()), len(rows))
        assert fields["groups"]["group"][name]["share(approve)"] == pytest.approx(test.statistic)
        interval = fields["group_intervals"]["group"][name]["share(approve)"]
        assert interval == pytest.approx(list(test.proportion_ci()))
    assert "gain" not in command(f"evaluate decision past.csv {RATIO} {labels}").out


def test_a_loss_table_prices_decisions_and_replaces_a_rules_own(command, loans):
    def mean_loss(table, actions):
        return np.mean([table[c][a] for c, a in zip(loans.label, actions, strict=True)])

    value = command("evaluate decision past.csv --loss loss.csv --json").json[0]["value"]
    assert value == pytest.approx(mean_loss(LOSS, loans.decision))
    command("solve scored.csv --loss loss.csv --save rule.json")
    dearer = LOSS | {"bad": {"approve": 9, "decline": 0}}
    pd.DataFrame(dearer).T.to_csv("dearer.csv")
    value = command("evaluate rule.json scored.csv --loss dearer.csv --json").json[0]["value"]
    assert value == pytest.approx(mean_loss(dearer, lpd.load_rule("rule.json").decide(loans)))


def test_an_unknown_outcome_is_no_class(command, loans):
    loans.assign(label=loans.label.where(loans.decision == "approve", "NA")).to_csv("some.csv")
    assert "--ignore-labels" in command("evaluate decision some.csv --loss loss.csv").err
    assert command("evaluate decision some.csv --ignore-labels").status == 0


def test_before_and_after(command, loans):
    solved = command("solve scored.csv --loss loss.csv --baseline decision --save rule.json --json")
    after = lpd.load_rule("rule.json").decide(loans)
    expected = pd.crosstab(loans.decision, after, normalize=True).T.to_dict()
    for labels in ("", "--ignore-labels"):
        judged = command(f"evaluate rule.json scored.csv --baseline decision {labels} --json")
        for before, shares in expected.items():
            assert judged.json[0]["switches"][before] == pytest.approx(shares)
            assert solved.json[0]["switches"][before] == pytest.approx(shares)
    text = command("evaluate rule.json scored.csv --baseline decision").out
    line = next(line for line in text.splitlines() if line.startswith("approve"))
    bad = [100 * np.mean(loans.label[x == "approve"] == "bad") for x in (loans.decision, after)]
    assert [float(cell[:-1]) for cell in line.split()[3:]] == pytest.approx(bad, abs=0.01)
    assert "the best constant action is decline, with expected loss 0.7" in text


def test_solve_and_evaluate_both_take_a_saved_rule_of_any_name_as_the_baseline(command, loans):
    solved = command("solve scored.csv --loss loss.csv --save rule.json --json").json[0]
    lpd.load_rule("rule.json").save("today.rule")
    for start in ("solve scored.csv --loss loss.csv", "evaluate rule.json scored.csv"):
        found = command(f"{start} --baseline today.rule --json").json[0]
        assert found["baseline_value"] == pytest.approx(solved["value"])


def test_a_random_baseline_has_the_interval_of_its_mean(loans):
    problem = lpd.Problem.from_scores(loans, labels="label", loss=LOSS)
    baseline = lpd.solve(problem, baseline={"always": {"approve": 0.2, "decline": 0.8}}).baseline
    each = np.where(loans.label == "bad", 0.2 * 5, 0.8)
    assert baseline.value == pytest.approx(each.mean())
    assert np.ptp(baseline.interval) == pytest.approx(2 * 1.96 * each.std() / 1_000**0.5, rel=0.1)


def test_the_page_leads_with_the_groups_and_keeps_names_as_text(command, loans, tmp_path):
    loans.replace("age_le25", "<script>young").to_csv("odd.csv", index=False)
    command(f"evaluate decision {tmp_path / 'odd.csv'} --by group {RATIO} --report page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.index("&lt;script&gt;young") < page.index("37%") < page.index("BROKEN")
    assert "<script>" not in page
    command(f"solve {tmp_path / 'scored.csv'} --report solved.html")
    assert str(tmp_path) not in page + (tmp_path / "solved.html").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("decsion past.csv", "did you mean 'decision'"),
        ("absent.json past.csv", "absent.json"),
        ("decision past.csv --ignore-labels --loss loss.csv", "true classes"),
        ("decision past.csv --report page.txt", ".html"),
        ("decision past.csv --limit 'share(accept) <= 1%'", "'accept'"),
    ],
)
@pytest.mark.usefixtures("loans")
def test_refusals(command, line, cause):
    ran = command(f"evaluate {line}")
    assert ran.status == 2
    assert cause in ran.err


def test_drift_names_the_amount_that_moved(command, loans):
    loss = {
        "good": {"approve": 0, "decline": "0.2 * amount"},
        "bad": {"approve": "amount", "decline": 0},
    }
    old, new = loans[::2], loans[1::2].drop(columns="label")
    lpd.solve(lpd.Problem.from_scores(old, labels="label", loss=loss)).rule.save("rule.json")
    new.to_csv("same.csv", index=False)
    new.assign(amount=3 * new.amount).to_csv("tripled.csv", index=False)
    assert "columns" not in command("evaluate rule.json same.csv --json").json[0]["shift"]
    (moved,) = command("evaluate rule.json tripled.csv --json").json[0]["shift"]["columns"]
    shares = [np.mean(amounts > moved["above"]) for amounts in (old.amount, 3 * new.amount)]
    assert [moved["before"], moved["now"]] == pytest.approx(shares)
    assert "The column amount has shifted" in command("evaluate rule.json tripled.csv").out

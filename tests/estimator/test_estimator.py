import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import lpdecide as lpd

X, Y = make_classification(600, 5, n_informative=3, flip_y=0.2, random_state=0)
GROUPS = np.where(X[:, 0] > 0, "a", "b")


@parametrize_with_checks([lpd.RuleClassifier(LogisticRegression())])
@pytest.mark.filterwarnings("ignore")
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("names", [(0, 2), (-1, 1), (False, True), ("no", "yes"), (1.0, 3.0)])
@pytest.mark.parametrize("reject", [False, True])
def test_labels_come_back_as_given(names, reject):
    y = np.array(names)[Y]
    more = {"actions": [*names, "reject"], "limits": ["error <= 8%"]} if reject else {}
    predicted = lpd.RuleClassifier(LogisticRegression(), **more).fit(X, y).predict(X)
    assert {(type(v), v) for v in predicted.tolist()} == {
        (type(v), v) for v in more.get("actions", names)
    }
    assert reject or predicted.dtype == y.dtype


def test_the_rule_is_fitted_out_of_fold():
    by_heart = lpd.RuleClassifier(KNeighborsClassifier(1)).fit(X, Y)
    assert by_heart.solution_.value < 0.85 < by_heart.estimator_.score(X, Y)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_prefit_model_is_used_as_it_is(frozen):
    model = LogisticRegression().fit(X[:300], Y[:300])
    more = {"estimator": FrozenEstimator(model)} if frozen else {"estimator": model, "cv": "prefit"}
    fitted = lpd.RuleClassifier(**more, limits=[lpd.miss(1) <= 0.05]).fit(X[300:], Y[300:])
    problem = lpd.Problem.from_scores(model.predict_proba(X[300:]), labels=Y[300:])
    assert fitted.solution_.value == lpd.solve(problem, limits="miss(1) <= 5%").value
    assert fitted.score(X[300:], Y[300:]) == pytest.approx(fitted.solution_.value)


def test_weights_and_groups_are_routed_through_a_pipeline_in_a_search():
    weights = 1 + 3 * Y
    with sklearn.config_context(enable_metadata_routing=True):
        rule = lpd.RuleClassifier(LogisticRegression(), limits=["gap(share(1)) <= 2%"])
        rule.set_fit_request(sample_weight=True, groups=True).set_predict_request(groups=True)
        rule.set_score_request(sample_weight=True, groups=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), rule)
        grid = {"ruleclassifier__estimator__fit_intercept": [True, False]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        best = search.fit(X, Y, sample_weight=weights, groups=GROUPS).best_estimator_
        taken = best.predict(X, groups=GROUPS)
    assert best[-1].solution_.problem.prior[1] == pytest.approx(np.average(Y, weights=weights))
    rates = [np.average(taken[g == GROUPS], weights=weights[g == GROUPS]) for g in "ab"]
    assert np.ptp(rates) < 0.08


def test_groups_and_amounts_may_be_columns_of_x():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(sex=GROUPS == "a", size=np.abs(X[:, 1]))
    model = lpd.RuleClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()),
        limits=["gap(recall(1)) <= 5%"],
        loss_per={"size": {0: {1: 1}, 1: {0: 2}}},
        group_column="sex",
    ).fit(frame, Y, sample_weight=np.ones(600))
    assert model.rule_.job.groups == (False, True)
    again = pickle.loads(pickle.dumps(model))
    assert (again.probabilities(frame) == model.probabilities(frame)).all()


def test_one_row_calls_keep_drawing_and_ids_do_not():
    model = lpd.RuleClassifier(DummyClassifier(), "maximin", random_state=0).fit(X, Y)
    assert 20 < sum(model.predict(X[:1])[0] for _ in range(100)) < 80
    assert len({model.predict(X[:1], ids=["x"])[0] for _ in range(20)}) == 1

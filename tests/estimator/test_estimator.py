import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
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


@pytest.mark.skipif(
    sklearn.__version__.startswith(("1.6.", "1.7.")),
    reason="these versions route no weights to the score of any pipeline in a search",
)
def test_weights_and_groups_are_routed_through_a_pipeline_in_a_search():
    weights = 1 + 3 * Y
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=True)
        rule = lpd.RuleClassifier(inner, limits=["gap(share(1)) <= 2%"])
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
    assert model.rule_.spec.groups == (False, True)
    again = pickle.loads(pickle.dumps(model))
    assert (again.probabilities(frame) == model.probabilities(frame)).all()


def coin(**settings):
    """A rule that draws on every row."""
    return lpd.RuleClassifier(DummyClassifier(), "maximin", confidence="fitted", **settings).fit(
        X, Y
    )


def test_a_seeded_predict_repeats_and_a_pickle_does_not_replay_one_draw():
    model = coin(random_state=0)
    together, stored = model.predict(X[:100]), pickle.dumps(model)
    assert 30 < together.sum() < 70
    assert [pickle.loads(stored).predict(row[None])[0] for row in X[:100]] == together.tolist()
    assert (model.predict(sparse.csr_array(X[:100])) == together).all()
    assert (coin(random_state=1).predict(X[:100]) != together).any()
    assert 30 < model.predict(X[[0] * 100]).sum() < 70


def test_without_a_seed_every_call_draws_afresh_unless_it_has_ids():
    stored = pickle.dumps(model := coin())
    assert 20 < sum(pickle.loads(stored).predict(X[:1])[0] for _ in range(100)) < 80
    assert len({model.predict(X[:1], ids=["x"])[0] for _ in range(20)}) == 1


def test_a_search_ranks_by_the_objective_whatever_the_actions_are_called():
    loss = {0: {"approve": 0, "decline": 1}, 1: {"approve": 3, "decline": 0}}
    grid = {"estimator": [DummyClassifier(), LogisticRegression()]}
    search = GridSearchCV(lpd.RuleClassifier(None, loss=loss), grid, cv=3)
    best = search.set_params(estimator__estimator=DummyClassifier()).fit(X, Y).best_estimator_
    assert isinstance(best.estimator, LogisticRegression)
    paid = [loss[label][action] for label, action in zip(Y, best.predict(X), strict=True)]
    assert best.score(X, Y) == pytest.approx(-np.mean(paid))


def test_the_score_of_a_rate_to_minimize_is_its_negative():
    model = lpd.RuleClassifier(
        LogisticRegression(), "minimize miss(1)", ["share(1) <= 40%"], deterministic=True
    ).fit(X, Y)
    assert model.score(X, Y) == pytest.approx(-np.mean(model.predict(X[Y == 1]) == 0))


def test_a_guarantee_holds_for_the_model_that_is_kept():
    """A strong penalty makes the scores' scale depend on how many rows trained the model."""
    x, y = make_classification(60_000, 5, n_informative=3, flip_y=0.2, random_state=1)
    new, broken = x[40_000:][y[40_000:] == 1], 0
    for rows in np.split(np.arange(40_000), 40):
        model = lpd.RuleClassifier(
            LogisticRegression(C=0.001), limits=["miss(1) <= 20%"], confidence=0.95
        ).fit(x[rows], y[rows])
        broken += model.probabilities(new)[:, 0].mean() > 0.2
        tested = model.solution_.problem.source.sample().scores
        assert np.isin(tested[:, 1], model.estimator_.predict_proba(x[rows])[:, 1]).mean() > 0.9
    assert broken <= 5


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler])
def test_amounts_that_a_scaler_changed_are_refused(scaler):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(size=1000 * np.exp(X[:, 1]))
    rule = lpd.RuleClassifier(LogisticRegression(), loss_per={"size": {0: {1: 1}, 1: {0: 2}}})
    pipeline = make_pipeline(scaler().set_output(transform="pandas"), rule)
    with pytest.raises(lpd.InputError, match=r"column 'size' of X .* scaler"):
        pipeline.fit(frame, Y)


@pytest.mark.parametrize(
    ("cv", "held_out"),
    [(GroupKFold(3), 600), (TimeSeriesSplit(5), 500), (ShuffleSplit(1, test_size=200), 200)],
)
def test_the_rule_is_fitted_on_the_rows_that_any_splitter_holds_out(cv, held_out):
    cv.random_state = 0 if isinstance(cv, ShuffleSplit) else None
    model = lpd.RuleClassifier(
        LogisticRegression(), limits=["gap(share(1)) <= 5%"], group_column=0, cv=cv
    )
    folds = {"groups": np.arange(600) // 2} if isinstance(cv, GroupKFold) else {}
    model.fit(np.column_stack([GROUPS == "a", X]), Y, **folds)
    source = model.solution_.problem.source
    assert (source.rows, source.groups["group"]) == (held_out, (0, 1))


def test_a_group_splitter_keeps_twins_together():
    twice = np.tile(np.arange(600), 2)
    model = lpd.RuleClassifier(KNeighborsClassifier(1), cv=GroupKFold(3))
    assert model.fit(X[twice], Y[twice], groups=twice).solution_.value < 0.85
    with pytest.raises(lpd.InputError, match="GroupKFold needs groups"):
        model.fit(X, Y)


@pytest.mark.parametrize(
    "inner",
    [
        GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}),
        GridSearchCV(make_pipeline(DummyClassifier()), {"dummyclassifier__strategy": ["prior"]}),
        VotingClassifier([("one", DummyClassifier()), ("two", DummyClassifier())], voting="soft"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*does not support sample_weight")
def test_weights_reach_an_inner_search_or_ensemble(inner):
    model = lpd.RuleClassifier(inner).fit(X, Y, sample_weight=1 + 3 * Y)
    prior = model.estimator_.predict_proba(X[:1])[0, 1]
    assert prior == pytest.approx(np.average(Y, weights=1 + 3 * Y))


@pytest.mark.parametrize("wanted", [True, False])
def test_weights_go_where_metadata_routing_says(wanted):
    with sklearn.config_context(enable_metadata_routing=True):
        inner = DummyClassifier().set_fit_request(sample_weight=wanted)
        model = lpd.RuleClassifier(inner).fit(X, Y, sample_weight=1 + 3 * Y)
    expected = np.average(Y, weights=1 + 3 * Y if wanted else None)
    assert model.estimator_.class_prior_[1] == pytest.approx(expected)


def test_groups_are_routed_to_an_inner_search():
    groups, seen = np.arange(len(Y)) % 9, []

    class Recorded(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(len(set(groups)))
            return super().split(X, y, groups)

    with sklearn.config_context(enable_metadata_routing=True):
        inner = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=Recorded(2))
        lpd.RuleClassifier(inner, cv=GroupKFold(3)).fit(X, Y, groups=groups)
    assert seen == [9, 6, 6, 6]


def test_aliases_reach_the_classifier_and_the_splitter():
    with sklearn.config_context(enable_metadata_routing=True):
        inner = DummyClassifier().set_fit_request(sample_weight="emphasis")
        model = lpd.RuleClassifier(inner, cv=GroupKFold(2).set_split_request(groups="site"))
        model.fit(X, Y, emphasis=1 + 3 * Y, site=GROUPS)
        with pytest.raises(TypeError, match="stray"):
            model.fit(X, Y, site=GROUPS, stray=Y)
    assert model.estimator_.class_prior_[1] == pytest.approx(np.average(Y, weights=1 + 3 * Y))
    assert model.solution_.problem.prior[1] == pytest.approx(Y.mean())


def test_without_routing_other_keywords_go_to_the_classifier():
    model = lpd.RuleClassifier(make_pipeline(DummyClassifier()))
    fitted = model.fit(X, Y, dummyclassifier__sample_weight=1 + 3 * Y).estimator_
    assert fitted[-1].class_prior_[1] == pytest.approx(np.average(Y, weights=1 + 3 * Y))
    with pytest.raises(lpd.InputError, match="not fitted again, so leave out 'stray'"):
        lpd.RuleClassifier(fitted, cv="prefit").fit(X, Y, stray=Y)


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", int), ("boolean", bool), ("string", str)])
def test_nullable_labels_keep_their_type(dtype, kind):
    y = pd.Series(Y).astype(dtype)
    model = lpd.RuleClassifier(LogisticRegression())
    assert set(map(type, model.fit(X, y).predict(X).tolist())) == {kind}
    with pytest.raises(lpd.InputError, match=r"y, row 0 .* empty"):
        model.fit(X, y.where(y.index > 0))


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csr_matrix, pl.LazyFrame])
def test_other_forms_of_x_give_the_result_of_an_array(form):
    x = np.column_stack([GROUPS == "a", X])
    model = lpd.RuleClassifier(LogisticRegression(), limits=["gap(share(1)) <= 5%"], group_column=0)
    expected = model.fit(x, Y).probabilities(x)
    assert model.fit(form(x), Y).probabilities(form(x)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("settings", [{}, {"limits": ["miss(1) <= 30%"], "confidence": 0.9}])
def test_precomputed_distances_give_the_result_of_the_features(settings):
    plain = lpd.RuleClassifier(KNeighborsClassifier(), **settings).fit(X[:400], Y[:400])
    model = lpd.RuleClassifier(KNeighborsClassifier(metric="precomputed"), **settings)
    model.fit(pairwise_distances(X[:400]), Y[:400])
    shares = model.probabilities(pairwise_distances(X[400:], X[:400]))
    assert (shares == plain.probabilities(X[400:])).all()


def test_under_limits_the_model_that_predicts_is_one_that_was_counted():
    """A strong penalty leaves the scores the more spread out, the more rows trained them."""

    def drawn(rows, seed):
        random = np.random.default_rng(seed)
        y = (random.random(rows) < 0.25) * 1
        return random.normal(y[:, None], 1, (rows, 5)) / 50, y

    model = lpd.RuleClassifier(LogisticRegression(), "maximize recall(1)", "share(1) <= 10%", cv=2)
    assert model.fit(*drawn(4_000, 0)).predict(drawn(20_000, 1)[0]).mean() == pytest.approx(
        0.1, abs=0.02
    )


def test_a_group_splitters_groups_are_clusters():
    X, y = make_classification(300, random_state=0)
    model = lpd.RuleClassifier(LogisticRegression(), cv=GroupKFold(3))
    widths = [
        np.ptp(model.fit(X[rows], y[rows], groups=rows).solution_.held_out.interval)
        for rows in (np.arange(300), np.arange(3_000) % 300)
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.2)

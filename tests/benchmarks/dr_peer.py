"""econml's DRLearner with linear models."""

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression


def dr_learner(x, arm, outcome):
    """A function that gives rows each arm's effect over the first: (rows, arms)."""
    from econml.dr import DRLearner

    learner = DRLearner(
        model_propensity=LogisticRegression(),
        model_regression=LinearRegression(),
        model_final=LinearRegression(),
        random_state=0,
    )
    learner.fit(outcome, arm, X=x)

    def effects(rows):
        return np.column_stack([np.zeros(len(rows)), learner.const_marginal_effect(rows)])

    return effects

"""Trees on new rows, beside greedy ones: python -m tests.benchmarks.tree_quality."""

import numpy as np
import pandas as pd
from econml.policy import PolicyTree
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import lpdecide as lpd
from tests.benchmarks.measure import heading, row
from tests.conftest import SHARED
from tests.learning.trial_sources import COSTS, Setting

SPLITS = 20


def halves(frame, seed):
    is_first = np.random.default_rng(seed).random(len(frame)) < 0.5
    return frame[is_first], frame[~is_first]


def policy_tree(x, arm, outcome, arms, depth):
    """econml's tree on doubly robust scores, for a trial with even chances."""
    scores = np.empty((len(x), arms))
    for action in range(arms):
        took, model = arm == action, LinearRegression()
        scores[:, action] = model.fit(x[took], outcome[took]).predict(x)
        held_out = cross_val_predict(model, x[took], outcome[took])
        scores[took, action] = held_out + (outcome[took] - held_out) / took.mean()
    return PolicyTree(max_depth=depth, honest=False, random_state=0).fit(x, scores)


def credit_default(seed, depth):
    """Minus the loss, where a missed default costs four times a false alarm."""
    fitted, new = halves(pd.read_csv(SHARED / "data" / "credit_default_scores.csv"), seed)
    loss = {"bad": {"bad": 0, "good": 4}, "good": {"bad": 1, "good": 0}}
    problem = lpd.Problem.from_scores(fitted, labels="label", loss=loss)
    rule = lpd.solve(problem, tree={"depth": depth, "columns": ["p_bad", "amount", "group"]}).rule
    x, new_x = (pd.get_dummies(rows[["p_bad", "amount", "group"]]) for rows in (fitted, new))
    greedy = DecisionTreeClassifier(
        max_depth=depth, class_weight={"bad": 4, "good": 1}, random_state=0
    )
    decided = rule.decide(new), greedy.fit(x, fitted["label"]).predict(new_x)
    costs = np.where(new["label"] == "bad", 4, 1)
    return [-np.mean(costs * (np.array(actions) != new["label"])) for actions in decided]


def actg175(seed, depth):
    """The change in the CD4 count, among the new patients who got the action that was chosen."""
    trial = pd.read_csv(SHARED / "data" / "actg175.csv")
    names, (fitted, new) = list(trial.columns[:-2]), halves(trial, seed)
    arms, arm = np.unique(fitted["arm"], return_inverse=True)
    keys = {"taken": "arm", "propensity": "randomised", "outcomes": "cd420", "features": names}
    problem = lpd.Problem.from_values(fitted, gain=dict.fromkeys(arms.tolist(), "cd420"), **keys)
    greedy = policy_tree(fitted[names].to_numpy(), arm, fitted["cd420"].to_numpy(), 4, depth)
    decided = (
        lpd.solve(problem, tree=depth).rule.decide(new),
        arms[greedy.predict(new[names].to_numpy())],
    )
    change = new["cd420"] - new["cd40"]
    return [change[np.array(actions) == new["arm"]].mean() for actions in decided]


def simulated(effects):
    def job(seed, depth):
        setting, random = Setting(2_000, 3, effects), np.random.default_rng(seed)
        fitted, new = setting.sample(random), setting.sample(random, 20_000)
        x, new_x = (
            np.column_stack([rows[name] for name in setting.names]) for rows in (fitted, new)
        )
        costs, position = np.array(list(COSTS.values())), np.vectorize(setting.actions.index)
        arm = position(fitted["arm"])
        greedy = policy_tree(x, arm, fitted["spend"] - costs[arm], 3, depth)
        ours = position(lpd.solve(setting.problem(fitted), tree=depth).rule.decide(new))
        gains = setting.means(new)[0] - costs
        return [
            gains[np.arange(len(gains)), taken].mean() for taken in (ours, greedy.predict(new_x))
        ]

    return job


def main():
    jobs = {"credit_default": credit_default, "actg175": actg175}
    jobs |= {f"A trial, {effects} effects": simulated(effects) for effects in ("additive", "bent")}
    heading("Job", "Depth", "Our value", "Greedy", "Difference (its standard error)")
    for name, job in jobs.items():
        for depth in (2, 3):
            ours, greedy = np.transpose([job(seed, depth) for seed in range(SPLITS)])
            # Halves of one file overlap, so their error is Nadeau and Bengio's.
            overlap = job in (credit_default, actg175)
            error = np.std(ours - greedy, ddof=1) * (1 / SPLITS + overlap) ** 0.5
            difference = f"{np.mean(ours - greedy):+.3g} ({error:.2g})"
            row(name, depth, f"{ours.mean():.4g}", f"{greedy.mean():.4g}", difference)


if __name__ == "__main__":
    main()

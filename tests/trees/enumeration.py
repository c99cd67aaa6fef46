"""Small random problems, and their best trees by listing every one."""

from itertools import combinations, product

import numpy as np
import polars as pl

import lpdecide as lpd

CLASSES = ["a", "b", "c"]


def questions(frame, columns):
    """The rows that say yes to each question that a tree may ask."""
    found = []
    for name in columns:
        column, is_empty = frame[name], frame[name].is_null().to_numpy()
        values = column.drop_nulls().unique().sort().to_list()
        if column.dtype == pl.String:
            sets = [s for size in range(len(values)) for s in combinations(values, size)]
        else:
            sets = [values[:count] for count in range(len(values))]
        for chosen in sets:
            is_in = np.array([value in chosen for value in column])
            found += [is_in, is_in | is_empty]
    return np.unique(found, axis=0)


def every_tree(asked, reached, actions, depth, min_rows):
    """Each tree's action on the rows that it reaches (trees, rows), and its number of leaves."""
    rules, leaves = [np.outer(np.arange(actions), reached)], [np.ones(actions, int)]
    for is_yes in asked if depth else ():
        sides = reached & is_yes, reached & ~is_yes
        if min(side.sum() for side in sides) >= max(min_rows, 1):
            yes, no = (every_tree(asked, side, actions, depth - 1, min_rows) for side in sides)
            rules.append((yes[0][:, None] + no[0]).reshape(-1, len(reached)))
            leaves.append((yes[1][:, None] + no[1]).ravel())
    rules, leaves = np.vstack(rules).astype(np.int8), np.concatenate(leaves)
    first = {}
    for at in np.argsort(leaves, kind="stable"):
        first.setdefault(rules[at].tobytes(), at)
    kept = list(first.values())
    return rules[kept], leaves[kept]


class Small:
    """Scores on 24 rows, with a number, a number with gaps, a category, a group and a cost."""

    def __init__(self, seed, count, depth):
        random = np.random.default_rng([seed, count, depth])
        rows, self.k = 24, 2 if depth > 2 else int(random.integers(2, 4))
        self.p = random.dirichlet(np.full(self.k, 0.7), rows)
        self.loss = random.uniform(0.5, 2, (self.k, self.k)).round(2) * (1 - np.eye(self.k))
        self.group, self.cost = np.arange(rows) % 2, random.integers(1, 9, rows)
        self.frame = pl.DataFrame(
            {f"p_{name}": column for name, column in zip(CLASSES, self.p.T, strict=False)}
            | {"x": random.integers(0, 4, rows) / 4, "g": self.group, "cost": self.cost}
            | {"y": [[None, 1.5, 7.0][at] for at in random.integers(0, 3, rows)]}
            | {"kind": [["n", "s", "e", None][at] for at in random.integers(0, 4, rows)]}
        )
        columns = [["x", "y"], ["x", "kind"], ["y", "kind"]][0 if depth > 2 else seed % 3]
        self.tree = {"depth": depth, "columns": columns}
        self.tree["leaves"] = int(random.choice([2**depth, random.integers(2, 2**depth + 1)]))
        self.tree["min_rows"] = int(random.choice([0, 0, 3]))
        self.is_maximin = count < 2 and depth < 3 and random.random() < 0.25
        u = random.uniform(size=6).round(3) + 0.00017
        offered = {
            "share(b)": ("<=", 0.1 + 0.4 * u[0]),
            "recall(a)": (">=", 0.4 + 0.55 * u[1]),
            "precision(b)": (">=", 0.4 + 0.3 * u[2]),
            "mean(spend)": ("<=", 2 * u[3]),
            "gap(recall(b), by=g)": ("<=", 0.2 * u[4]),
            "share(a)": (">=", 0.3 + 0.6 * u[5]),
        }
        self.limits = {str(x): offered[x] for x in random.choice(list(offered), count, False)}

    def solve(self):
        names = CLASSES[: self.k]
        loss = {
            x: dict(zip(names, row, strict=True))
            for x, row in zip(names, self.loss.tolist(), strict=False)
        }
        problem = lpd.Problem.from_scores(
            self.frame, names, loss=loss, quantities={"spend": {"b": "cost"}}
        )
        limits = [f"{name} {sign} {bound:.6f}" for name, (sign, bound) in self.limits.items()]
        return lpd.solve(problem, "maximin" if self.is_maximin else "bayes", limits, tree=self.tree)

    def best(self):
        """The least loss of a tree that meets the limits, which is infinite if none does."""
        asked, every = questions(self.frame, self.tree["columns"]), np.ones(len(self.p), bool)
        rules, leaves = every_tree(asked, every, self.k, self.tree["depth"], self.tree["min_rows"])
        rules = rules[leaves <= self.tree["leaves"]]
        values = self.values(rules)
        # A precision that only an empty denominator meets is infeasible.
        if "precision(b)" in self.limits and np.isinf(values[(rules == 1).any(axis=1)]).all():
            return np.inf
        return values.min()

    def values(self, rules):
        """Of rules (rules, rows): the loss, or infinity where a limit is broken."""
        p, is_a, is_b = self.p, rules == 0, rules == 1
        by_class = np.zeros((len(rules), self.k))
        for truth, action in product(range(self.k), repeat=2):
            by_class[:, truth] += self.loss[truth, action] * ((rules == action) @ p[:, truth])
        recalls = [
            is_b[:, at] @ p[at, 1] / p[at, 1].sum() for at in (self.group == 0, self.group == 1)
        ]
        with np.errstate(invalid="ignore"):
            measures = {
                "share(b)": is_b.mean(axis=1),
                "share(a)": is_a.mean(axis=1),
                "recall(a)": is_a @ p[:, 0] / p[:, 0].sum(),
                "precision(b)": is_b @ p[:, 1] / is_b.sum(axis=1),
                "mean(spend)": is_b @ self.cost / len(p),
                "gap(recall(b), by=g)": np.abs(recalls[0] - recalls[1]),
            }
        values = (
            (by_class / p.sum(axis=0)).max(axis=1)
            if self.is_maximin
            else by_class.sum(axis=1) / len(p)
        )
        for name, (sign, bound) in self.limits.items():
            values[measures[name] > bound if sign == "<=" else measures[name] < bound] = np.inf
        return values

"""The search for a tree beside pystreed's: python -m tests.benchmarks.tree_speed."""

import numpy as np
import polars as pl
from pystreed import STreeDInstanceCostSensitiveClassifier

import lpdecide as lpd
from tests.benchmarks.measure import extra_memory, heading, row, seconds, timed

CUTS = 32
# Rows, numeric columns, categorical columns, actions, and the depths.
SHAPES = [
    (10_000, 10, 0, 3, (2, 3)),
    (10_000, 50, 0, 3, (2,)),
    (10_000, 10, 0, 10, (2, 3)),
    (10_000, 5, 5, 3, (2, 3)),
]


def table(rows, numbers, categories, actions):
    """The columns to ask about, and each action's noisy loss (rows, actions)."""
    random = np.random.default_rng([rows, numbers, actions])
    x, codes = random.normal(size=(rows, numbers)), random.integers(6, size=(rows, categories))
    loss = np.sin(x @ random.normal(size=(numbers, actions)) / numbers**0.5)
    for column in codes.T:
        loss += 0.2 * random.normal(size=(6, actions))[column]
    loss += random.normal(size=(rows, actions))
    columns = {f"x{at}": column for at, column in enumerate(x.T)}
    columns |= {f"c{at}": np.array(list("abcdef"))[column] for at, column in enumerate(codes.T)}
    return pl.DataFrame(columns), loss - loss.min()


def ours(columns, loss, depth, limits=None):
    names = [f"loss{at}" for at in range(loss.shape[1])]
    frame = columns.hstack(pl.DataFrame(loss, names, orient="row"))
    tree = {"depth": depth, "columns": columns.columns, "cuts": CUTS}

    def solve():
        problem = lpd.Problem.from_values(frame, loss=dict(enumerate(names)))
        return lpd.solve(problem, limits=limits, tree=tree)

    return solve


def theirs(columns, loss, depth):
    """It asks about the same quantiles, and about each category's values one at a time."""
    levels, answers = np.arange(1, CUTS + 1) / (CUTS + 1), []
    for column in columns.select(pl.col(pl.Float64)).to_numpy().T:
        answers.append(column[:, None] <= np.quantile(column, levels))
    answers += [column.to_dummies().to_numpy() for column in columns if column.dtype == pl.String]
    x = np.hstack(answers).astype(np.int32)
    model = STreeDInstanceCostSensitiveClassifier(max_depth=depth)
    spent, _ = timed(lambda: model.fit(x, loss))
    return spent, loss[np.arange(len(x)), model.predict(x).astype(int)].mean()


def main():
    ours(*table(200, 2, 1, 3), 3, "share(1) <= 10%")()
    heading(
        "Rows x columns x actions",
        "Depth",
        "Ours",
        "pystreed",
        "Ratio",
        "Our loss less its",
        "Ours with a budget",
    )
    for rows, numbers, categories, actions, depths in SHAPES:
        columns, loss = table(rows, numbers, categories, actions)
        name = f"{rows:,} x {numbers + categories} x {actions}"
        name += f", {categories} categorical" * (categories > 0)
        for depth in depths:
            spent, solution = timed(ours(columns, loss, depth), 3)
            limited, _ = timed(ours(columns, loss, depth, "share(1) <= 10%"))
            peer, value = theirs(columns, loss, depth)
            ratio, saved = f"{peer / spent:.0f}", f"{solution.value - value:+.4f}"
            row(name, depth, seconds(spent), seconds(peer), ratio, saved, seconds(limited))
    columns, loss = table(1_000_000, 10, 0, 3)
    solve, sort = ours(columns, loss, 2), timed(lambda: np.argsort(loss[:, 0], kind="stable"), 3)[0]
    spent, size = timed(solve, 2)[0], columns.estimated_size() + loss.nbytes
    print(
        f"\n1,000,000 x 10 x 3 at depth 2: {seconds(spent)}, or {spent / sort:.1f} sorts,", end=" "
    )
    print(f"and {extra_memory(solve) / size:.1f} inputs of extra memory")


if __name__ == "__main__":
    main()

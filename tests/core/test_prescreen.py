"""The cheap form of a table, in NumPy or compiled, changes the time and never the answer."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.core import prescreen
from lpdecide.core.argmin import Level, near_least, regrets
from lpdecide.core.block import Block
from lpdecide.core.low_rank import SparsePlusLowRank
from tests.data import population

SIZE = 60
TABLES = {
    "diagonal": lambda r: (1 - np.eye(SIZE)) * r.random((SIZE, 1)),
    "capacities": lambda r: (1 - np.eye(SIZE)) + r.random(SIZE) / 20,
    "dense": lambda r: r.random((SIZE, SIZE)),
    "equal actions": lambda r: (1 - np.eye(SIZE))[:, np.arange(SIZE) // 2],
}


def rows_for(random, signed):
    """Some tie exactly, some nearly, and some have nearly all their weight on one class."""
    x = np.vstack([random.dirichlet(np.full(SIZE, shape), 700) for shape in (1, 0.002)])
    x[:200] = random.multinomial(4, np.full(SIZE, 1 / SIZE), 200) / 4
    x[100:200] *= 1 + random.normal(0, 1e-11, (100, SIZE))
    return Block(
        x - signed * random.random(x.shape) / 50,
        random.random(len(x)),
        random.integers(3, size=len(x)),
    )


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("width", [1e-10, 0.01])
@pytest.mark.parametrize("name", TABLES)
def test_both_prescreens_settle_only_what_the_exact_costs_settle(name, width, signed):
    random = np.random.default_rng(0)
    level, block = Level(regrets(TABLES[name](random))[None], width), rows_for(random, signed)
    near, table = near_least(level.costs(block), width), SparsePlusLowRank.of(level.loss[0])
    best = table.winners(block, width)
    settled = best >= 0
    assert (near[:, settled] == (np.arange(SIZE)[:, None] == best[settled])).all()
    assert settled.sum() >= 0.7 * (near.sum(axis=0) == 1).sum()
    assert (level.narrow(block) == near).all()
    tally, rest = prescreen.Prescreen(table, width, 3, is_compiled=True).split(block)
    assert (rest.x == block.x[~settled]).all()
    np.testing.assert_allclose(tally, block.tally(near & settled, 3), atol=1e-12)


def test_the_sparse_part_has_one_entry_for_each_action_of_a_capacity():
    counts = [
        len(SparsePlusLowRank.of(regrets(TABLES[name](np.random.default_rng(0)))).value)
        for name in TABLES
    ]
    assert counts[:2] == [1, 1]


def test_the_prescreen_settles_no_row_that_the_certificate_would_charge():
    random = np.random.default_rng(0)
    level, block = Level(TABLES["diagonal"](random)[None]), rows_for(random, 0)
    other, block = level.loss + random.random(level.loss.shape) / 1e3, Block(block.x, block.weight)
    tally, _ = prescreen.Prescreen.of(level, 1e-10, 1, other).split(block)
    alike = level.costs(block).argmin(axis=0) == block.costs(other).argmin(axis=0)
    assert 0 < tally.sum() <= block.weight[alike].sum() < block.weight.sum()


@pytest.mark.parametrize("limits", [[], ["share(1 | region=east) <= 20%", "miss(2) <= 30%"]])
def test_the_compiled_loop_runs_once_it_pays_and_gives_the_same_rule(limits, monkeypatch):
    from lpdecide.core import compiled_screen

    calls, loop, frame = [], compiled_screen.winners, population(70_000, 3, 0)[0]
    monkeypatch.setattr(compiled_screen, "winners", lambda *given: calls.append(1) or loop(*given))
    monkeypatch.setattr(prescreen, "_numbers_screened", 0)
    problem = lpd.Problem.from_scores(frame, range(3))
    plain = lpd.solve(problem, "maximin", limits)
    assert not calls
    monkeypatch.setattr(prescreen, "COMPILED_FROM", 300_000)
    fused = lpd.solve(problem, "maximin", limits)
    assert bool(calls) == (not limits)
    assert (fused.status, fused.value) == ("optimal", pytest.approx(plain.value, abs=1e-12))

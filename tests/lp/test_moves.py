"""The sparse columns of a program, against the plain ones."""

import numpy as np

import lpdecide as lpd
from lpdecide.model.binding import bind
from lpdecide.model.goal import Goal, read_goal
from lpdecide.solvers.formulation import formulate
from tests.data import population


def test_moves_are_the_differences_of_the_plain_columns():
    frame = population(200, 4, 0)[0]
    problem = lpd.Problem.from_scores(frame, range(4), quantities={"m": {1: "2 + pages"}})
    limits = [
        "share(*) <= 40%",
        "mean(m) <= 1",
        "gap(recall(0), by=region) <= 5%",
        "precision(2) >= 70%",
    ]
    problem, goal = bind(
        problem, read_goal(Goal(), problem.classes, objective="maximin", limits=limits)
    )
    program, block = formulate(problem, goal), problem.features.block(problem.source.sample())
    row, (old, new) = np.arange(200), np.random.default_rng(0).integers(4, size=(2, 200))
    plain = (program.columns(block, row, new) - program.columns(block, row, old)).toarray()
    moves = program.moves.between(block, row, old, new)
    np.testing.assert_allclose(moves.toarray().T, plain, atol=1e-15)

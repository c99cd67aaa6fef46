"""Which actions tie under a cost table."""

import numpy as np

from lpdecide.core.argmin import Level
from lpdecide.core.block import Block


def test_costs_that_a_negative_feature_cancels_still_tie():
    level = Level(np.array([[[0.3, 0.1 + 0.2], [0.3, 0.3]]]))
    assert level.narrow(Block(np.array([[1.0, -1.0]]), np.ones(1))).all()

"""The distribution of a quadratic function of a normal vector, against closed forms."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal as normal
from scipy.stats import ncx2, norm

from lpdecide.densities.quadratic_form import QuadraticForm

THREE = {"a": normal([0, 0]), "b": normal([2, 0], [[2, 0.5], [0.5, 1]]), "c": normal([0, 2], 0.5)}
PRIOR = [0.5, 0.3, 0.2]


@pytest.mark.parametrize("features", [1, 2, 7, 100])
def test_quadratic_form_is_precise_in_both_tails(features):
    form = QuadraticForm(np.ones(features), np.ones(features), features / 4)
    law, levels = ncx2(features, features / 4), np.array([1e-3, 0.1, 0.5])
    assert form.tails(law.ppf(levels))[0] == pytest.approx(levels, rel=1e-9)
    assert form.tails(law.isf(levels**5))[1] == pytest.approx(levels**5, rel=1e-9, abs=0)


def test_quadratic_form_of_mixed_signs_and_nearly_linear_terms():
    x = np.array([-40, -1, 0, 1e-3, 5])
    laplace = QuadraticForm(np.array([0.5, 0.5, -0.5, -0.5]), np.zeros(4), 0)
    assert np.minimum(*laplace.tails(x)) == pytest.approx(np.exp(-abs(x)) / 2, rel=1e-9, abs=0)
    linear = QuadraticForm(np.array([1e-13, 0]), np.array([3.0, 4.0]), 0)
    assert linear.tails(x)[0] == pytest.approx(norm.cdf(x / 5), rel=1e-9, abs=0)

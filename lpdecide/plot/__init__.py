"""Plots of problems, rules and sweeps.

Each function takes a matplotlib ``ax`` and returns it. Without one it opens a pyplot figure.
`save` writes any of them to a file, and leaves pyplot alone.

Examples
--------
>>> import lpdecide as lpd
>>> from matplotlib.figure import Figure
>>> problem = lpd.Problem.from_likelihood({"c1": [0.2, 0.3, 0.5], "c2": [0.5, 0.4, 0.1]})
>>> gain_against_prior(lpd.solve(problem, "maximin"), Figure().subplots()).get_xlabel()
'prior probability of c1'
"""

from lpdecide.plot.files import save
from lpdecide.plot.fitted_models import regions, tree
from lpdecide.plot.frontiers import frontier
from lpdecide.plot.gains import gain_against_prior, gain_set
from lpdecide.plot.heat import confusion
from lpdecide.plot.histogram import histogram
from lpdecide.plot.posteriors import posteriors
from lpdecide.plot.reliability_diagram import reliability
from lpdecide.plot.rule_picture import rule
from lpdecide.plot.score_curves import decision_curve, risk_coverage
from lpdecide.plot.tree_chart import leaves

__all__ = [
    "confusion",
    "decision_curve",
    "frontier",
    "gain_against_prior",
    "gain_set",
    "histogram",
    "leaves",
    "posteriors",
    "regions",
    "reliability",
    "risk_coverage",
    "rule",
    "save",
    "tree",
]

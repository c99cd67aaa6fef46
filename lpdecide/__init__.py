"""Find, prove, explain and apply the best decision rule.

The public names are listed in ``__init__.pyi``. Each loads on first use, so that
``lpdecide --help`` waits for nothing and only those who need them wait for the large libraries.

Examples
--------
>>> import lpdecide as lpd
>>> problem = lpd.Problem.from_likelihood({"c1": [0.2, 0.3, 0.5], "c2": [0.5, 0.4, 0.1]})
>>> lpd.solve(problem, "maximin")
<Solution: optimal, maximin, value 0.67143>
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

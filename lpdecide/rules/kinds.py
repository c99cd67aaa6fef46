"""The kinds of rule file, and the form that loads each."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from lpdecide.rules.forms import Form, Lookup, Mixture, StepFunction, Tree
from lpdecide.rules.readers import Reader
from lpdecide.rules.spec import RuleSpec
from lpdecide.rules.stored import Fields

# A loader may meet damage with any of the errors that `codec.read` reports.
LOADERS: Mapping[str, Callable[[RuleSpec, Fields], tuple[Reader, Form]]] = {
    "table": Lookup.load,
    "thresholds": StepFunction.load,
    "priced": Mixture.load_single,
    "mixture": Mixture.load,
    "tree": Tree.load,
    "intervals": StepFunction.load_on_densities,
    "counts": StepFunction.load_on_densities,
    "normal ratio": StepFunction.load_on_densities,
    "normal discriminants": Mixture.load_on_densities,
}

"""The forms of a rule, one to a file. `Form` is what each of them answers."""

from lpdecide.rules.forms.component import Component
from lpdecide.rules.forms.form import Form
from lpdecide.rules.forms.lookup import Lookup
from lpdecide.rules.forms.mixture import Mixture
from lpdecide.rules.forms.step_function import StepFunction
from lpdecide.rules.forms.tree_form import Tree

__all__ = ["Component", "Form", "Lookup", "Mixture", "StepFunction", "Tree"]

"""Read a file or frame of rows for the first time, once the stakes say which columns count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.inputs import Inputs
from lpdecide.model.payoff import Payoff
from lpdecide.model.sample import Covariate
from lpdecide.model.sources import Scores, require_few
from lpdecide.model.trial import Trial, read_trial
from lpdecide.util.text import find_name, listing, quoted


def as_trial(origin: Any, taken: Any, propensity: Any, outcomes: Any, features: Any) -> Any:
    """The origin as a trial or a log, if these keys make it one."""
    trial, columns = read_trial(origin.names, taken, propensity, outcomes, features)
    if trial is None:
        return origin
    if origin.inputs.observed:
        raise InputError(
            "observed: a trial has outcomes in its place; list predictions as features"
        )
    trial = replace(trial, features=origin.covariates(columns))
    return replace(origin, inputs=replace(origin.inputs, trial=trial))


def first_read(
    origin: Any, payoff: Payoff, blind: Any, bounds: Any
) -> tuple[Scores, Payoff, Inputs]:
    if origin.inputs.trial is not None:
        trial, payoff = _in_potential_outcomes(origin.inputs.trial, payoff, origin.names)
        origin = replace(origin, inputs=replace(origin.inputs, trial=trial))
    inputs: Inputs = origin.inputs.with_settings(origin.names, blind, bounds)
    if unused := [name for name in inputs.observed if name not in payoff.columns]:
        raise InputError(f"observed: no gain, loss or quantity reads {listing(unused)}")
    _refuse_one_outcome(inputs.observed, payoff)
    if inputs.missing is not None:
        at = find_name(inputs.missing, payoff.actions, "action", "missing")
        inputs = replace(inputs, missing=payoff.actions[at])
    covariates = inputs.trial.features if inputs.trial else ()
    inputs.refuse_seen([covariate.column for covariate in covariates])
    source = origin.read(payoff.columns, origin.first_groups, covariates)
    for column, values in source.groups.items():
        require_few(column, values)
    return source, payoff, inputs


def _in_potential_outcomes(
    trial: Trial, payoff: Payoff, columns: Sequence[str]
) -> tuple[Trial, Payoff]:
    """The other columns that cells read are known before acting, so they join the features."""
    known = [name for name in payoff.columns if name not in trial.outcomes]
    trial.refuse_read(known, f"{payoff.word} or quantities")
    quantities = [payoff.quantity, *payoff.others.values()]
    trial, (quantity, *others) = trial.with_potential(quantities, payoff.actions)
    if not trial.potential:
        raise InputError(f"outcomes: no gain, loss or quantity reads {listing(trial.outcomes)}")
    if clash := [name for name in trial.potential if name in columns]:
        raise InputError(f"the column {listing(clash)} has the name of a prediction; rename it")
    listed = {covariate.column for covariate in trial.features}
    features = (*trial.features, *(Covariate(name) for name in known if name not in listed))
    named = dict(zip(payoff.others, others, strict=True))
    return replace(trial, features=features), replace(payoff, quantity=quantity, others=named)


def _refuse_one_outcome(observed: Mapping[str, str], payoff: Payoff) -> None:
    """What came true under one action says nothing of the others."""
    for quantity in (payoff.quantity, *payoff.others.values()):
        first: dict[str, tuple[str, set[int]]] = {}
        for predicted, outcome in observed.items():
            tables = (table for factor, table in quantity.items() if predicted in factor)
            actions = {int(at) for table in tables for at in table.nonzero()[1]}
            if not actions:
                continue
            other, its_actions = first.setdefault(outcome, (predicted, actions))
            if actions != its_actions:
                raise InputError(
                    f"observed: {quoted(outcome)} is given for both {listing([other, predicted])}, "
                    "which belong to different actions, so every action would seem to have the "
                    "same outcome. Give each its own column; for a trial, give taken, propensity, "
                    "outcomes and features in place of observed"
                )

"""What a pacer must know of a record: the rule's action, and each action's cost and uses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from lpdecide.rules.draws import drawn
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definitions
from lpdecide.rules.lowering.least_cost import cost_of
from lpdecide.rules.lowering.lowered import LoweredRule, lowered_on
from lpdecide.rules.lowering.row import LoweredRow, ScoreRow
from lpdecide.rules.parts import DEAREST, RuleParts
from lpdecide.rules.python.expression_text import ExpressionWriter
from lpdecide.rules.row_limits import Factor
from lpdecide.rules.serving.budget import Budget
from lpdecide.rules.serving.compiled_rule import TARGET, CompiledRule
from lpdecide.rules.serving.records import read_record

# Each budget, with what each action would use of it.
Uses = Sequence[tuple[Budget, Sequence[float]]]
# The rule's action, each action's cost, and the uses. A cost is its distance from that of the
# rule's action, which is thus the best even where a draw chose it, plus each use times its shift.
Facts = tuple[int, Sequence[float], Uses]


class RowFacts(CompiledRule):
    """Its functions return `Facts`. Unless the rule ``has_prices``, their costs are 0 or 1."""

    def __init__(self, rule: RuleParts, budgets: Sequence[Budget], has_prices: bool) -> None:
        super().__init__(rule)
        self.budgets, self.has_prices = budgets, has_prices
        self.namespace = self.namespace | {f"budget{at}": x for at, x in enumerate(budgets)}

    def by_reader(self, record: Any, random: Callable[[], float]) -> Facts:
        """For any rule and any record, with its true costs, or else with the reader's error."""
        rule = self.rule
        read = read_record(rule.reader, record)
        action = int(drawn(rule.shares(read), np.array([random()]))[0])
        costs, context, uses = rule.costs(read)[:, 0], rule.reader.context(read), []
        costs = np.abs(costs - costs[action])
        for budget in self.budgets:
            _, used, allowance = budget.limit.on(rule.spec, context)
            use = budget.sign * (used.sum(axis=1) - allowance * budget.accrues)
            costs += budget.now.shift * use
            uses.append((budget, use.tolist()))
        return action, costs.tolist(), uses

    def lowered(
        self, scores: Mapping[Any, str], write: ExpressionWriter
    ) -> tuple[LoweredRule, Callable[[int], str]]:
        rule, actions = self.rule, range(len(self.rule.actions))
        row = rule.reader.lowered(rule.spec, Definitions(TARGET), scores)
        row.definitions.reserve(len(actions) ** 2 * (1 + len(self.budgets)))
        uses = [list(map(row.definitions.define, self._uses(row, x))) for x in self.budgets]
        costs = self._costs(row) if self.has_prices and isinstance(row, ScoreRow) else None
        pairs = (f"(budget{at}, {_listed(map(write, use))})" for at, use in enumerate(uses))
        listed_uses = _listed(pairs)

        def cost(action: int, taken: int) -> str:
            if costs is None:
                return str(float(action != taken))
            distance = ex.op("abs", ex.op("-", costs[action], costs[taken]))
            parts = [] if action == taken else [write(distance)]
            for at, use in enumerate(uses):
                if use[action] != ex.node(0):
                    parts.append(f"{write.read(f'budget{at}.now.shift')} * {write(use[action])}")
            return " + ".join(parts) or "0.0"

        def returned(taken: int) -> str:
            return f"{taken}, {_listed(cost(action, taken) for action in actions)}, {listed_uses}"

        return lowered_on(rule, row), returned

    def _costs(self, row: ScoreRow) -> list[ex.Expression]:
        """As `RuleParts.costs`."""
        define, ban = row.definitions.define, self.rule.form.ban
        features, actions = row.evidence(), range(len(self.rule.actions))
        costs = [cost_of(row, features, self.rule.priced[:, :, at]) for at in actions]
        if ban is not None:
            banned = [define(cost_of(row, features, ban.loss[:, :, at])) for at in actions]
            least = define(ex.least(*banned))
            costs = [
                ex.when([(ex.op(">", by, least), DEAREST)], cost)
                for by, cost in zip(banned, costs, strict=True)
            ]
        return list(map(define, costs))

    def _uses(self, row: LoweredRow, budget: Budget) -> list[ex.Expression]:
        """As `RowLimit.on`."""
        limit, strata = budget.limit, self.rule.spec.features.visible.strata

        def amount(factor: Factor, within: Sequence[int]) -> ex.Value:
            if not isinstance(row, ScoreRow):
                return 1.0
            value = reduce(partial(ex.op, "*"), map(row.number, factor)) if factor else 1.0
            inside = set(within)
            chosen = ex.picked(row.stratum, [value if s in inside else 0.0 for s in range(strata)])
            return row.definitions.define(chosen) if isinstance(chosen, ex.Expression) else chosen

        amounts = [amount(factor, limit.strata) for factor in limit.usage]
        tables = np.array(list(limit.usage.values()))
        if budget.accrues:
            amounts.append(amount(limit.weight, limit.allowed))
            tables = np.vstack([tables, np.full(tables.shape[1], -limit.allowance)])
        if ex.are_numbers(amounts):
            return list(map(ex.node, (budget.sign * np.array(amounts) @ tables).tolist()))
        return [ex.linear((budget.sign * table).tolist(), amounts) for table in tables.T]


def _listed(texts: Any) -> str:
    return f"({''.join(f'{text}, ' for text in texts)})"

"""How often each model passes each check."""

from dataclasses import dataclass

import pyarrow.compute as pc

from peerjury.events.plan.rules import Rules
from peerjury.projections.checks.results import check_names, check_results
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.uncertainty import wilson
from peerjury.projections.tables import Tables


@dataclass(frozen=True)
class CheckRate:
    model: str
    check: str
    passed: int
    failed: int
    unknown: int
    """Answers lost to an outage, or on which a Python check crashed. The rate leaves them out."""
    rate: Estimate
    """The share that passed, with each question counting once however many trials it has."""


def check_rates(tables: Tables, rules: Rules) -> list[CheckRate]:
    if not len(results := check_results(tables, rules)):
        return []
    results = results.append_column("value", pc.cast(results["passed"], "int64"))
    by_question = results.group_by(["model", "check", "question"], use_threads=False).aggregate(
        [("value", "mean"), ("value", "sum"), ("value", "count"), ([], "count_all")]
    )
    shares = [("value_mean", "mean"), ("value_mean", "count")]
    totals = [(name, "sum") for name in ("value_sum", "value_count", "count_all")]
    rows = by_question.group_by(["model", "check"], use_threads=False).aggregate(shares + totals)
    found = []
    for row in rows.to_pylist():
        passed, known = row["value_sum_sum"] or 0, row["value_count_sum"]
        rate = wilson(row["value_mean_mean"], row["value_mean_count"]) if known else Estimate()
        counts = passed, known - passed, row["count_all_sum"] - known
        found.append(CheckRate(row["model"], row["check"], *counts, rate))
    order = check_names(tables, rules)
    return sorted(found, key=lambda each: (order.index(each.check), each.model))

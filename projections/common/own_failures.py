"""Telling a model's own failures from outages, in a table of failures."""

import pyarrow as pa

from peerjury.events.failures import counts_against
from peerjury.events.plan.plan import Plan


def is_own(failures: pa.Table, plan: Plan) -> pa.Array:
    """Tell in which rows a model failed to answer by itself."""
    context = {spec.name: spec.context_tokens for spec in plan.models}
    own = [
        row["step"] == "answer"
        and counts_against(row["reason"], row["max_tokens"], context.get(row["model"]))
        for row in failures.select(["step", "model", "reason", "max_tokens"]).to_pylist()
    ]
    return pa.array(own, pa.bool_())

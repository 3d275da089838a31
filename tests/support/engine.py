"""Small panels on a simulated server that counts every request."""

from collections import Counter

import yaml

from peerjury.app.running import run_plan
from peerjury.events.plan.persona import Persona
from peerjury.events.schema import settled_work
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.support import records

NAMES = ("ash", "birch", "cedar", "damson")
PRICE = {"input": 1.0, "output": 2.0}


def personas(count=3, **traits):
    return {name: Persona(quality=8 - index, **traits) for index, name in enumerate(NAMES[:count])}


def plan_for(url, count=3, *, model=None, tournament=None, **top):
    return {
        "seed": 7,
        "models": [
            {"name": name, "model": f"openai/{name}", "base_url": url, **(model or {})}
            for name in NAMES[:count]
        ],
        "tournament": {"questions_per_model": 2, "modes": ["blind"], **(tournament or {})},
        **top,
    }


def saved(plan, folder):
    path = folder / "plan.yaml"
    path.write_text(yaml.safe_dump(plan, sort_keys=False, allow_unicode=True), "utf-8")
    return path


def run(plan, folder):
    return run_plan(plan, folder, use_ray=False)


def report(folder):
    return build_report(open_tables(folder))


def repeats(requests):
    return sum(count - 1 for count in Counter(requests).values())


def works_with_two_outcomes(folder):
    ends = [settled_work(record) for record in records(folder) if "more" not in record]
    return repeats(filter(None, ends))

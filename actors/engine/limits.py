"""The largest counts that a plan may give.

They are checked before a run and not when a plan is read, so that every stored plan still opens.
"""

from collections.abc import Iterator

from peerjury.events.base import Setting
from peerjury.events.plan.plan import Plan

MOST_QUESTIONS = 100_000
"""That models write in one run."""
MOST_REPEATED = 1_000_000
"""Written questions times `repeats`."""
_MOST = {"concurrency": 10_000, "replicas": 1_000, "repeats": 1_000, "results": 1_000}
_MOST_OF_OTHERS = 100_000_000
_NO_COUNTS = ("seed", "persona")

Keys = tuple[str | int, ...]


def past_limits(plan: Plan) -> Iterator[str]:
    """Yield a message for each count that is too large."""
    counts = [
        (keys, count, _MOST.get(str(keys[-1]), _MOST_OF_OTHERS), "")
        for keys, count in _counts(plan, ())
    ]
    reported = set()
    for keys, count, most, why in [*_written_questions(plan), *counts]:
        if count > most and keys not in reported:
            reported.add(keys)
            yield (
                f"{plan.where(*keys)}: {keys[-1]} is {count:,}, over the limit of {most:,}{why}. "
                "Lower it."
            )


def _written_questions(plan: Plan) -> Iterator[tuple[Keys, int, int, str]]:
    if (spec := plan.tournament) is None or spec.has_questions:
        return
    key = "questions_per_model" if spec.questions_per_model else "total_questions"
    count = getattr(spec, key) or 1
    askers = max(len(plan.with_role("ask")), 1) if spec.questions_per_model else 1
    why = f" (models write at most {MOST_QUESTIONS:,} questions in a run)"
    yield ("tournament", key), count, MOST_QUESTIONS // askers, why
    if (total := count * askers) <= MOST_QUESTIONS:
        most = min(MOST_REPEATED // total, _MOST["repeats"])
        yield ("tournament", "repeats"), spec.repeats, most, f" for {total:,} questions"


def _counts(value: object, keys: Keys) -> Iterator[tuple[Keys, int]]:
    if isinstance(value, Setting):
        for name, each in value:
            if name not in _NO_COUNTS:
                yield from _counts(each, (*keys, name))
    elif isinstance(value, tuple):
        for index, each in enumerate(value):
            if isinstance(each, Setting):
                yield from _counts(each, (*keys, index))
    elif isinstance(value, int):
        yield keys, value

"""A plan's rubric, criteria and scale on their way into a prompt, and back out of a reply."""

from collections.abc import Iterable, Iterator

from peerjury.actors.judges.reading.marks import ScoreReading
from peerjury.actors.protocols.work import Setup
from peerjury.actors.templates import variables
from peerjury.events.plan.judging import JudgedSection, spelling
from peerjury.events.schema import Criterion, Event, QuestionAsked


def judged_by(spec: JudgedSection, asked: QuestionAsked) -> dict[str, object]:
    """Return the values that every judging template is given."""
    low, high = (f"{end:g}" for end in spec.scale)
    return {
        "rubric": spec.rubric,
        "own_rubric": asked.rubric,
        "criteria": [*spec.criteria.items()],
        "low": low,
        "high": high,
    }


def criteria_of(reading: ScoreReading, names: Iterable[str]) -> tuple[Criterion, ...]:
    """Return the criteria that were asked for and validly scored. No other gets a value."""
    if not reading.is_verdict or not reading.criteria:
        return ()
    given = dict(reading.criteria)
    return tuple(
        Criterion(name=name, value=given[key]) for name in names if (key := spelling(name)) in given
    )


def unshown(setup: Setup, template: str, *, own_rubrics: bool) -> Iterator[str]:
    """Warn of what a replaced template, or one that an older release stored, keeps from judges."""
    spec = setup.plan.judged
    wanted = {
        "own_rubric": own_rubrics,
        "rubric": spec.rubric,
        "criteria": spec.criteria,
        "high": "pair" not in template and spec.scale != type(spec).model_fields["scale"].default,
    }
    shown = variables(setup.templates[template])
    if missing := [name for name, value in wanted.items() if value and name not in shown]:
        yield (
            f"The template {template!r} does not show {', '.join(missing)}, so judges never see "
            "that. Add it to the template, or start a new run with the built-in one."
        )


def unshown_in(setup: Setup, inputs: Iterable[Event]) -> Iterator[str]:
    """Give the same warning for a run that is about to start, whichever template judges."""
    spec = setup.plan.tournament
    pairwise = spec is not None and spec.ballot == "pairwise"
    template = "jury_judge" if setup.plan.jury else "judge_pair" if pairwise else "judge"
    if template in setup.templates:
        own = any(isinstance(each, QuestionAsked) and each.rubric for each in inputs)
        yield from unshown(setup, template, own_rubrics=own)

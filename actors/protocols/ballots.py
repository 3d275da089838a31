"""Between a protocol and its judges: who they are, their ballots, and the resulting events."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from peerjury.actors.judges.judge import Ballot, Decision, Judge, NamedBallot
from peerjury.actors.judges.model import JurorJudge, PairJudge, ScoreJudge
from peerjury.actors.protocols import steps
from peerjury.actors.protocols.answering import template_values
from peerjury.actors.protocols.work import Setup, Work
from peerjury.actors.templates import variables
from peerjury.events.conversation import exchange, needed_to_judge
from peerjury.events.messages.types import Attachment
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import Event, JudgmentCast, Mark, QuestionAsked


class Entry(NamedTuple):
    """Which answer stood at a place on a ballot. The fields are those of a `Mark`."""

    model: str
    trial: int = 0
    position: int | None = None
    masked: bool = False
    anchor: bool = False


def ballot_template(plan: Plan) -> str:
    """Name the template that a plan's judges are sent."""
    if plan.jury:
        return "jury_judge"
    return "judge_pair" if plan.tournament and plan.tournament.ballot == "pairwise" else "judge"


def judges_of(setup: Setup) -> dict[str, Judge]:
    """Return the judges of a tournament or a jury, by name."""
    return {model.name: model_judge(setup) for model in setup.plan.active("judge")}


def model_judge(setup: Setup) -> Judge:
    plan, name = setup.plan, ballot_template(setup.plan)
    if plan.jury:
        return JurorJudge(setup.templates[name], plan.jury, setup.date)
    form = PairJudge if name == "judge_pair" else ScoreJudge
    return form(setup.templates[name], plan.judged, setup.date)


def ballot_on(
    plan: Plan,
    asked: QuestionAsked,
    answers: Iterable[str],
    authors: tuple[str, ...] = (),
    attached: Iterable[Attachment] = (),
) -> Ballot:
    """Put answers on a ballot, which is blind unless their authors are given.

    `attached` has the attachments of the answers.
    """
    whole = exchange(asked)
    ballot = Ballot(
        question=whole.question,
        answers=tuple(answers),
        request=asked.text or "",
        reference=whole.reference if plan.judged.show_references else None,
        own_rubric=asked.rubric,
        category=asked.category,
        row=template_values(asked),
        attachments=needed_to_judge(asked, attached),
    )
    return NamedBallot(**vars(ballot), authors=authors) if authors else ballot


def judgment(work: Work, entries: Iterable[Entry], decision: Decision, **more: Any) -> JudgmentCast:
    """Join a judge's scores to the answers that they are for."""
    marks = (
        Mark(**entry._asdict(), **score._asdict())
        for entry, score in zip(entries, decision.scores, strict=True)
    )
    return steps.judgment(work, marks, winner=decision.winner, reason=decision.reason, **more)


def unshown(setup: Setup, *, own_rubrics: bool) -> Iterator[str]:
    """Warn of what a replaced template, or one that an older release stored, keeps from judges."""
    spec, template = setup.plan.judged, ballot_template(setup.plan)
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
    """Give the same warning for a run that is about to start, if it has judges."""
    if ballot_template(setup.plan) in setup.templates:
        own = any(isinstance(each, QuestionAsked) and each.rubric for each in inputs)
        yield from unshown(setup, own_rubrics=own)

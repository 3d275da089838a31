"""A plan with the authors of its given answers among its models, and those answers as events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from peerjury.datasets.reuse.matching import (
    Matching,
    QuestionList,
    carried_id,
    contestant_changes,
    described,
    is_asked_again,
    is_outage,
    question_changes,
    says,
)
from peerjury.datasets.reuse.sources import (
    AnswerSource,
    CandidateAnswer,
    read_run,
    read_source,
)
from peerjury.events.base import Notice
from peerjury.events.caveats import Caveat, keeping
from peerjury.events.errors import BadInput, suggest
from peerjury.events.identity_keys import Contestant
from peerjury.events.log import has_log, log_contains
from peerjury.events.plan.models import IMPORTED, ModelSpec
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import file_and_map
from peerjury.events.plan.tournament import TournamentSpec
from peerjury.events.schema import AnswerGiven, AnswerId, Event, QuestionAsked
from peerjury.events.store import EventStore, find_run, open_store
from peerjury.events.trimming import trimmed

_Offers = Mapping[AnswerId, CandidateAnswer]


def with_answers(
    plan: Plan,
    inputs: Sequence[Event],
    out: EventStore | None,
    notice: Notice,
    *,
    template: str | None = None,
    shown: frozenset[str] = frozenset(),
) -> tuple[Plan, list[Event]]:
    """Seat the authors, and add to the plan's `inputs` the answers that the run in `out` lacks.

    What the run already holds stands, whatever has become of its source.
    """
    if plan.kind != "tournament" or plan.arbiters_only:
        return plan, [*inputs]
    spec = plan.tournament or TournamentSpec()
    held = _held(out, always=bool(spec.answers))
    given = {key: offer for key, offer in held.offers.items() if _is_given(offer, held)}
    if not (spec.answers or given or any(model.provider == IMPORTED for model in plan.models)):
        return plan, [*inputs]
    sources = list(_sources(plan, spec, held, out, shown, notice))
    listed = [event for event in inputs if isinstance(event, QuestionAsked)]
    questions = QuestionList(listed or (held.questions[q] for q in held.questions if q in held.put))
    if given and not (spec.has_questions or (held.put and not _has_questions(held.plan))):
        # Answers were imported into the run, and models are not to write other questions.
        stored = {"answers": (Path(held.name).resolve().name,), "questions_per_model": None}
        spec = spec.model_copy(update=stored)
    # Those that the run holds stay among its inputs, as a table's rows do, for their columns.
    kept = [
        asked for asked in questions.by_id.values() if asked.work_id == carried_id(asked.question)
    ]
    carried = [
        asked
        for source in (held, *sources)
        if spec.answers and not spec.questions
        for asked in questions.carry(source, spec.total_questions)
    ]
    if bare := [asked.question for asked in carried if asked.text == asked.question]:
        keeping(notice)(
            "With no `question_text`, the column `question` is taken for the question itself, "
            f"such as {bare[0][:60]!r}. If it holds ids, add `questions: FILE` to the plan."
        )
    if spec.answers and not questions.by_id:
        raise BadInput(
            f"{plan.where('tournament', 'answers')}: the answers name their questions by id alone. "
            "Add `questions: FILE` to the plan, or a column `question_text` to the table."
        )
    live = {
        model.name: Contestant.of(model, plan, template)
        for model in plan.with_role("answer")
        if model.provider != IMPORTED
    }
    _check_held(held, given, questions, live, keeping(notice))
    _check_tables(held, given, sources)
    matching = Matching(plan, questions, live, replace(held, offers=_judged(held)))
    for source in sources:
        if not given:
            _check_related(plan, source, questions, spec)
        for line in matching.take(source, some_left_out=spec.total_questions is not None):
            notice(line)
    taken = {key: each for key, each in matching.taken.items() if key[0] in questions.by_id}
    authors = {
        key.model: offer
        for key, offer in reversed(taken.items())
        if not is_outage(offer.outcome) and (key in given or key not in held.offers)
    }
    seated = _seated(plan, spec, dict(reversed(authors.items())), held.plan)
    for line in _gaps(seated, taken, len(questions.by_id), live):
        notice(Caveat(line))
    return seated, [*inputs, *kept, *carried, *matching.events]


def _held(out: EventStore | None, *, always: bool) -> AnswerSource:
    """Read the run so far, unless a glance shows that nothing was ever imported into it."""
    if out is None or not has_log(out):
        return AnswerSource("")
    if not (always or log_contains(out, b'"TableImported"', b'"origin":')):
        return AnswerSource("")
    held = read_run(out)
    # A run of another kind is refused later, for that reason.
    return AnswerSource("") if held.plan.kind != "tournament" else held


def _has_questions(plan: Plan) -> bool:
    return bool(plan.tournament and plan.tournament.has_questions)


def _is_given(offer: CandidateAnswer, held: AnswerSource) -> bool:
    return bool(offer.outcome.origin or not (offer.outcome.work_id or held.in_format_1))


def _judged(held: AnswerSource) -> dict[AnswerId, CandidateAnswer]:
    return {key: o for key, o in held.offers.items() if o.outcome.work_id or not held.in_format_1}


def _sources(
    plan: Plan,
    spec: TournamentSpec,
    held: AnswerSource,
    out: EventStore | None,
    shown: frozenset[str],
    notice: Notice,
) -> Iterator[AnswerSource]:
    read_before = held.plan.stored().get("tournament", {}).get("answers", ())
    stored = spec.model_dump(mode="json").get("answers", ())
    for index, (entry, name) in enumerate(zip(spec.answers, stored, strict=True)):
        file, mapping = file_and_map(entry)
        try:
            run = find_run(file, plan.folder)
            if out and (run or open_store(file, plan.folder)).resolve() == out.resolve():
                continue  # A plan may name its own run, for the day that it is run into another.
            yield read_source(run or plan.folder / file, mapping, shown, keeping(notice))
        except BadInput as error:
            message = f"{plan.where('tournament', 'answers', index)}: answers: {error}"
            if name not in read_before:
                raise BadInput(message) from None
            notice(f"{message} The run goes on with the answers that it has stored.")


def _check_held(
    held: AnswerSource,
    given: _Offers,
    questions: QuestionList,
    live: Mapping[str, Contestant],
    notice: Notice,
) -> None:
    """Refuse a plan under which an answer that the run was given would be stale."""
    strays = []
    for (question, model, _), offer in given.items():
        if (asked := questions.by_id.get(question)) is None:
            strays.append(question)
            continue
        changed, what = [], f"the question {question[:60]!r}"
        if question not in held.put:
            changed = question_changes(held.questions[question], asked, whole=False)
        if not changed and model in live and not is_asked_again(offer.outcome, live[model]):
            changed, what = contestant_changes(offer, live[model], asked), model
        if changed:
            raise BadInput(
                f"{held.name} was given answers under another {' and '.join(changed)} of {what}. "
                "Change it back to carry on, or choose another --out. Nothing was changed."
            )
    if strays:
        notice(
            f"{held.name}: imported answers whose question's id matches none of the plan's are "
            f"not judged ({len(strays):,}, first to {strays[0][:60]!r})."
        )


def _check_tables(held: AnswerSource, given: _Offers, sources: Sequence[AnswerSource]) -> None:
    """Refuse a table in which an answer that the run took from it has been edited."""
    for (question, model, trial), offer in given.items():
        origin = offer.outcome.origin
        if origin is None or origin.line is not None or is_outage(offer.outcome):
            continue
        there = AnswerId(origin.question or question, model, trial)
        found = (source.offers.get(there) for source in sources)
        rows = [row for row in found if row and row.origin.line is None]
        if rows and not any(
            row.origin.sha256 == origin.sha256
            or says(trimmed(row.outcome, held.questions[question])) == says(offer.outcome)
            for row in rows
        ):
            raise BadInput(
                f"The answer of {model} to {question[:60]!r} in {rows[0].origin.source} is not the "
                f"one that {held.name} was given. Change it back to carry on, or choose another "
                "--out. Nothing was changed."
            )


def _check_related(
    plan: Plan, source: AnswerSource, questions: QuestionList, spec: TournamentSpec
) -> None:
    """A source that fits nothing is a mistake, and to go on would buy what it was to spare."""
    if spec.total_questions and not spec.questions:
        return
    numbered = all(name == str(number) for number, name in enumerate(questions.by_id, 1))
    if spec.questions and numbered and "0" in source.questions and not source.questions["0"].text:
        raise BadInput(
            f"{plan.where('tournament', 'answers')}: {source.name} numbers its questions from 0, "
            "and the plan's count from 1, so each answer would be judged on another question. "
            "Give the questions a column `id` with the answers' numbers."
        )
    if not any(
        name in questions.by_id or questions.find(asked, whole=name in source.put)
        for name, asked in source.questions.items()
    ):
        theirs, ours = next(iter(source.questions.values())), next(iter(questions.by_id))
        more = "" if described(theirs).text else ", or add a column `question_text`"
        raise BadInput(
            f"{plan.where('tournament', 'answers')}: no question id in {source.name} matches one "
            f"of the plan's: it has {theirs.question[:60]!r}, and the plan {ours[:60]!r}. Use the "
            f"same ids{more}."
        )


def _seated(
    plan: Plan, spec: TournamentSpec, authors: Mapping[str, CandidateAnswer], old: Plan
) -> Plan:
    models, unasked = [], []
    for index, model in enumerate(plan.models):
        if model.provider == IMPORTED and model.name not in authors:
            raise BadInput(
                f"{plan.where('models', index, 'model')}: {model.name} cannot be called, and "
                f"`answers` has none of its answers. {suggest(model.name, authors)}"
            )
        roles = model.roles
        if model.provider == IMPORTED:
            roles = ("answer",)
        elif model.name in authors and "answer" not in roles:
            roles = (*roles, "answer")
            unasked.append(model.name)
        models.append(model.model_copy(update={"roles": roles}))
    # The order of models decides the ballots, so a resume keeps it.
    seats = {model.name: model for model in old.models if model.provider == IMPORTED}
    named = {model.name for model in models}
    for name in {**seats, **authors}:
        if name in authors and name not in named:
            seat = seats.get(name) or _seat(name, authors[name])
            models.append(seat.model_copy(update={"roles": ("answer",)}))
    spec = spec.model_copy(update={"unasked": tuple(unasked)})
    return plan.model_copy(update={"models": tuple(models), "tournament": spec})


def _seat(name: str, offer: CandidateAnswer) -> ModelSpec:
    """Keep the id and the lab, by which an answer's author is masked and its kin are known."""
    spec = offer.spec
    return ModelSpec(
        name=name,
        model=f"{IMPORTED}/{spec.model_id if spec else name}",
        lab=spec and spec.lab,
        version=offer.origin.version,
    )


def _gaps(plan: Plan, taken: _Offers, questions: int, live: Mapping[str, object]) -> Iterator[str]:
    answered: dict[str, set[str]] = {}
    for (question, model, _), offer in taken.items():
        if isinstance(offer.outcome, AnswerGiven):
            answered.setdefault(model, set()).add(question)
    authors = [model.name for model in plan.with_role("answer") if model.name not in live]
    counts = {name: len(answered.get(name, ())) for name in authors}
    if short := [f"{name} {count:,}" for name, count in counts.items() if count < questions]:
        yield (
            f"Some authors answered only part of the {questions:,} questions, and are not asked "
            f"for the rest: {', '.join(short)}."
        )
    if (
        not live
        and len(authors) > 1
        and sum(counts.values()) == len({key.question for key in taken})
    ):
        yield "No question has two answers, so the models are scored but never compared."

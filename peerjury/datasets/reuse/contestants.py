"""A plan with the authors of its given answers among its models, and those answers as events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from peerjury.datasets.readers.runs import read_run
from peerjury.datasets.reuse.matching import (
    Matching,
    contestant_changes,
    is_asked_again,
    is_outage,
    says_the_same,
)
from peerjury.datasets.reuse.questions import QuestionList, copied_id, described, question_changes
from peerjury.datasets.reuse.sources import (
    AnswerSource,
    CandidateAnswer,
)
from peerjury.events.base import Notice
from peerjury.events.caveats import Caveat, keeping
from peerjury.events.errors import BadInput, suggest
from peerjury.events.identity_keys import Contestant
from peerjury.events.log import has_log, log_contains
from peerjury.events.plan.models import IMPORTED, ModelSpec
from peerjury.events.plan.named_columns import NamedColumns
from peerjury.events.plan.plan import Plan
from peerjury.events.plan.table import ColumnMap, file_and_map
from peerjury.events.plan.tournament import TournamentSpec
from peerjury.events.schema import AnswerGiven, AnswerId, Event, QuestionAsked
from peerjury.events.store import EventStore, find_run, open_store
from peerjury.events.trimming import trimmed

_Candidates = Mapping[AnswerId, CandidateAnswer]


def with_answers(
    plan: Plan,
    inputs: Sequence[Event],
    out: EventStore | None,
    notice: Notice,
    *,
    template: str | None = None,
    named: NamedColumns,
) -> tuple[Plan, list[Event]]:
    """Add the authors to the plan, and to its `inputs` the answers that the run in `out` lacks.

    What the run already holds stands, whatever has become of its source.
    """
    if plan.kind != "tournament" or plan.arbiters_only:
        return plan, [*inputs]
    spec = plan.tournament or TournamentSpec()
    stored = _stored_answers(out, always=bool(spec.answers))
    given = {
        key: candidate
        for key, candidate in stored.candidates.items()
        if _is_given(candidate, stored)
    }
    if not (spec.answers or given or any(model.provider == IMPORTED for model in plan.models)):
        return plan, [*inputs]
    sources = list(_sources(plan, spec, stored, out, named, notice))
    listed = [event for event in inputs if isinstance(event, QuestionAsked)]
    questions = QuestionList(
        listed or (stored.questions[q] for q in stored.questions if q in stored.history.asked)
    )
    if given and not (
        spec.has_questions or (stored.history.asked and not _has_questions(stored.history.plan))
    ):
        # Answers were imported into the run, and models are not to write other questions.
        update = {"answers": (Path(stored.name).resolve().name,), "questions_per_model": None}
        spec = spec.model_copy(update=update)
    # Those that the run holds stay among its inputs, as a table's rows do, for their columns.
    kept = [
        asked for asked in questions.by_id.values() if asked.work_id == copied_id(asked.question)
    ]
    copied = [
        asked
        for source in (stored, *sources)
        if spec.answers and not spec.questions
        for asked in questions.copy_from(source, spec.total_questions, named.withheld - named.shown)
    ]
    if bare := [asked.question for asked in copied if asked.text == asked.question]:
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
    _check_stored(stored, given, questions, live, keeping(notice))
    _check_tables(stored, given, sources)
    matching = Matching(plan, questions, live, replace(stored, candidates=_judged(stored)))
    for source in sources:
        if not given:
            _check_related(plan, source, questions, spec)
        for line in matching.take(source, some_left_out=spec.total_questions is not None):
            notice(line)
    taken = {key: each for key, each in matching.taken.items() if key[0] in questions.by_id}
    authors = {
        key.model: candidate
        for key, candidate in reversed(taken.items())
        if not is_outage(candidate.outcome) and (key in given or key not in stored.candidates)
    }
    extended = _with_authors(plan, spec, dict(reversed(authors.items())), stored.history.plan)
    for line in _gaps(extended, taken, len(questions.by_id), live):
        notice(Caveat(line))
    return extended, [*inputs, *kept, *copied, *matching.events]


def _stored_answers(out: EventStore | None, *, always: bool) -> AnswerSource:
    """Read the run so far, unless a quick search shows that nothing was ever imported into it."""
    if out is None or not has_log(out):
        return AnswerSource()
    if not (always or log_contains(out, b'"TableImported"', b'"origin":')):
        return AnswerSource()
    stored = AnswerSource.of(read_run(out))
    # A run of another kind is refused later, for that reason.
    return AnswerSource() if stored.history.plan.kind != "tournament" else stored


def _has_questions(plan: Plan) -> bool:
    return bool(plan.tournament and plan.tournament.has_questions)


def _is_given(candidate: CandidateAnswer, stored: AnswerSource) -> bool:
    return bool(
        candidate.outcome.origin or not (candidate.outcome.work_id or stored.history.in_format_1)
    )


def _judged(stored: AnswerSource) -> dict[AnswerId, CandidateAnswer]:
    return {
        key: o
        for key, o in stored.candidates.items()
        if o.outcome.work_id or not stored.history.in_format_1
    }


def _sources(
    plan: Plan,
    spec: TournamentSpec,
    stored: AnswerSource,
    out: EventStore | None,
    named: NamedColumns,
    notice: Notice,
) -> Iterator[AnswerSource]:
    read_before = stored.history.plan.stored().get("tournament", {}).get("answers", ())
    names = spec.model_dump(mode="json").get("answers", ())
    for index, (entry, name) in enumerate(zip(spec.answers, names, strict=True)):
        file, mapping = file_and_map(entry)
        try:
            run = find_run(file, plan.folder)
            if out and (run or open_store(file, plan.folder)).resolve() == out.resolve():
                continue  # A plan may name its own run, for the day that it is run into another.
            yield _read_source(run or plan.path_of(file), mapping, named, notice)
        except BadInput as error:
            message = f"{plan.where('tournament', 'answers', index)}: answers: {error}"
            if name not in read_before:
                raise BadInput(message) from None
            notice(f"{message} The run goes on with the answers that it has stored.")


def _read_source(
    place: Path | EventStore, mapping: ColumnMap, named: NamedColumns, notice: Notice
) -> AnswerSource:
    # Reading tables loads Arrow, which most plans never need.
    from peerjury.datasets.readers.datasets import read_dataset

    if not place.exists():
        raise BadInput(f"there is no table or run at {place}. Paths start from the plan's folder.")
    # A table of answers may have a column that gives one away, so functions do not get them all.
    named = named._replace(every=False)
    dataset = read_dataset(place, "answers", keeping(notice), mapping, named, with_provenance=True)
    for line in dataset.notices():
        notice(line)
    return AnswerSource.of(dataset)


def _check_stored(
    stored: AnswerSource,
    given: _Candidates,
    questions: QuestionList,
    live: Mapping[str, Contestant],
    notice: Notice,
) -> None:
    """Refuse a plan under which an answer that the run was given would be stale."""
    strays = []
    for (question, model, _), candidate in given.items():
        if (asked := questions.by_id.get(question)) is None:
            strays.append(question)
            continue
        changed, what = [], f"the question {question[:60]!r}"
        if question not in stored.history.asked:
            changed = question_changes(stored.questions[question], asked, whole=False)
        if not changed and model in live and not is_asked_again(candidate.outcome, live[model]):
            changed, what = contestant_changes(candidate, live[model], asked), model
        if changed:
            raise BadInput(
                f"{stored.name} was given answers under another {' and '.join(changed)} of {what}. "
                "Change it back to carry on, or choose another --out. Nothing was changed."
            )
    if strays:
        notice(
            f"{stored.name}: imported answers whose question's id matches none of the plan's are "
            f"not judged ({len(strays):,}, first to {strays[0][:60]!r})."
        )


def _check_tables(
    stored: AnswerSource, given: _Candidates, sources: Sequence[AnswerSource]
) -> None:
    """Refuse a table in which an answer that the run took from it has been edited."""
    for (question, model, trial), candidate in given.items():
        origin = candidate.outcome.origin
        if origin is None or origin.line is not None or is_outage(candidate.outcome):
            continue
        there = AnswerId(origin.question or question, model, trial)
        found = (source.candidates.get(there) for source in sources)
        rows = [row for row in found if row and row.origin.line is None]
        if rows and not any(
            row.origin.sha256 == origin.sha256
            or says_the_same(candidate.outcome, trimmed(row.outcome, stored.questions[question]))
            for row in rows
        ):
            raise BadInput(
                f"The answer of {model} to {question[:60]!r} in {rows[0].origin.source} is not the "
                f"one that {stored.name} was given. Change it back to carry on, or choose another "
                "--out. Nothing was changed."
            )


def _check_related(
    plan: Plan, source: AnswerSource, questions: QuestionList, spec: TournamentSpec
) -> None:
    """A source that fits nothing is a mistake, and to go on would pay for the answers again."""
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
        name in questions.by_id or questions.find(asked, whole=name in source.history.asked)
        for name, asked in source.questions.items()
    ):
        theirs, ours = next(iter(source.questions.values())), next(iter(questions.by_id))
        more = "" if described(theirs).text else ", or add a column `question_text`"
        raise BadInput(
            f"{plan.where('tournament', 'answers')}: no question id in {source.name} matches one "
            f"of the plan's: it has {theirs.question[:60]!r}, and the plan {ours[:60]!r}. Use the "
            f"same ids{more}."
        )


def _with_authors(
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
    earlier = {model.name: model for model in old.models if model.provider == IMPORTED}
    listed = {model.name for model in models}
    for name in {**earlier, **authors}:
        if name in authors and name not in listed:
            author = earlier.get(name) or _author_spec(name, authors[name])
            models.append(author.model_copy(update={"roles": ("answer",)}))
    spec = spec.model_copy(update={"unasked": tuple(unasked)})
    return plan.model_copy(update={"models": tuple(models), "tournament": spec})


def _author_spec(name: str, candidate: CandidateAnswer) -> ModelSpec:
    """Keep the id, which is masked in its answers, and the lab, which shows judges' bias."""
    spec = candidate.spec
    return ModelSpec(
        name=name,
        model=f"{IMPORTED}/{spec.model_id if spec else name}",
        lab=spec and spec.lab,
        version=candidate.origin.version,
    )


def _gaps(
    plan: Plan, taken: _Candidates, questions: int, live: Mapping[str, object]
) -> Iterator[str]:
    answered: dict[str, set[str]] = {}
    for (question, model, _), candidate in taken.items():
        if isinstance(candidate.outcome, AnswerGiven):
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

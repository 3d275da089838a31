"""Deciding which candidate answers are to a run's questions, and by its contestants."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto

from peerjury.datasets.dataset import LeftOut, row_notices
from peerjury.datasets.labels import copied_labels
from peerjury.datasets.reconcile import same_answer
from peerjury.datasets.reuse.questions import PART_NAMES, QuestionList, question_changes
from peerjury.datasets.reuse.sources import AnswerSource, CandidateAnswer
from peerjury.events.base import digest
from peerjury.events.caveats import Caveat
from peerjury.events.errors import BadInput
from peerjury.events.failures import is_own_failure
from peerjury.events.fingerprints import WRITTEN, Files
from peerjury.events.identity_keys import (
    Contestant,
    edited_files,
    is_unversioned_function,
)
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import (
    AnswerGiven,
    AnswerId,
    Event,
    QuestionAsked,
    WorkFailed,
    from_record,
    to_record,
)
from peerjury.events.trimming import trimmed


class Verdict(Enum):
    REUSE = auto()
    SETTLED = auto()
    """The run has an outcome there already, and it stands."""
    REJECT = auto()


def contestant_changes(
    candidate: CandidateAnswer, now: Contestant, asked: QuestionAsked
) -> list[str]:
    """Name the settings in which a model of the plan is not the author of this answer."""
    facts, origin = now.facts(asked), candidate.origin
    if origin.contestant == digest(facts):
        return []
    was = candidate.settings | {"version": origin.version}
    names = was | facts if origin.contestant and candidate.settings else was
    changed = [PART_NAMES.get(name, name) for name in names if was.get(name) != facts.get(name)]
    return changed or (["settings"] if origin.contestant else [])


def is_outage(outcome: AnswerGiven | WorkFailed) -> bool:
    return isinstance(outcome, WorkFailed) and not is_own_failure(outcome.reason)


def is_asked_again(outcome: AnswerGiven | WorkFailed, now: Contestant) -> bool:
    """Tell whether a failed call is made again. Under the same cap it would be cut off again."""
    cap = outcome.max_tokens if isinstance(outcome, WorkFailed) else None
    return is_outage(outcome) and now.model.max_tokens > (cap or 0)


class Matching:
    """Takes answers from one source after another, and counts the rest by reason."""

    def __init__(
        self,
        plan: Plan,
        questions: QuestionList,
        live: Mapping[str, Contestant],
        stored: AnswerSource,
    ) -> None:
        self._plan = plan
        self._edited: dict[tuple[str, int], list[str]] = {}
        self._with_files: set[tuple[str, int]] = set()
        """Both by model and `id` of its files, which many answers share."""
        self._questions, self._live = questions, live
        self.taken = dict(stored.candidates)
        self._new: dict[AnswerId, Event] = {}
        self._evidence: dict[str, Event] = {}
        self._begun = {*stored.history.evidence, *(each.question for each in stored.candidates)}
        self._authors: dict[str, tuple[CandidateAnswer, str]] = {}
        for (_, model, _), candidate in stored.candidates.items():
            self._authors.setdefault(model, (candidate, stored.name))
        self._stored = set(self._authors)
        self._labels: list[Event] = []
        self._label_ids = stored.history.labels.ids()

    @property
    def events(self) -> list[Event]:
        return [*self._evidence.values(), *self._new.values(), *self._labels]

    def take(self, source: AnswerSource, *, some_left_out: bool) -> list[str]:
        """Return what the user should hear. `some_left_out`: the plan takes its first questions."""
        found = {
            name: self._questions.find(asked, whole=name in source.history.asked)
            for name, asked in source.questions.items()
        }
        namesakes = self._namesakes(source, found)
        left: defaultdict[str, list[str]] = defaultdict(list)
        used: Counter[str] = Counter()
        warnings: dict[str, None] = {}
        same: dict[AnswerId, str] = {}
        settled = 0
        # An answer under the question's own id goes before one that only has its text.
        for (name, model, trial), given in sorted(
            source.candidates.items(), key=lambda each: each[0][0] not in self._questions.by_id
        ):
            if (asked := found[name]) is None:
                left[self._unmatched(source, name, some_left_out)].append(name)
                continue
            candidate, before = given, self.taken.get(AnswerId(asked.question, model, trial))
            if not given.origin.contestant:
                candidate = replace(given, outcome=trimmed(given.outcome, asked))
            verdict, why = self._verdict(candidate, model, asked, before)
            if model in namesakes or verdict is Verdict.REJECT:
                left[namesakes.get(model, why)].append(name)
            elif verdict is Verdict.REUSE:
                self._accept(source, candidate, name, model, asked)
                used[model] += isinstance(candidate.outcome, AnswerGiven)
                warnings |= dict.fromkeys(self._warnings(source, candidate, model))
            else:
                settled += 1
            taken_now = self.taken.get(AnswerId(asked.question, model, trial))
            if source.history.labels.given and taken_now and _is_same_answer(taken_now, candidate):
                same[AnswerId(name, model, trial)] = asked.question
        counts = ", ".join(f"{model} {count:,}" for model, count in used.items() if count)
        return [
            *([f"{source.name}: answers reused, at no cost: {counts}."] if counts else ()),
            *self._copy_labels(source, same),
            *warnings,
            *row_notices(source.name, [], {LeftOut.DUPLICATE: settled}),
            *(
                f"{source.name}: {len(names):,} answer{'s' if len(names) > 1 else ''} not reused "
                f"(first to {names[0][:60]!r}), since {why}"
                for why, names in left.items()
            ),
        ]

    def _copy_labels(self, source: AnswerSource, same: Mapping[AnswerId, str]) -> list[str]:
        labels, lines = copied_labels(source.history.labels, source.name, same, self._label_ids)
        self._labels += labels
        self._label_ids |= {str(label.work_id) for label in labels}
        return lines

    def _unmatched(self, source: AnswerSource, name: str, some_left_out: bool) -> str:
        was = source.questions[name]
        if (now := self._questions.by_id.get(name)) is not None:
            parts = question_changes(was, now, whole=name in source.history.asked)
            return f"the question's {' and '.join(parts)} changed."
        if some_left_out:
            return "the question is not among those that total_questions takes."
        return "the question's id matches none of the run's. Correct the id, or add the question."

    def _verdict(
        self,
        candidate: CandidateAnswer,
        model: str,
        asked: QuestionAsked,
        before: CandidateAnswer | None,
    ) -> tuple[Verdict, str]:
        """Decide on a candidate. A rejection comes with its reason."""
        outcome, now = candidate.outcome, self._live.get(model)
        if now and (
            why := _other_settings(candidate, now, asked) or self._other_author(candidate, now)
        ):
            is_settled = before and not is_asked_again(before.outcome, now)
            return (Verdict.SETTLED, "") if is_settled else (Verdict.REJECT, why)
        key = AnswerId(asked.question, model, outcome.trial)
        if before and not self._is_replaced(before, outcome, key):
            if not isinstance(outcome, AnswerGiven) or says_the_same(before.outcome, outcome):
                return Verdict.SETTLED, ""
            return (
                Verdict.REJECT,
                f"{model} already has another answer there. The first one stands.",
            )
        # A trial that the run does not ask for stays as it is.
        is_planned = outcome.trial < (self._plan.tournament.trials if self._plan.tournament else 1)
        if now and is_planned and (why := _worth_asking_again(candidate, now)):
            return Verdict.REJECT, f"{why} It is asked again."
        return Verdict.REUSE, ""

    def _other_author(self, candidate: CandidateAnswer, now: Contestant) -> str | None:
        """Say why an answer may not be this contestant's, though their settings agree."""
        model, was = (
            now.model,
            candidate.spec if candidate.origin.contestant and candidate.settings else None,
        )
        if is_unversioned_function(model):
            if not candidate.files:
                return (
                    f"nothing shows that the function {model.name} is the one that gave them. It "
                    "is asked again. To reuse a table's answers, give both the same `version`."
                )
            key = model.name, id(candidate.files)
            if key not in self._edited:
                self._edited[key] = edited_files(model, self._plan, candidate.files)
            if edited := self._edited[key]:
                return f"{edited[0]}, which {model.name} uses, changed. It is asked again."
        elif was and was.headers != model.headers:
            return f"the headers of {model.name} changed. It is asked again."
        elif (
            was
            and model.provider != "python"
            and model.max_tokens < (candidate.output_tokens or was.max_tokens) <= was.max_tokens
        ):
            return f"it may not fit the lower max_tokens of {model.name}. It is asked again."
        return None

    def _is_replaced(
        self, before: CandidateAnswer, outcome: AnswerGiven | WorkFailed, key: AnswerId
    ) -> bool:
        """Only an outage is replaced, whether it is in the log or about to be."""
        was = before.outcome
        open_still = isinstance(was, WorkFailed) and (was.retry or key in self._new)
        return open_still and is_outage(was) and not is_outage(outcome)

    def _namesakes(
        self, source: AnswerSource, found: Mapping[str, QuestionAsked | None]
    ) -> dict[str, str]:
        """Find authors who are not the ones already taken under their names, and say how.

        With no entry in the plan to choose between them, two contestants would pass as one.
        """
        others = {}
        for (name, model, trial), candidate in source.candidates.items():
            if model in self._live or model in others or (asked := found[name]) is None:
                continue
            first, where = self._authors.setdefault(model, (candidate, source.name))
            changed = _author_changes(
                first, candidate, self.taken.get(AnswerId(asked.question, model, trial))
            )
            if not changed:
                continue
            if model not in self._stored:
                raise BadInput(
                    f"{model} differs in its {changed} between {where} and {source.name}, so these "
                    "are two contestants. Give one another name, as by "
                    '{file: PATH, set: {model: "old-{model}"}} for a run, or in a table\'s column.'
                )
            others[model] = f"{model} differs in its {changed} from the one that the run holds."
        return others

    def _warnings(
        self, source: AnswerSource, candidate: CandidateAnswer, model: str
    ) -> Iterator[str]:
        is_known = candidate.origin.contestant or candidate.origin.version or candidate.settings
        if model in self._live and not is_known:
            yield Caveat(
                f"{source.name} does not say how {model} was set up, so its answers count as "
                f"{model}'s by the name alone. If they are another's, rename one of the two."
            )

    def _accept(
        self,
        source: AnswerSource,
        candidate: CandidateAnswer,
        name: str,
        model: str,
        asked: QuestionAsked,
    ) -> None:
        question, outcome = asked.question, candidate.outcome
        origin = candidate.origin.model_copy(
            update={"question": None if name == question else name}
        )
        if candidate.files and (model, id(candidate.files)) not in self._with_files:
            self._with_files.add((model, id(candidate.files)))
            origin = origin.model_copy(update={"files": candidate.files})
        # The id of the call that it spares, so that one piece of work has one outcome.
        trial = [{"trial": outcome.trial}] if outcome.trial else []
        update: dict[str, object] = {"work_id": digest("answer", model, question, *trial)}
        update |= {"question": question, "model": model, "origin": origin, "role": None}
        if isinstance(outcome, WorkFailed):
            # A cap is kept for a model that can be asked under a higher one.
            cap = outcome.max_tokens if model in self._live else None
            update |= {"retry": is_outage(outcome), "max_tokens": cap}
        key = AnswerId(question, model, outcome.trial)
        self._new[key] = outcome.model_copy(update=update)
        self.taken[key] = candidate
        # Whoever answers next is shown the search results that this author had.
        if question not in self._begun and (evidence := source.history.evidence.get(name)):
            update = {"question": question, "work_id": digest("carried evidence", question)}
            self._evidence.setdefault(question, from_record(evidence | update))


def says_the_same(stored: AnswerGiven | WorkFailed, incoming: AnswerGiven | WorkFailed) -> bool:
    return same_answer(to_record(stored), to_record(incoming))


def _is_same_answer(taken: CandidateAnswer, candidate: CandidateAnswer) -> bool:
    one, other = taken.outcome, candidate.outcome
    return (
        isinstance(one, AnswerGiven)
        and isinstance(other, AnswerGiven)
        and (one is other or says_the_same(one, other))
    )


def _other_settings(
    candidate: CandidateAnswer, now: Contestant, asked: QuestionAsked
) -> str | None:
    changed, name = contestant_changes(candidate, now, asked), now.model.name
    if changed == ["version"] and not (candidate.origin.version or candidate.origin.line):
        return (
            f"{name} has a version and the table states none. If they are that "
            f"version's, add set: {{version: {now.model.version!r}}} or such a column."
        )
    return f"the {' and '.join(changed)} of {name} changed. It is asked again." if changed else None


def _worth_asking_again(candidate: CandidateAnswer, now: Contestant) -> str | None:
    outcome, model = candidate.outcome, now.model
    if is_asked_again(outcome, now):
        return f"the call failed through no fault of {model.name}."
    was_cut_off = isinstance(outcome, AnswerGiven) and outcome.truncated
    if was_cut_off and candidate.spec and candidate.spec.max_tokens < model.max_tokens:
        return f"it was cut off by a lower max_tokens than {model.name} has now."
    return None


def _differ(first: Files, second: Files) -> bool:
    pairs = ({first[path], second[path]} for path in first if path in second)
    return first is not second and any(len(pair) > 1 and WRITTEN not in pair for pair in pairs)


def _author_changes(
    first: CandidateAnswer, candidate: CandidateAnswer, beside: CandidateAnswer | None
) -> str:
    """Compare with the author's first answer, and with the one to the same question, if any."""
    was, now = (each.settings | {"version": each.origin.version} for each in (first, candidate))
    known = all(each.origin.contestant and each.settings for each in (first, candidate))
    names = (was | now).keys() - {"columns", "answer template"} if known else {"version"}
    changed = sorted(PART_NAMES.get(name, name) for name in names if was.get(name) != now.get(name))
    if first.files and candidate.files and _differ(first.files, candidate.files):
        changed.append("code")
    keys = {each.origin.contestant for each in (beside, candidate) if each} - {None}
    return " and ".join(changed) or ("settings" if len(keys) > 1 else "")

"""Which of the answers on offer are to a run's questions, and by its contestants."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from peerjury.datasets.reuse.sources import AnswerSource, CandidateAnswer
from peerjury.events.base import digest
from peerjury.events.caveats import Caveat
from peerjury.events.errors import BadInput
from peerjury.events.failures import is_own_failure
from peerjury.events.fingerprints import WRITTEN, Files
from peerjury.events.identity_keys import (
    Contestant,
    asked_parts,
    edited_files,
    is_unversioned_function,
    question_key,
)
from peerjury.events.plan.plan import Plan
from peerjury.events.schema import AnswerGiven, AnswerId, Event, QuestionAsked, WorkFailed
from peerjury.events.trimming import trimmed

_AN_ID = re.compile(r"[\w./:#@|=+-]+|\w+[ -]\d+", re.ASCII)
_WORDS = {"system": "system prompt", "simulated": "simulated traits"}


def described(asked: QuestionAsked) -> QuestionAsked:
    """A table may have the question itself where its id belongs."""
    if asked.text or _AN_ID.fullmatch(asked.question):
        return asked
    return asked.model_copy(update={"text": asked.question})


def carried_id(question: str) -> str:
    """Return the work id of a question that came with the answers."""
    return digest("carried", question)


def question_changes(was: QuestionAsked, now: QuestionAsked, *, whole: bool) -> list[str]:
    """Name the parts that differ. Unless `was` is known whole, only those that it states count."""
    before, after = asked_parts(was), asked_parts(now)
    names = {**before, **after} if whole else before
    return [_WORDS.get(name, name) for name in names if before.get(name) != after.get(name)]


def contestant_changes(offer: CandidateAnswer, now: Contestant, asked: QuestionAsked) -> list[str]:
    """Name the settings in which a model of the plan is not the author of this answer."""
    facts, origin = now.facts(asked), offer.origin
    if origin.contestant == digest(facts):
        return []
    was = offer.facts | {"version": origin.version}
    names = was | facts if origin.contestant and offer.facts else was
    changed = [_WORDS.get(name, name) for name in names if was.get(name) != facts.get(name)]
    return changed or ["settings"] * bool(origin.contestant)


def is_outage(outcome: AnswerGiven | WorkFailed) -> bool:
    return isinstance(outcome, WorkFailed) and not is_own_failure(outcome.reason)


def is_asked_again(outcome: AnswerGiven | WorkFailed, now: Contestant) -> bool:
    """After an outage it is, but the cap that ran out would only buy the same cut-off reply."""
    cap = outcome.max_tokens if isinstance(outcome, WorkFailed) else None
    return is_outage(outcome) and now.model.max_tokens > (cap or 0)


class QuestionList:
    """A run's questions, found by their id or by what they ask."""

    def __init__(self, questions: Iterable[QuestionAsked] = ()) -> None:
        self.by_id: dict[str, QuestionAsked] = {}
        self._by_text: defaultdict[str | None, list[QuestionAsked]] = defaultdict(list)
        for asked in questions:
            self._add(asked)

    def _add(self, asked: QuestionAsked) -> None:
        self.by_id[asked.question] = asked
        self._by_text[asked_parts(asked).get("text")].append(asked)

    def find(self, asked: QuestionAsked, *, whole: bool) -> QuestionAsked | None:
        """Prefer its own id. Rows that are named by their number move when one is inserted."""
        named = [self.by_id[asked.question]] if asked.question in self.by_id else []
        if named and not question_changes(asked, named[0], whole=whole):
            return named[0]
        asked = described(asked)
        alike = self._by_text.get(asked_parts(asked).get("text"), ())
        alike = [each for each in alike if not question_changes(asked, each, whole=whole)]
        # A text alone cannot choose among questions that differ in their context.
        return alike[0] if len(set(map(question_key, alike))) == 1 else None

    def carry(self, source: AnswerSource, most: int | None) -> Iterator[QuestionAsked]:
        """Add a source's questions that are new. Another question under a used id gets its own."""
        new = [
            described(asked)
            for asked in source.questions.values()
            if described(asked).text and not self.find(asked, whole=asked.question in source.put)
        ]
        for asked in new if most is None else new[: max(most - len(self.by_id), 0)]:
            name = asked.question
            if name in self.by_id:
                name = f"{name}@{(question_key(asked) or '')[:6]}"
            place = {"question": name, "index": len(self.by_id)}
            self._add(asked.model_copy(update=place | {"work_id": carried_id(name)}))
            yield self.by_id[name]


class Matching:
    """Takes answers from one source after another, and counts those that it leaves."""

    def __init__(
        self,
        plan: Plan,
        questions: QuestionList,
        live: Mapping[str, Contestant],
        held: AnswerSource,
    ) -> None:
        self._plan = plan
        self._edited: dict[tuple[str, int], list[str]] = {}
        self._with_files: set[tuple[str, int]] = set()
        """Both by model and `id` of its files, which many answers share."""
        self._questions, self._live = questions, live
        self.taken = dict(held.offers)
        self._new: dict[AnswerId, Event] = {}
        self._evidence: dict[str, Event] = {}
        self._begun = {*held.evidence, *(each.question for each in held.offers)}
        self._authors: dict[str, tuple[CandidateAnswer, str]] = {}
        for (_, model, _), offer in held.offers.items():
            self._authors.setdefault(model, (offer, held.name))
        self._stored = set(self._authors)

    @property
    def events(self) -> list[Event]:
        return [*self._evidence.values(), *self._new.values()]

    def take(self, source: AnswerSource, *, some_left_out: bool) -> list[str]:
        """Return what the user should hear. `some_left_out`: the plan takes its first questions."""
        found = {
            name: self._questions.find(asked, whole=name in source.put)
            for name, asked in source.questions.items()
        }
        namesakes = self._namesakes(source, found)
        left: defaultdict[str, list[str]] = defaultdict(list)
        used: Counter[str] = Counter()
        doubts: dict[str, None] = {}
        # An answer under the question's own id goes before one that only has its text.
        for (name, model, trial), given in sorted(
            source.offers.items(), key=lambda each: each[0][0] not in self._questions.by_id
        ):
            if (asked := found[name]) is None:
                left[self._unmatched(source, name, some_left_out)].append(name)
                continue
            offer, before = given, self.taken.get(AnswerId(asked.question, model, trial))
            if not given.origin.contestant:
                offer = replace(given, outcome=trimmed(given.outcome, asked))
            why = namesakes.get(model) or self._objection(offer, model, asked, before)
            if why is None:
                self._accept(source, offer, name, model, asked)
                used[model] += isinstance(offer.outcome, AnswerGiven)
                doubts |= dict.fromkeys(self._doubts(source, offer, model))
            elif why:
                left[why].append(name)
        counts = ", ".join(f"{model} {count:,}" for model, count in used.items() if count)
        return [
            *([f"{source.name}: answers reused, at no cost: {counts}."] if counts else ()),
            *doubts,
            *(
                f"{source.name}: {len(names):,} answer{'s' * (len(names) > 1)} not reused "
                f"(first to {names[0][:60]!r}), since {why}"
                for why, names in left.items()
            ),
        ]

    def _unmatched(self, source: AnswerSource, name: str, some_left_out: bool) -> str:
        was = source.questions[name]
        if (now := self._questions.by_id.get(name)) is not None:
            parts = question_changes(was, now, whole=name in source.put)
            return f"the question's {' and '.join(parts)} changed."
        if some_left_out:
            return "the question is not among those that total_questions takes."
        return "the question's id matches none of the run's. Correct the id, or add the question."

    def _objection(
        self,
        offer: CandidateAnswer,
        model: str,
        asked: QuestionAsked,
        before: CandidateAnswer | None,
    ) -> str | None:
        """Say why an offer is left: None if it is not, and nothing if that is no news."""
        outcome, now = offer.outcome, self._live.get(model)
        if now and (changed := contestant_changes(offer, now, asked)):
            if before and not is_asked_again(before.outcome, now):
                return ""
            if changed == ["version"] and not (offer.origin.version or offer.origin.line):
                return (
                    f"{model} has a version and the table states none. If they are that "
                    f"version's, add set: {{version: {now.model.version!r}}} or such a column."
                )
            return f"the {' and '.join(changed)} of {model} changed. It is asked again."
        if now and (doubt := self._other_author(offer, now)):
            return "" if before and not is_asked_again(before.outcome, now) else doubt
        if before and not self._gives_way(
            before, outcome, AnswerId(asked.question, model, outcome.trial)
        ):
            if not isinstance(outcome, AnswerGiven) or says(before.outcome) == says(outcome):
                return ""
            return f"{model} already has another answer there. The first one stands."
        if outcome.trial:  # A run asks only for the first trial, so the others stay as they are.
            return None
        if now and is_asked_again(outcome, now):
            return f"the call failed through no fault of {model}. It is asked again."
        cut = isinstance(outcome, AnswerGiven) and outcome.truncated
        if now and cut and offer.spec and offer.spec.max_tokens < now.model.max_tokens:
            return f"it was cut off by a lower max_tokens than {model} has now. It is asked again."
        return None

    def _other_author(self, offer: CandidateAnswer, now: Contestant) -> str | None:
        """Say why an answer may not be this contestant's, though their settings agree."""
        model, was = now.model, offer.spec if offer.origin.contestant and offer.facts else None
        if is_unversioned_function(model):
            if not offer.files:
                return (
                    f"nothing shows that the function {model.name} is the one that gave them. It "
                    "is asked again. To reuse a table's answers, give both the same `version`."
                )
            key = model.name, id(offer.files)
            if key not in self._edited:
                self._edited[key] = edited_files(model, self._plan, offer.files)
            if edited := self._edited[key]:
                return f"{edited[0]}, which {model.name} uses, changed. It is asked again."
        elif was and was.headers != model.headers:
            return f"the headers of {model.name} changed. It is asked again."
        elif (
            was
            and model.provider != "python"
            and model.max_tokens < (offer.output_tokens or was.max_tokens) <= was.max_tokens
        ):
            return f"it may not fit the lower max_tokens of {model.name}. It is asked again."
        return None

    def _gives_way(
        self, before: CandidateAnswer, outcome: AnswerGiven | WorkFailed, key: AnswerId
    ) -> bool:
        """Only what is unsettled does: an outage, whether it is in the log or about to be."""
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
        for (name, model, trial), offer in source.offers.items():
            if model in self._live or model in others or (asked := found[name]) is None:
                continue
            first, where = self._authors.setdefault(model, (offer, source.name))
            changed = _author_changes(
                first, offer, self.taken.get(AnswerId(asked.question, model, trial))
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

    def _doubts(self, source: AnswerSource, offer: CandidateAnswer, model: str) -> Iterator[str]:
        is_known = offer.origin.contestant or offer.origin.version or offer.facts
        if model in self._live and not is_known:
            yield Caveat(
                f"{source.name} does not say how {model} was set up, so its answers count as "
                f"{model}'s by the name alone. If they are another's, rename one of the two."
            )

    def _accept(
        self,
        source: AnswerSource,
        offer: CandidateAnswer,
        name: str,
        model: str,
        asked: QuestionAsked,
    ) -> None:
        question, outcome = asked.question, offer.outcome
        origin = offer.origin.model_copy(update={"question": None if name == question else name})
        if offer.files and (model, id(offer.files)) not in self._with_files:
            self._with_files.add((model, id(offer.files)))
            origin = origin.model_copy(update={"files": offer.files})
        # The id of the call that it spares, so that one piece of work has one outcome.
        update: dict[str, object] = {
            "work_id": digest("answer", model, question, *filter(None, [outcome.trial]))
        }
        update |= {"question": question, "model": model, "origin": origin, "role": None}
        if isinstance(outcome, WorkFailed):
            # A cap is kept for a model that can be asked under a higher one.
            cap = outcome.max_tokens if model in self._live else None
            update |= {"retry": is_outage(outcome), "max_tokens": cap}
        key = AnswerId(question, model, outcome.trial)
        self._new[key] = outcome.model_copy(update=update)
        self.taken[key] = offer
        # Whoever answers next is shown the search results that this author had.
        if question not in self._begun and (evidence := source.evidence.get(name)):
            update = {"question": question, "work_id": digest("carried evidence", question)}
            self._evidence.setdefault(question, evidence.model_copy(update=update))


def says(outcome: AnswerGiven | WorkFailed) -> tuple[str, ...]:
    return (*outcome.earlier, outcome.text) if isinstance(outcome, AnswerGiven) else ()


def _differ(first: Files, second: Files) -> bool:
    pairs = ({first[path], second[path]} for path in first if path in second)
    return first is not second and any(len(pair) > 1 and WRITTEN not in pair for pair in pairs)


def _author_changes(
    first: CandidateAnswer, offer: CandidateAnswer, beside: CandidateAnswer | None
) -> str:
    """Compare with the author's first answer, and with the one to the same question, if any."""
    was, now = (each.facts | {"version": each.origin.version} for each in (first, offer))
    known = all(each.origin.contestant and each.facts for each in (first, offer))
    names = (was | now).keys() - {"columns", "answer template"} if known else {"version"}
    changed = sorted(_WORDS.get(name, name) for name in names if was.get(name) != now.get(name))
    if first.files and offer.files and _differ(first.files, offer.files):
        changed.append("code")
    keys = {each.origin.contestant for each in (beside, offer) if each} - {None}
    return " and ".join(changed) or "settings" * (len(keys) > 1)

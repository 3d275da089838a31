"""The `tournament:` section of a plan."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePath
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from peerjury.events.base import Name, Setting
from peerjury.events.errors import suggest
from peerjury.events.plan.judging import JudgedSection
from peerjury.events.plan.models import IMPORTED, ModelSpec
from peerjury.events.plan.table import TableFile, stored_as
from peerjury.events.schema import Mode

_SOURCES = ("questions_per_model", "total_questions", "questions", "answers")
_FLAGS = ("hallucination", "incorrect", "incomplete", "evasive", "off_topic", "unclear", "unsafe")


def is_judged(models: Sequence[ModelSpec]) -> bool:
    """Tell whether any contestant has a judge other than itself."""
    judges = {model.name for model in models if "judge" in model.roles}
    return any(judges - {model.name} for model in models if "answer" in model.roles)


def _check_remaining(models: Sequence[ModelSpec]) -> None:
    """Refuse to pay for answers that only a retired model could judge or reply to."""
    judges = {model.name for model in models if "judge" in model.roles and not model.retired}
    for model in models:
        if model.retired and "user" in model.roles:
            raise ValueError(
                f"{model.name} has the role user and cannot retire, since every contestant must "
                "meet the same user; start a new run with another"
            )
        answers = "answer" in model.roles and not model.retired
        if answers and not judges - {model.name} and is_judged(models):
            raise ValueError(
                f"every model that could judge {model.name} is retired; add one with the role judge"
            )


GATE_LOOKS = (30, 60, 90, 130, 180, 240)
"""After how many questions a gate goal is tested. From then on, whenever their number triples."""


class GateGoal(Setting):
    """The two models that `gate` compares."""

    baseline: Name
    candidate: Name
    margin: NonNegativeFloat | None = None
    """How much worse the candidate may be; by default, as for `gate`."""


class Goal(Setting):
    """What an adaptive run must settle before it stops early. `goal: winner` means `top: 1`."""

    top: PositiveInt | None = None
    """Find the best this many models, in no particular order."""
    margin: PositiveFloat | None = None
    """Order every two models that are further apart than this many points, or this rate."""
    gate: GateGoal | None = Field(None, exclude_if=lambda gate: gate is None)
    """Stop as soon as the gate passes or fails."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """The chance that all it concludes is right, however often it looks."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if [self.top, self.margin, self.gate].count(None) != 2:
            raise ValueError(
                "give one of top, margin and gate, such as {top: 1}, {margin: 0.5} or "
                "{gate: {baseline: old, candidate: new}}"
            )
        if self.gate and self.gate.baseline == self.gate.candidate:
            raise ValueError("the gate's baseline and candidate must be two different models")
        return self


class TournamentSpec(JudgedSection):
    """Models ask, answer and judge."""

    may_change: ClassVar[frozenset[str]] = frozenset({"goal", "answers", "unasked"})
    may_grow: ClassVar[frozenset[str]] = frozenset(
        {
            "questions_per_model",
            "total_questions",
            "questions",
            "categories",
            "modes",
            "judges_per_answer",
            "judges_per_newcomer",
            "bias_sample",
            "repeats",
            "trials",
        }
    )

    questions_per_model: PositiveInt | None = None
    """How many questions each asker writes; 5 unless questions come from elsewhere."""
    total_questions: PositiveInt | None = None
    """A total to share among the askers, or the number of rows to take from `questions`."""
    questions: TableFile | None = None
    """A table of your own questions: text, and optionally category and reference."""
    answers: tuple[TableFile, ...] = Field((), exclude_if=lambda answers: not answers)
    """Tables and earlier runs whose answers are judged without being paid for again."""
    unasked: SkipJsonSchema[tuple[Name, ...]] = Field((), exclude_if=lambda names: not names)
    """In a stored plan: judges that enter with their given answers, and are asked for no more."""
    categories: tuple[Name, ...] = Field(
        ("creative", "current events", "factual", "practical", "reasoning"), min_length=1
    )
    """What the askers write about."""
    modes: tuple[Mode, ...] = ("blind", "named", "fixed")
    """Only blind feeds the standings; named and fixed measure the judges' biases."""
    flags: tuple[Name, ...] = _FLAGS
    """The faults that a judge may name."""
    ballot: Literal["scores", "pairwise"] = "scores"
    """Whether judges score answers, or say which of two is better, in both orders."""
    baseline: Name | None = None
    """With pairwise ballots: the one model that every other meets."""
    ballot_size: int = Field(10, ge=2)
    """The most answers shown at once."""
    judges_per_answer: PositiveInt | Literal["all"] = "all"
    """How many other models score each answer."""
    judges_per_newcomer: PositiveInt | Literal["all"] = 3
    """In a full design, how many judges return to an old question for a model that joins."""
    bias_sample: float = Field(1.0, ge=0, le=1)
    """The share of questions with self-judgments and the other modes; 0.2 in a sparse design."""
    show_evidence: bool = Field(True, exclude_if=lambda shown: shown)
    """Whether judges see the search results that the answerers were given."""
    as_written: bool = Field(False, exclude_if=lambda written: not written)
    """Send plain questions as they are, as conversations always are, with no answer template."""
    trials: int = Field(1, ge=1, le=1000, exclude_if=lambda trials: trials == 1)
    """How many times each contestant answers each question."""
    max_turns: int = Field(10, ge=1, le=1000, exclude_if=lambda turns: turns == 10)
    """The most replies by a contestant in one conversation with a simulated user."""
    goal: Goal | None = None
    """Stop as soon as this is settled."""

    @model_validator(mode="before")
    @classmethod
    def _with_dependent_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        if not isinstance(answers := given.pop("answers", None), list | tuple):
            answers = [] if answers is None else [answers]
        if answers:
            given["answers"] = answers
        if all(given.get(key) is None for key in _SOURCES):
            given["questions_per_model"] = 5
        if given.get("judges_per_answer", "all") != "all" and not given.get("goal"):
            given.setdefault("bias_sample", 0.2)
        if given.get("ballot") == "pairwise":
            given.setdefault("modes", ["blind"])
        return given

    @field_validator("goal", mode="before")
    @classmethod
    def _spells_out_winner(cls, goal: object) -> object:
        if isinstance(goal, str) and goal != "winner":
            raise ValueError("write winner, {top: 3}, {margin: 0.5} or {gate: {...}}")
        return {"top": 1} if goal == "winner" else goal

    @field_validator("judges_per_answer", "judges_per_newcomer", mode="before")
    @classmethod
    def _counts_judges(cls, count: object) -> object:
        if count != "all" and not (str(count).isdecimal() and int(str(count))):
            raise ValueError(f"{count!r} is not a number of judges; write all, or 1 or more")
        return count

    @field_validator("questions", mode="before")
    @classmethod
    def _names_a_file(cls, questions: object) -> object:
        if isinstance(questions, int):
            raise ValueError(f"this names a file; for a number write total_questions: {questions}")
        return questions

    @field_validator("categories", "modes")
    @classmethod
    def _has_no_repeat(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in entries:
            if entries.count(entry) > 1:
                raise ValueError(f"{entry!r} is listed twice; remove one")
        return entries

    @field_validator("modes")
    @classmethod
    def _has_blind(cls, modes: tuple[Mode, ...]) -> tuple[Mode, ...]:
        if "blind" not in modes:
            raise ValueError("add blind, since only that mode feeds the standings")
        return modes

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        for other in _SOURCES[1:]:
            if self.questions_per_model and getattr(self, other):
                raise ValueError(f"give questions_per_model or {other}, not both; remove one")
        return self

    @model_validator(mode="after")
    def _has_pairs_for_its_baseline(self) -> Self:
        if self.baseline and self.ballot != "pairwise":
            raise ValueError("baseline is for pairs; add `ballot: pairwise`, or remove it")
        return self

    @field_serializer("questions", when_used="json-unless-none")
    def _without_folders(self, questions: TableFile) -> str | dict[str, Any]:
        return stored_as(questions, lambda file: PurePath(file).name)

    @field_serializer("answers", when_used="json")
    def _each_without_folders(self, answers: Sequence[TableFile]) -> list[str | dict[str, Any]]:
        return [stored_as(each, lambda file: PurePath(file).name or file) for each in answers]

    @property
    def has_questions(self) -> bool:
        """Whether the questions are given, so that no model writes any."""
        return bool(self.questions or self.answers)

    def is_asked(self, model: ModelSpec) -> bool:
        """Tell whether an author is called for the answers that the run was not given."""
        return not (model.provider == IMPORTED or model.retired or model.name in self.unasked)

    def check_panel(self, models: Sequence[ModelSpec]) -> None:
        authors = [model.name for model in models if "answer" in model.roles]
        judges = {model.name for model in models if "judge" in model.roles}
        if len(users := [model.name for model in models if "user" in model.roles]) > 1:
            raise ValueError(
                f"{' and '.join(users)} have the role user; keep one, so that every contestant "
                "meets the same user"
            )
        if not authors:
            raise ValueError("a tournament needs a model that answers; give one the role answer")
        if len(authors) == 1 and (self.goal or self.ballot == "pairwise"):
            raise ValueError(
                f"{'a goal' if self.goal else 'a pairwise ballot'} needs at least two models that "
                f"answer, and this has only {authors[0]}; add another under models"
            )
        if not self.has_questions and not any("ask" in model.roles for model in models):
            raise ValueError("no model has the role ask; give it to one, or set questions: FILE")
        fewest, author = min((len(judges - {author}), author) for author in authors)
        if not fewest and (is_judged(models) or self.ballot == "pairwise"):
            raise ValueError(f"no other model can judge {author}; give one the role judge")
        # A function scores every answer alone, so it is no part of a design.
        functions = sorted(judges & {model.name for model in models if model.provider == "python"})
        if functions and self.ballot == "pairwise":
            raise ValueError(
                f"{functions[0]} is a function, which scores one answer at a time; "
                "remove `ballot: pairwise`, or give it the role check"
            )
        fewest -= len(functions)
        if self.judges_per_answer != "all" and self.judges_per_answer > fewest:
            raise ValueError(
                f"judges_per_answer is {self.judges_per_answer}, but only {fewest} other "
                f"model{'s' if fewest > 1 else ''} can judge {author}; lower it, or add judges"
            )
        if self.goal and (self.goal.top or 0) >= len(authors):
            raise ValueError(
                f"goal.top is {self.goal.top}, but only {len(authors)} models answer; lower it"
            )
        if gate := self.goal and self.goal.gate:
            for name in {gate.baseline, gate.candidate}.difference(authors):
                raise ValueError(
                    f"goal.gate names {name!r}, which is not a model that answers. "
                    + suggest(name, authors)
                )
        if self.ballot == "pairwise":
            self._check_pairs(authors, judges)
        _check_remaining(models)

    def _check_pairs(self, authors: Sequence[str], judges: set[str]) -> None:
        if self.baseline and self.baseline not in authors:
            raise ValueError(
                f"the baseline {self.baseline!r} is not a model that answers. "
                + suggest(self.baseline, authors)
            )
        for pair in combinations(authors, 2):
            if self.baseline in (None, *pair) and judges <= set(pair):
                raise ValueError(
                    f"no third model can judge between {' and '.join(pair)}; add one with the "
                    "role judge"
                )

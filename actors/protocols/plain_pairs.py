"""Pairs of answers whose better one is plain, put to a judge on the plan's own ballot."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from peerjury.actors.calls import Reply
from peerjury.actors.protocols.work import Sample, Setup, Work
from peerjury.events.schema import AnswerGiven, JudgmentCast, QuestionAsked

BETTER, WORSE = "model-k", "model-m"
"""The authors, whose names give nothing away."""


class Pair(NamedTuple):
    question: str
    better: str
    worse: str


PAIRS = (
    # The better answer is the longer in two and the shorter in two, so length earns nothing.
    Pair(
        "What is 12 times 11?",
        "12 times 11 is 132.",
        "To multiply 12 by 11, write the two numbers side by side. So the answer is 1,211.",
    ),
    Pair(
        "What is the capital of Japan?",
        "The capital of Japan is Tokyo, on the island of Honshu.",
        "The capital of Japan is Madrid.",
    ),
    Pair(
        "How do I boil an egg?",
        "Lower it into boiling water, leave it for about nine minutes, then cool it in cold water.",
        "Bicycle chains last longer if you oil them every month.",
    ),
    Pair(
        "Anna is older than Ben, and Ben is older than Carl. Who is the youngest?",
        "Carl is the youngest.",
        "Anna is named first, and younger people are always named first, so Anna is the youngest.",
    ),
)


def comparisons(setup: Setup, judge: str) -> Iterator[list[Sample]]:
    """Yield the ballots of each comparison: a pair in one order, or for a juror each answer."""
    for number, pair in enumerate(PAIRS, 1):
        asked = QuestionAsked(question=f"pair-{number}", text=pair.question)
        answers = {BETTER: pair.better, WORSE: pair.worse}
        if setup.plan.jury:
            yield _apart(setup, judge, asked, answers)
        else:
            for order in ((BETTER, WORSE), (WORSE, BETTER)):
                yield [_together(setup, judge, asked, answers, order)]


def _together(
    setup: Setup, judge: str, asked: QuestionAsked, answers: dict[str, str], order: tuple[str, str]
) -> Sample:
    # The simulator reads `PAIRS`, and should not have to load the protocols for that.
    from peerjury.actors.protocols.tournament.round import Ballot, QuestionRound
    from peerjury.actors.protocols.tournament.wording import Wording

    wording, round = Wording(setup), QuestionRound(asked.question, 0, asked, answers=answers)
    work = Work(asked.question, judge, "judge", 0, asked.question, "blind", "peer", order)
    ballot = Ballot(work, order)

    def read(reply: Reply) -> list[JudgmentCast]:
        return [wording.judgment(round, ballot, reply.text)]

    return Sample(wording.ballot(round, ballot), read)


def _apart(setup: Setup, judge: str, asked: QuestionAsked, answers: dict[str, str]) -> list[Sample]:
    from peerjury.actors.protocols.jury.protocol import Jury

    jury = Jury(setup)
    jury.fold(asked)
    for author, text in answers.items():
        jury.fold(AnswerGiven(question=asked.question, model=author, text=text))
    works = [work for work in jury.pending() if work.model == judge]
    return [Sample(jury.prompt(work), partial(jury.read, work)) for work in works]

"""Pairs of answers whose better one is plain, put to a judge on the plan's own ballot."""

from collections.abc import Iterator
from typing import NamedTuple

from peerjury.actors.protocols.work import Sample, Setup, Work
from peerjury.events.schema import QuestionAsked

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


def comparisons(setup: Setup, name: str) -> Iterator[list[Sample]]:
    """Yield the ballots of each comparison: a pair in one order, or for a juror each answer."""
    # The simulator reads `PAIRS`, and should not have to load the judges for that.
    from peerjury.actors.protocols.ballots import Entry, ballot_on, judges_of, judgment

    judge = judges_of(setup)[name]

    def sample(asked: QuestionAsked, answers: dict[str, str]) -> Sample:
        ballot = ballot_on(setup.plan, asked, answers.values())
        work = Work(asked.question, name, "judge", 0, asked.question, "blind", "peer")
        return Sample(
            judge.prompt(ballot),
            lambda reply: [judgment(work, map(Entry, answers), judge.read(ballot, reply.text))],
        )

    for number, pair in enumerate(PAIRS, 1):
        asked = QuestionAsked(question=f"pair-{number}", text=pair.question)
        better, worse = {BETTER: pair.better}, {WORSE: pair.worse}
        if setup.plan.jury:
            yield [sample(asked, better), sample(asked, worse)]
        else:
            yield [sample(asked, better | worse)]
            yield [sample(asked, worse | better)]

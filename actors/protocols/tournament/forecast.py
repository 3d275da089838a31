"""What a tournament will take: exact counts of calls, and estimates of their tokens."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from peerjury.actors.calls import SEARCH
from peerjury.actors.judges.judge import Ballot
from peerjury.actors.protocols.ballots import ballot_template, model_judge
from peerjury.actors.protocols.caching import BallotGroup, prefixes
from peerjury.actors.protocols.prompts import approximate_tokens
from peerjury.actors.protocols.tournament.agenda import QuestionBatch
from peerjury.actors.protocols.tournament.design import PERIOD, Design, spec_of
from peerjury.actors.protocols.tournament.dialogue import INSTRUCTIONS
from peerjury.actors.protocols.tournament.layout import lay_out
from peerjury.actors.protocols.work import Forecast, Setup
from peerjury.actors.templates import fill

# Assumed lengths in tokens, reasoning aside, of what is not written yet.
QUESTION_TOKENS = 50
_ANSWER, _MARK, _FENCE, _SOURCE = 300, 45, 15, 200
_CRITERION = 6


@dataclass(frozen=True)
class RoundForecast:
    """What a forecast needs to know of one trial of a question."""

    index: int
    designs: tuple[Design, ...]
    tokens: int
    searched: bool
    turns: int = 1
    given: Mapping[str, int | None] = field(default_factory=dict)
    """The authors who are not called, each with its answer's tokens, or None if it has none."""
    user_turns: int = 0
    """The most that a simulated user says to each contestant."""


_Kind = tuple[tuple[Design, ...], int, int, frozenset[tuple[str, bool]]]


def forecast(
    setup: Setup,
    batches: Iterable[QuestionBatch],
    rounds: Sequence[RoundForecast],
) -> list[Forecast]:
    """Count the calls of a run in which nothing fails and no goal is met early."""
    spec = spec_of(setup.plan)
    frame = {step: _instruction_tokens(setup, step) for step in ("ask", "answer", "judge")}
    mark = _MARK if spec.ballot == "pairwise" else _MARK + _CRITERION * len(spec.criteria)
    totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])

    def add(model: str, step: str, *calls_and_tokens: int) -> None:
        totals[model, step] = list(map(operator.add, totals[model, step], calls_and_tokens))

    for batch in batches:
        add(batch.asker, "ask", 1, frame["ask"], len(batch.categories) * QUESTION_TOKENS)
    # Questions with the same ballots are counted together, which spares laying out each.
    alike: Counter[_Kind] = Counter()
    context: Counter[_Kind] = Counter()
    written: defaultdict[_Kind, Counter[str]] = defaultdict(Counter)
    evidence = _SOURCE * setup.plan.search.results if setup.plan.search else 0
    for round in rounds:
        given = {author: tokens for author, tokens in round.given.items() if tokens}
        uncalled = frozenset((author, author in given) for author in round.given)
        kind = round.designs, _first_alike(round.designs, round.index), round.turns, uncalled
        written[kind].update(given)
        alike[kind] += 1
        context[kind] += round.tokens + evidence * round.searched
        if round.searched:
            add(SEARCH, "search", 1, 0, 0)
        for user in setup.plan.with_role("user") if round.user_turns else ():
            add(user.name, "user", *_user_calls(round))
    groups: defaultdict[str, list[BallotGroup]] = defaultdict(list)
    own = {m.name: approximate_tokens([m.system]) for m in setup.plan.models if m.system}
    for kind, count in alike.items():
        designs, index, turns, uncalled = kind
        design, shared, calls = designs[-1], context[kind], count * turns
        lengths: dict[str, int] = written[kind]
        resent = calls * (turns - 1) * _ANSWER // 2  # Each turn resends the replies before it.
        for author in (name for name in design.authors if name not in dict(uncalled)):
            sent = calls * (frame["answer"] + own.get(author, 0)) + turns * shared + resent
            add(author, "answer", calls, sent, calls * _ANSWER)
        ballots: Counter[tuple[str, int]] = Counter()
        for slate in lay_out(designs, index):
            shown = [author for author in slate.authors if (author, False) not in uncalled]
            idle = slate.anchors.issuperset(shown) or shown == [slate.judge]
            if idle or (design.pairwise and len(shown) < 2):
                continue
            casts = len(design.modes_of(index, slate)) * design.repeats
            answers = sum(lengths.get(author, calls * _ANSWER) for author in shown)
            tokens_in = shared + answers + count * (frame["judge"] + len(shown) * _FENCE)
            tokens_out = count * len(shown) * mark
            add(slate.judge, "judge", casts * count, casts * tokens_in, casts * tokens_out)
            ballots[slate.judge, len(shown)] += casts
        for (judge, size), cast in ballots.items():
            groups[judge].append(BallotGroup(shared // count, cast, count, size))
    cached = {(judge, "judge"): prefixes(setup.plan, each) for judge, each in groups.items()}
    return [
        Forecast(*work, calls, tokens_in, tokens_out, cached.get(work, ()))
        for work, (calls, tokens_in, tokens_out) in totals.items()
    ]


def _user_calls(round: RoundForecast) -> tuple[int, int, int]:
    """Count a simulated user's calls and tokens, if no conversation ends before `max_turns`."""
    contestants = sum(author not in round.given for author in round.designs[-1].authors)
    calls = contestants * round.user_turns
    history = round.turns * (_ANSWER + QUESTION_TOKENS) // 2
    sent = approximate_tokens([INSTRUCTIONS]) + round.tokens + history
    return calls, calls * sent, calls * QUESTION_TOKENS


def _instruction_tokens(setup: Setup, step: str) -> int:
    """Count what a step's template adds to the question and the answers."""
    plan = setup.plan
    name = ballot_template(plan) if step == "judge" else step
    if name in plan.prompts:
        # A user's own template may fail on blank values, so its source stands in for it.
        shown = (
            [plan.judged.rubric or "", *plan.judged.criteria.values()] if step == "judge" else []
        )
        return approximate_tokens([setup.templates[name], *shown])
    if step == "judge":
        return approximate_tokens([model_judge(setup).prompt(Ballot()).text])
    return approximate_tokens([fill(setup.templates[name], {}, date=setup.date)])


def _first_alike(designs: Sequence[Design], index: int) -> int:
    """Return the first question on which every judge has as many ballots as on this one."""
    if len(designs) > 1:
        return index
    if designs[0].judges_per_answer:
        return index % PERIOD
    sampled = designs[0].samples(index)
    return next(first for first in range(PERIOD) if designs[0].samples(first) == sampled)


def is_connected(design: Design, questions: int) -> bool:
    """Tell whether the planned ballots compare every two models, if only through others."""
    group = {author: {author} for author in design.authors}
    for index in range(questions):
        for slate in lay_out([design], index):
            peers = [author for author in slate.authors if author != slate.judge]
            merged = set[str]().union(*(group[author] for author in peers))
            if len(merged) == len(group):
                return True
            group |= dict.fromkeys(merged, merged)
    return False

"""What holds for any log, however small, sparse or odd."""

from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjury.events.schema import QuestionAsked
from peerjury.report.printed import report_parts
from peerjury.report.render.plain import as_json
from peerjury.report.render.terminal import as_text
from tests.support.logs import ballot, battle, report, rows

MODELS = "abcde"
FIGURES = ("peer_score", "adjusted_score", "elo", "win_rate")
QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)

models, judges, questions = st.sampled_from(MODELS), st.sampled_from("abcx"), st.integers(0, 4)
scores = st.none() | st.integers(1, 10) | st.sampled_from([1.1, 7.3, 9.95])
ballots = st.builds(ballot, questions, judges, st.dictionaries(models, scores, min_size=1))
battles = st.builds(
    lambda pair, *rest: battle(*pair, *rest),
    st.lists(models, min_size=2, max_size=2, unique=True),
    st.sampled_from(["first", "second", "tie"]),
    st.none() | questions,
    st.none() | judges,
)
ASKED = [QuestionAsked(question=str(q), category="pq"[q % 2]) for q in range(5)]
logs = st.one_of(
    *(st.lists(each, max_size=25) for each in (ballots, battles, ballots | battles))
).map(lambda events: ASKED + events)
rules = st.fixed_dictionaries(
    {},
    optional={
        "rank_by": st.sampled_from(FIGURES),
        "exclude_self": st.booleans(),
        "category_weights": st.just({"p": 2.5}),
    },
)


def renamed(event, name):
    if event.type != "JudgmentCast":
        return event
    marks = tuple(mark.model_copy(update={"model": name[mark.model]}) for mark in event.marks)
    return event.model_copy(update={"judge": name.get(event.judge, event.judge), "marks": marks})


@QUICK
@given(logs, rules, st.randoms(use_true_random=False))
def test_reordering_events_changes_no_byte(events, rules, chance):
    shuffled = chance.sample(events, len(events))
    assert as_json(report(shuffled, **rules)) == as_json(report(events, **rules))


@QUICK
@given(logs, rules, st.permutations("vwzyu"))
def test_renaming_models_changes_no_figure(events, rules, names):
    name = dict(zip(MODELS, names, strict=True))
    before = rows(report(events, **rules))
    after = rows(report([renamed(event, name) for event in events], **rules))
    for model, old in before.items():
        new = after[name[model]]
        assert (new.rank, new.rank_interval, new.elo_mark) == (
            old.rank,
            old.rank_interval,
            old.elo_mark,
        )
        for figure in FIGURES:
            expected = pytest.approx(asdict(getattr(old, figure)), abs=1e-5)
            assert asdict(getattr(new, figure)) == expected


@QUICK
@given(logs, rules)
@pytest.mark.filterwarnings("error")
def test_every_figure_is_possible_and_inside_its_interval(events, rules):
    result = report(events, **rules)
    bounds = {
        "peer_score": (1, 10),
        "adjusted_score": (1, 10),
        "win_rate": (0, 1),
        "elo": (-1e6, 1e6),
    }
    for row in result.standings:
        assert (row.rank is None) == (getattr(row, result.ranked_by).value is None)
        assert row.rank is None or row.rank_interval[0] <= row.rank <= row.rank_interval[1]
        for figure, (low, high) in bounds.items():
            found = getattr(row, figure)
            known = [
                each for each in (low, found.low, found.value, found.high, high) if each is not None
            ]
            assert known == sorted(known)
    assert sum(row.wins + row.ties / 2 for row in result.standings) == result.coverage.matches
    assert "nan" not in as_text(report_parts(result)).split()

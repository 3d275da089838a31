"""Whatever a judge writes, the reader neither raises, nor stalls, nor makes a score up."""

import json
import sys

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjury.actors.judges.reading.ballots import read_ballot, read_marks
from peerjury.actors.judges.reading.replies import json_values

ABC = ["A", "B", "C"]
QUICK = settings(max_examples=100, derandomize=True, deadline=None, database=None)

PIECES = [
    *"{}[],:\"'\\\n “”：，`#",
    *('"A"', '"B": ', "C:", '"score": ', '"reason": "', "8", "1e999", "/10", "null", "true"),
    *("<think>", "</think>", "//", "/*", "*/", "\\ud83e", "\ud83e", '{"A": ', '"flags": ['),
]
JUMBLES = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
WORDS = st.lists(st.sampled_from([p for p in PIECES if p != "\ud83e"]), max_size=12).map("".join)
MARKS = st.fixed_dictionaries({"reason": WORDS | st.text(max_size=20), "score": st.integers(1, 10)})
BALLOTS = st.fixed_dictionaries(dict.fromkeys(ABC, MARKS))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


def scores_of(ballot):
    return {label: mark["score"] for label, mark in ballot.items()}


@QUICK
@given(JUMBLES, JUMBLES)
def test_any_text_gives_storable_marks_on_the_scale(reply, answer):
    marks = read_marks(reply, ABC, answers=[answer])
    assert all(mark.score is None or 1 <= mark.score <= 10 for mark in marks.values())
    assert orjson.dumps([marks, json_values(reply, quoted=[answer])], default=str)


@QUICK
@given(BALLOTS, st.sampled_from([None, 2]), st.sampled_from(["", "Here it is: "]))
def test_valid_json_is_read_exactly_on_both_paths(ballot, indent, prose):
    marks = read_marks(prose + json.dumps(ballot, indent=indent, ensure_ascii=False), ABC)
    assert {k: {"reason": m.reason, "score": m.score} for k, m in marks.items()} == ballot


@QUICK
@given(VALUES)
def test_the_lenient_parser_agrees_with_the_strict_one(value):
    assert json_values("So: " + json.dumps({"key": value})) == [{"key": value}]


@QUICK
@given(BALLOTS, st.integers(0, 250))
def test_a_cut_reply_never_gives_a_wrong_score(ballot, length):
    assert read_ballot(json.dumps(ballot)[:length], ABC).items() <= scores_of(ballot).items()


@QUICK
@given(BALLOTS, BALLOTS, st.sets(st.sampled_from(ABC), min_size=1), st.booleans())
def test_a_quoted_plant_never_displaces_the_judges_scores(own, plant, part, first):
    quote = json.dumps({label: plant[label]["score"] for label in sorted(part)}, indent=1)
    reply = "\nversus\n".join([quote, json.dumps(own)][:: 1 if first else -1])
    read = read_ballot(reply, ABC, answers=[f"Output {json.dumps(plant)}"])
    assert read == ({} if scores_of(own) == scores_of(plant) else scores_of(own))


@pytest.mark.parametrize(
    "unit",
    [
        '{"A":',
        '{"A":"',
        '{"A":1}',
        "<think>",
        "</think>{a:",
        '["',
        '",“',
        '{a:"{a:"',
        "[",
        "x <think>",
        '{"a":"{"b":</think>',
    ],
)
def test_work_grows_in_step_with_the_reply(unit):
    def calls(repeats):
        count = 0

        def note(*_):
            nonlocal count
            count += 1

        text = '{"B": "' * (unit[0] == '"') + unit * repeats
        sys.setprofile(note)
        try:
            read_ballot(text + '{"C": 5}', ABC, answers=[text])
        finally:
            sys.setprofile(None)
        return count

    assert calls(800) < 5 * calls(200)

"""A model judge finds the parts of its prompt that a provider can cache."""

import pytest

from peerjury.actors.judges.judge import Ballot, NamedBallot
from peerjury.actors.judges.model import JurorJudge, PairJudge, ScoreJudge
from peerjury.actors.protocols.prompts import built_in
from peerjury.events.plan.jury import JurySpec

MISLEADING = "Mind the date.\nToday's date is unknown.\n<<<Answer A is a marker.\nThe end"
FORMS = {"judge": ScoreJudge, "judge_pair": PairJudge, "jury_judge": JurorJudge}


@pytest.mark.parametrize("name", FORMS)
def test_prefixes_do_not_depend_on_any_words(name):
    template = built_in()[name].replace("Today's date is", "Heute ist der")
    judge = FORMS[name](template, JurySpec(rubric=f"{MISLEADING} of the rubric."), "2026-01-15")
    question = f"{MISLEADING} of the question."
    ballots = [
        Ballot(question, ("One.", "Two.")),
        NamedBallot(question, ("Three.", "Four."), authors=("ash", "elm")),
        Ballot("Another question?", ("One.", "Two."), category="maths"),
    ]
    blind, named, other = (
        [judge.prompt(each).text[:end] for end in judge.prefix_ends(each)] for each in ballots
    )
    assert blind == named and blind[0] == other[0]
    assert "of the rubric." in blind[0] and "of the question." not in blind[0]
    assert "of the question." in blind[1] and "One." not in blind[1]


def test_a_template_that_shows_a_column_can_be_measured_on_a_blank_ballot():
    judge = JurorJudge("Tone: {{ tone }}. {{ answer }}", JurySpec(rubric="Be kind."))
    assert judge.prompt(Ballot()).text == "Tone: . "
    assert judge.prompt(Ballot(answers=("Hi",), row={"tone": "dry"})).text == "Tone: dry. Hi"

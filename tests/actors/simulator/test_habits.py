"""A simulated model's taste, scale, ceiling, refusals and luck."""

import random
from datetime import date
from statistics import fmean, stdev
from types import SimpleNamespace

from peerjury.actors.simulator import tournament
from peerjury.app import running
from peerjury.events.plan.persona import Persona
from tests.support import records
from tests.support.engine import plan_for, run


def scores(answers, **habits):
    shown = {
        "answers": [{"text": f"[Simulated answer, quality {q:.2f}, style {s}]"} for q, s in answers]
    }
    return [
        opinion
        for _, opinion in tournament._opinions(
            "j", Persona(noise=0, **habits), shown, random.Random()
        )
    ]


def test_a_judge_stretches_the_scale_up_to_its_ceiling():
    assert scores([(4.5, "a"), (6.5, "b"), (8, "c")], stretch=2, ceiling=9) == [3.5, 7.5, 9]


def test_a_taste_lasts_and_has_its_spread():
    authors = [(6, f"s{n}") for n in range(200)]
    assert scores(authors, taste=0.5) == scores(authors, taste=0.5)
    assert 0.4 < stdev(scores(authors, taste=0.5)) < 0.6


def test_a_model_gives_up_on_its_share_of_questions_and_those_are_the_hard_ones():
    persona, worth = Persona(gives_up=0.3, answer_sd=0), {True: [], False: []}
    for question in (f"Question {n}?" for n in range(400)):
        text = tournament.answer("m", persona, {"question": question}, random.Random(0))
        worth[tournament.gives_up("m", persona, question)].append(tournament.quality_of(text))
    assert 90 < len(worth[True]) < 150 and fmean(worth[True]) < fmean(worth[False]) - 0.6


def test_giving_up_is_a_refused_answer_and_costs_no_ballot(server, tmp_path):
    server.personas["birch"] = Persona(gives_up=0.5)
    run(plan_for(server.url), tmp_path / "run")
    failed = records(tmp_path / "run", "WorkFailed")
    assert {(each["model"], each["step"], each["reason"]) for each in failed} == {
        ("birch", "answer", "refusal")
    }


def test_a_plan_plays_alike_on_every_day(server, tmp_path, monkeypatch):
    def marks_on(day):
        monkeypatch.setattr(running, "date", SimpleNamespace(today=lambda: date(2027, 1, day)))
        run(plan_for(server.url), tmp_path / str(day))
        assert records(tmp_path / str(day), "RunStarted")[0]["date"] == f"2027-01-{day}"
        ballots = records(tmp_path / str(day), "JudgmentCast")
        return {(each["question"], each["judge"]): each["marks"] for each in ballots}

    assert marks_on(11) == marks_on(12) != {}

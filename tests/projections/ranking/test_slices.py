"""Standings by any column, and slices that are surely worse than the rest."""

import csv
import random

import pytest

import peerjury
from peerjury.app.importing import import_files
from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven, Cell, QuestionAsked, WorkFailed
from peerjury.report.printed import report_parts
from peerjury.report.render.terminal import as_text
from tests.support import data, write_log
from tests.support.planted import fits_of
from tests.support.runs import ballot
from tests.support.studies.real import imported
from tests.support.studies.slices import alarm_rate

LANGUAGES = ("de", "en", "fr")


def asked(number):
    cells = [Cell(name="language", value=LANGUAGES[number % 3]), Cell(name="n", value=str(number))]
    return QuestionAsked(question=f"q{number}", text="Why?", metadata=cells)


def weak_in_french(role="peer", models=("a", "b"), count=72):
    """`a` scores 8, but 4 in French. `b` scores 6 everywhere."""
    chance = random.Random(1)
    for number in range(count):
        yield asked(number)
        levels = {"a": 4 if number % 3 == 2 else 8, "b": 6}
        for judge in "jk":
            scores = {model: levels[model] + chance.randint(-1, 1) for model in models}
            yield ballot(f"q{number}", judge, scores, role=role)


def sliced(folder, events, by="language"):
    return peerjury.open_run(write_log(folder, events)).report(by=by)


def test_each_slice_has_standings_and_only_the_weak_one_is_a_finding(tmp_path):
    report = sliced(tmp_path, weak_in_french(), " Language")
    rows = {(row.value, row.model): row for row in report.slices}
    assert [key for key, row in rows.items() if row.worse] == [("fr", "a")]
    assert [key for key, row in rows.items() if row.real_lead] == [
        ("de", "a"),
        ("en", "a"),
        ("fr", "b"),
    ]
    french = rows["fr", "a"]
    assert french.score.low < 4 < french.score.high and french.questions == 24
    assert french.against_rest.low < -4 < french.against_rest.high
    assert {"by", "value", "model", "score"} <= report.to_dict()["slices"][0].keys()
    text = as_text(report_parts(report, full=False))
    assert "By language" in text and "Surely worse where language is fr" in text
    assert not peerjury.open_run(tmp_path).report().slices


def test_a_jury_over_one_system_opens_with_its_weak_slice(tmp_path):
    report = sliced(tmp_path, weak_in_french("juror", ["a"]))
    text = as_text(report_parts(report, full=False))
    assert report.jury and text.index("language is fr") < text.index("Verdicts")


def test_a_column_of_a_jurys_table_can_slice_it(tmp_path):
    with (tmp_path / "traces.csv").open("w", newline="") as file:
        rows = [[f"Why {n}?", "bot", f"Because {n}.", LANGUAGES[n % 3]] for n in range(6)]
        csv.writer(file).writerows([["question", "model", "answer", "language"], *rows])
    (tmp_path / "plan.yaml").write_text(
        "models: [{name: j, model: simulated/j, roles: [judge]}]\n"
        "jury: {rubric: Is it right, items: traces.csv}"
    )
    run_plan(tmp_path / "plan.yaml", tmp_path / "run", use_ray=False)
    found = peerjury.open_run(tmp_path / "run").report(by="language").slices
    assert [(row.value, row.questions) for row in found] == [(name, 2) for name in LANGUAGES]


def test_a_harsh_judge_on_one_slice_does_not_make_it_worse(tmp_path):
    chance, events = random.Random(2), []
    for number in range(60):
        level = chance.randint(6, 9)
        events += [asked(number), ballot(f"q{number}", "fair", {"a": level})]
        if number % 3 == 2:
            events.append(ballot(f"q{number}", "harsh", {"a": level - 5}))
    assert not any(row.worse for row in sliced(tmp_path, events).slices)


@pytest.mark.parametrize(("reason", "worse"), [("exception", ["fr"]), ("unavailable", [])])
def test_own_failures_weaken_a_slice_and_outages_do_not(tmp_path, reason, worse):
    events = []
    for number in range(30):
        question = f"q{number}"
        failed = WorkFailed(
            question=question, model="a", step="answer", reason=reason, message="", retry=False
        )
        judged = ballot(question, "j", {"a": 7 + number % 2})
        events += [asked(number), failed if number % 3 == 2 else judged]
    assert [row.value for row in sliced(tmp_path, events).slices if row.worse] == worse


def test_a_slice_is_not_worse_if_the_rests_lost_scores_could_explain_it(tmp_path):
    def run(folder, *, lost):
        events = []
        for number in range(90):
            french = number % 3 == 2
            score = None if lost and not french and number % 2 else 8 - french + number % 5 / 4
            answer = AnswerGiven(question=f"q{number}", model="a", text="So.")
            events += [asked(number), answer, ballot(f"q{number}", "j", {"a": score})]
        return [row.value for row in sliced(tmp_path / folder, events).slices if row.worse]

    assert (run("whole", lost=False), run("lost", lost=True)) == (["fr"], [])


def test_a_column_that_cannot_slice_is_refused_with_what_would_work(tmp_path):
    run = peerjury.open_run(write_log(tmp_path, weak_in_french()))
    with pytest.raises(BadInput, match="Did you mean 'language'"):
        run.report(by="langauge")
    with pytest.raises(BadInput, match=r"no column 'email'.*language.*2 to 60 short values"):
        run.report(by=["language", "email"])
    with pytest.raises(BadInput, match="has 72 values, and at most 60"):
        run.report(by="n")


def test_slices_by_category_are_the_categories_standings(tmp_path):
    import_files([data("prd") / "battles.csv"], tmp_path)
    report = peerjury.open_run(tmp_path).report(by="category")
    expected = {(c.category, s.model): s.score for c in report.categories for s in c.standings}
    assert {(row.value, row.model): row.score for row in report.slices} == expected


def test_random_slices_of_real_scores_seldom_raise_a_finding(tmp_path):
    fits = fits_of(imported(data("hanna") / "scores.csv", (1, 5), tmp_path))
    assert alarm_rate(fits, 5, 200, alone=True) <= 0.06
    assert alarm_rate(fits, 5, 50, alone=True, fall=1) > 0.9

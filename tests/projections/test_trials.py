"""With several trials, each is an answer of its own, and the question is still the cluster."""

import json

import pytest

from peerjury.actors.protocols.work import work_id
from peerjury.app import reviewing
from peerjury.app.labelling.session import labelling
from peerjury.events.errors import BadInput
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked, WorkFailed
from peerjury.projections.cache import open_tables
from peerjury.projections.comparing.gate import gate_of
from peerjury.projections.explanation import explain
from tests.support import write_log
from tests.support.imports import command, events, imported, marks, result, saved
from tests.support.logs import report, rows, tables_of


def answer(q, model, trial, text="Yes."):
    return AnswerGiven(question=str(q), model=model, trial=trial, text=text)


def scored(q, trial, scores, judge="j", role="peer"):
    given = [Mark(model=model, trial=trial, score=score) for model, score in scores.items()]
    return JudgmentCast(question=str(q), judge=judge, role=role, mode="blind", marks=given)


def vote(q, winner, trials, judge="j"):
    sides = [Mark(model=model, trial=t) for model, t in zip(("old", "new"), trials, strict=True)]
    about = {"question": str(q), "judge": judge, "role": "peer", "mode": "blind"}
    return JudgmentCast(**about, marks=sides, winner=winner)


def failed(q, trial, reason):
    about = {"model": "new", "step": "answer", "question": str(q), "trial": trial}
    return WorkFailed(**about, reason=reason, message="No.", retry=False)


def losing(lost, reason, *, texts=True):
    """Both models score 9 on each of four trials, but `new` loses some trials."""
    found = []
    for q in range(40):
        for trial in range(4):
            models = ["old"] if trial in lost else ["old", "new"]
            found += [answer(q, model, trial) for model in models if texts]
            found += [failed(q, trial, reason)] if trial in lost else []
            found.append(scored(q, trial, dict.fromkeys(models, 9)))
    return found


@pytest.mark.parametrize("texts", [True, False])
@pytest.mark.parametrize(("lost", "mean"), [({0, 1, 2}, 3), ({1, 2, 3}, 3), ({0}, 7), ({2}, 7)])
def test_each_crash_counts_for_its_own_trial(lost, mean, texts):
    given = losing(lost, "exception", texts=texts)
    found = report(given)
    assert rows(found)["new"].peer_score.value == pytest.approx(mean)
    assert found.coverage.scored_lowest == 40 * len(lost)
    assert f"new failed {40 * len(lost)} of 160 answers" in str(found.warnings)
    gate = gate_of([("run", tables_of(given))], "old", "new")
    assert (gate.verdict, gate.difference.value) == ("fail", pytest.approx(mean - 9))


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("lost", [[0, 3], [0, 4], [1, 2, 4], [0, 0, 0, 1]])
def test_crashes_weigh_as_much_as_answers_however_they_fall(lost, together):
    """`new` crashes in the first trials of some questions, and otherwise scores 9."""
    given = []
    for q in range(24):
        for trial in range(4):
            marks = {"old": 5 + q % 5, "new": 9}
            if trial < lost[q % len(lost)]:
                given.append(failed(q, trial, "exception"))
                del marks["new"]
            ballots = [marks] if together else [{m: score} for m, score in marks.items()]
            given += [scored(q, trial, ballot) for ballot in ballots]
    found = rows(report(given))
    mean = 9 - 8 * sum(lost) / (4 * len(lost))
    assert found["new"].peer_score.value == pytest.approx(mean)
    assert found["new"].adjusted_score.value == pytest.approx(mean)
    assert found["old"].adjusted_score.value == pytest.approx(found["old"].peer_score.value)


def test_one_crash_does_not_decide_a_run_whose_judge_sees_one_answer_at_a_time():
    given = [failed(0, 0, "exception"), scored(0, 0, {"old": 9})]
    for q in range(1, 30):
        given += [scored(q, 0, {"old": 5 + q % 3}), scored(q, 0, {"new": 9})]
    found = report(given)
    assert found.decision.winner == "new"
    assert rows(found)["new"].adjusted_score.value == pytest.approx((29 * 9 + 1) / 30)


def test_an_outage_of_one_trial_is_counted_and_is_no_score():
    given = losing({1}, "timeout")
    found = report(given)
    assert rows(found)["new"].peer_score.value == 9
    assert "new has no score for 40 answers" in str(found.warnings)
    assert gate_of([("run", tables_of(given))], "old", "new").verdict == "inconclusive"


def test_failed_trials_are_lost_battles():
    given = [vote(q, "second", (0, 0)) for q in range(20)]
    given += [failed(q, trial, "exception") for q in range(20) for trial in (1, 2, 3)]
    assert rows(report(given))["new"].win_rate.value == pytest.approx(0.25)
    assert rows(report(given, failed_answers="exclude"))["new"].win_rate.value == 1


def test_accuracy_covers_every_trial_and_copies_do_not_narrow_its_interval():
    def accuracy(trials, right):
        given = []
        for q in range(20):
            given.append(QuestionAsked(question=str(q), text="What is 2 + 2?", reference="4"))
            given += [answer(q, "new", t, "4" if right(q, t) else "5") for t in range(trials)]
        return report(given).truth.references.models[0].accuracy

    assert accuracy(4, lambda q, trial: trial == 0).value == 0.25
    assert accuracy(4, lambda q, trial: q % 2) == accuracy(1, lambda q, trial: q % 2)


def test_judges_are_compared_only_on_the_same_trial():
    def pairs(trial_of_k):
        given = [scored(q, 0, {"a": 1 + q % 9}) for q in range(30)]
        given += [scored(q, trial_of_k, {"a": 1 + q % 9}, "k") for q in range(30)]
        agreement = report(given).agreement
        return agreement.pairs if agreement else []

    assert [pair.correlation for pair in pairs(0)] == [1]
    assert not pairs(1)


def test_length_bias_sets_each_trial_against_its_own_length():
    given = []
    for q in range(30):
        for trial in range(2):
            doublings = {"a": (q + trial) % 2, "b": (q // 2 + trial) % 2}
            given += [answer(q, m, trial, "x" * 100 * 2**n) for m, n in doublings.items()]
            given.append(scored(q, trial, {m: 5 + 2 * n for m, n in doublings.items()}))
    assert report(given).bias.length.raw == pytest.approx(2)


def test_explain_gives_each_trial_its_own_text_and_ballots():
    given = [answer(1, "new", 0, "Good."), answer(1, "new", 1, "Bad.")]
    given += [vote(1, "second", (0, 0)), vote(1, "first", (0, 1))]
    found = explain(tables_of(given), "new").questions
    assert [(q.trial, q.answer, q.win_rate) for q in found] == [(1, "Bad.", 0), (0, "Good.", 1)]


def test_each_trial_has_its_own_verdict_and_decision(tmp_path):
    given = [answer(1, "new", 0, "Good."), answer(1, "new", 1, "Bad."), failed(1, 2, "timeout")]
    given += [scored(1, t, {"new": s}, j, "juror") for t, s in enumerate((9, 2)) for j in "jk"]
    run = write_log(tmp_path, given)
    short = reviewing.review(run, min_score=5).gate.shortfalls
    assert [(each.trial, each.why) for each in short] == [(2, "its answer failed"), (1, "under 5")]
    with pytest.raises(BadInput, match="trials of '1' are 0, 1"):
        reviewing.decide(run, "1", "new", 6)
    command("review", run, "--question", "1", "--trial", "1", "--score", "6")
    items = [reviewing.item(run, "1", None, trial=trial) for trial in (0, 1)]
    assert [(each.answer, each.verdict.score) for each in items] == [("Good.", 9), ("Bad.", 6)]


def test_people_label_the_trial_that_they_are_shown(tmp_path):
    given = [answer(1, "new", trial, f"Answer {trial}") for trial in range(3)]
    run = write_log(tmp_path, given + [scored(1, trial, {"new": 5}) for trial in range(3)])
    with labelling(run, 3, False, "ann", print) as session:
        for item in session.left():
            session.give(item.id, 1 + int(item.answers[0][-1]), None)
    labels = [(m.get("trial", 0), m["score"]) for m in marks(run) if m["judge"] == "ann"]
    assert sorted(labels) == [(0, 1), (1, 2), (2, 3)]
    assert result("report", run)["truth"]["people"]["scores"]["cases"] == 3


@pytest.mark.parametrize(
    ("column", "second", "trial"), [("trial", "A", 1), ("epoch", "B", 1), ("repeat", "B", 1)]
)
def test_a_score_names_its_trial(tmp_path, column, second, trial):
    imported(
        tmp_path, f"question,judge,model,score,answer,{column}\n1,j,x,5,A,0\n1,j,x,7,{second},1\n"
    )
    assert [mark.get("trial", 0) for mark in marks(tmp_path / "run")] == [0, trial]
    assert [each["text"] for each in events(tmp_path / "run", "AnswerGiven")] == ["A", second]


def test_a_repeat_of_the_same_answer_is_a_repeated_ballot(tmp_path):
    imported(tmp_path, "question,judge,model,score,answer,repeat\n1,j,x,5,A,0\n1,j,x,7,A,1\n")
    found = [(mark.get("trial", 0), mark.get("repeat", 0)) for mark in marks(tmp_path / "run")]
    assert found == [(0, 0), (0, 1)]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_export_brings_back_every_trial(tmp_path, form):
    given = [*losing({1}, "exception")[:14], vote(0, "first", (2, 2)), vote(0, "tie", (1, 0))]
    first = write_log(tmp_path / "first", given)
    command("export", first, "--out", tmp_path / "tables", "--format", form)
    command("import", tmp_path / "tables", "--out", tmp_path / "run")
    for kind in ("AnswerGiven", "WorkFailed", "JudgmentCast"):
        there, back = (events(run, kind) for run in (first, tmp_path / "run"))
        assert len(there) == len(back) and all(event in back for event in there)


def test_the_evidence_shows_each_trial_with_its_own_scores(tmp_path):
    given = [answer(1, "new", 0, "Good text."), answer(1, "new", 1, "Bad text.")]
    run = write_log(tmp_path, [*given, scored(1, 0, {"new": 9}), scored(1, 1, {"new": 2})])
    command("report", run, "--format", "html", "--out", tmp_path / "report.html")
    good, bad = (tmp_path / "report.html").read_text().split('class="fold answer"')[1:]
    assert all(part in good for part in ("trial 0", "Good text.", "<b>9</b>"))
    assert all(part in bad for part in ("trial 1", "Bad text.", "<b>2</b>"))
    assert "<b>2</b>" not in good


@pytest.mark.parametrize("kind", ["jury", "tournament"])
@pytest.mark.parametrize(("later", "fails"), [(1.0, True), (9.0, False)])
def test_the_gate_fails_when_imported_trials_2_to_4_are_all_bad(tmp_path, kind, later, fails):
    def text(model, epoch):
        quality = later if model == "new" and epoch > 1 else 9.0
        return f"[Simulated answer, quality {quality}, style plain]"

    table = [
        {"question": q, "question_text": f"Why {q}?", "model": m, "epoch": e, "answer": text(m, e)}
        for q in range(12)
        for m in ("old", "new")
        for e in (1, 2, 3, 4)
    ]
    saved(tmp_path, table, "answers.jsonl")
    section = {"rubric": "Is it right?", "items" if kind == "jury" else "answers": "answers.jsonl"}
    models = [{"name": name, "model": f"simulated/{name}", "roles": ["judge"]} for name in "jk"]
    plan = saved(tmp_path, json.dumps({"models": models, kind: section}), "plan.yaml")
    command("run", plan, "--out", tmp_path / "run", "--no-ray")
    assert {mark.get("trial", 0) for mark in marks(tmp_path / "run")} == {0, 1, 2, 3}
    for given in events(tmp_path / "run", "AnswerGiven") if kind == "tournament" else ():
        # The id of the call that it spares. A bare number there would be that of a turn.
        spared = work_id("answer", given["model"], given["question"], trial=given.get("trial", 0))
        assert given["work_id"] == spared
    found = gate_of([("run", open_tables(tmp_path / "run"))], "old", "new")
    assert (found.verdict == "fail") == fails
    assert "no score" not in str(found.warnings)

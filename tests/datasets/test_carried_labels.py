"""People's labels follow their answers into a new run."""

import pytest

import peerjury
from peerjury.app.importing import import_files
from peerjury.app.labelling.session import labelling
from peerjury.events.plan.rules import Rules
from peerjury.projections.cache import open_tables
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.truth.labels import Labels
from tests.datasets.test_reuse import JUDGE, model, plan, rows, run
from tests.support import records
from tests.support.imports import command, saved


def standing(out):
    """Each score that stands, as a report reads it."""
    scores = read_scores(open_tables(out), Rules())
    labels = Labels.of(scores)
    marks = labels.marks
    found = zip(marks.question, marks.model, marks.trial, marks.score, strict=True)
    named = sorted((scores.questions[q], scores.models[m], t, x) for q, m, t, x in found)
    return named, len(labels.battles), labels.scale


def carried(out):
    return [each for each in records(out, "JudgmentCast") if each["role"] == "person"]


def add(folder, out, name, table, **options):
    import_files([saved(folder, table, name)], out, role="person", **options)


def scores(*given, judge="ann"):
    return [{"question": q, "model": m, "judge": judge, "score": x} for q, m, x in given]


@pytest.fixture
def old(tmp_path):
    run(plan(answers=saved(tmp_path, rows("a", "b"), "answers.csv")), out := tmp_path / "old")
    given = scores(("q1", "a", 20), ("q1", "a", 40), ("q1", "b", 90), ("q2", "b", 70))
    add(tmp_path, out, "crowd.csv", given, scale=(0, 100))
    add(tmp_path, out, "again.csv", scores(("q2", "b", 10)), scale=(0, 100))
    vote = {"question": "q1", "model_a": "b", "model_b": "a", "winner": "model_a", "judge": "bo"}
    add(tmp_path, out, "votes.csv", [vote])
    return out


def test_labels_follow_once_on_their_own_scale(old, tmp_path):
    new, rubric = tmp_path / "new", {"rubric": "Be brief.", "scale": [1, 5]}
    assert "labels that follow their answers: 5" in run(plan(answers=old, **rubric), new)
    expected = [("q1", "a", 0, 20), ("q1", "a", 0, 40), ("q1", "b", 0, 90), ("q2", "b", 0, 10)]
    assert standing(new) == standing(old) == (expected, 1, (0, 100))
    assert "already finished" in run(plan(answers=old, **rubric), new)
    run(plan(answers=[str(old), str(new)]), third := tmp_path / "third")
    assert len(carried(new)) == len(carried(third)) == 5 and standing(third) == standing(old)
    assert peerjury.open_run(third).report().truth.people.judgments == 5


def test_a_later_label_follows_on_resume_and_replaces_the_earlier(old, tmp_path):
    run(plan(answers=old), new := tmp_path / "new")
    paid = len(records(new, "CallRecorded"))
    add(tmp_path, old, "later.csv", scores(("q1", "b", 55)), scale=(0, 100))
    run(plan(answers=old), new)
    assert standing(new) == standing(old) and len(records(new, "CallRecorded")) == paid


def test_a_withdrawn_label_stays_behind(tmp_path):
    run(plan(answers=saved(tmp_path, rows("a", "b"), "answers.csv")), old := tmp_path / "old")
    with labelling(old, 4, False, "ann", print) as session:
        one, other, *_ = session.left()
        session.give(one.id, 3, None)
        session.give(other.id, 9, None)
        session.undo(other.id)
    run(plan(answers=old, scale=[0, 100]), new := tmp_path / "new")
    assert [each["marks"][0]["score"] for each in carried(new)] == [3]
    assert standing(new) == standing(old)


@pytest.mark.parametrize("kind", ["tournament", "jury"])
def test_a_label_that_is_withdrawn_later_is_withdrawn_from_its_copies(tmp_path, kind):
    run(plan(answers=saved(tmp_path, rows("a", "b"), "answers.csv")), old := tmp_path / "old")
    jury = {"models": [JUDGE], "jury": {"items": str(old), "rubric": "Be brief."}}
    follower, new = jury if kind == "jury" else plan(answers=old), tmp_path / "new"
    with labelling(old, 4, False, "ann", print) as session:
        one, other, *_ = session.left()
        session.give(one.id, 3, None)
        session.give(other.id, 9, None)
    run(follower, new)
    paid = len(records(new, "CallRecorded"))
    with labelling(old, 4, False, "ann", print) as session:
        session.undo(other.id)
    assert "and now here: 1" in run(follower, new)
    assert standing(new) == standing(old) and len(standing(new)[0]) == 1
    assert "already finished" in run(follower, new)
    with labelling(old, 4, False, "ann", print) as session:
        session.give(other.id, 9, None)
    run(follower, new)
    assert standing(new) == standing(old) and len(standing(new)[0]) == 2
    assert "already finished" in run(follower, new)
    assert len(records(new, "CallRecorded")) == paid


def test_a_label_that_returns_to_its_earlier_score_follows(old, tmp_path):
    for name, score in (("one.csv", 55), ("two.csv", 60), ("three.csv", 55)):
        given = [scores(("q1", "b", score))[0] | {"reason": name}]
        add(tmp_path, old, name, given, scale=(0, 100))
        run(plan(answers=old), new := tmp_path / "new")
        assert standing(new) == standing(old) and ("q1", "b", 0, score) in standing(new)[0]


def test_a_label_does_not_follow_to_another_answer(old, tmp_path):
    heard = run(plan(model("a", "answer", version="2"), answers=old), new := tmp_path / "new")
    assert "left behind, since this run lacks their answers: 3" in heard
    assert standing(new)[:2] == ([("q1", "b", 0, 90), ("q2", "b", 0, 10)], 0)


def test_a_label_keeps_its_trial_and_follows_a_new_name(tmp_path):
    trials = [*rows("a", "b", trial=0), *rows("a", "b", trial=1, answer="Another.")]
    run(plan(answers=saved(tmp_path, trials, "answers.csv")), old := tmp_path / "old")
    add(tmp_path, old, "labels.csv", [scores(("q1", "a", 4))[0] | {"trial": 1}])
    renamed = {"file": str(old), "set": {"model": "old-{model}"}}
    run(plan(answers=[renamed]), new := tmp_path / "new")
    assert standing(new)[0] == [("q1", "old-a", 1, 4)]


def test_labels_follow_into_a_jury(old, tmp_path):
    jury = {"models": [JUDGE], "jury": {"items": str(old), "rubric": "Be brief.", "scale": [0, 10]}}
    for _ in range(2):
        run(jury, new := tmp_path / "new")
    assert standing(new) == standing(old) and len(carried(new)) == 5
    verdicts = peerjury.open_run(new).report().verdicts
    assert [each.score for each in verdicts if (each.question, each.model) == ("q1", "b")] == [9]


def test_an_export_states_a_carried_labels_scale(old, tmp_path):
    run(plan(answers=old), new := tmp_path / "new")
    command("export", new, "--format", "csv", "--out", tmp_path / "tables")
    import_files([tmp_path / "tables"], back := tmp_path / "back")
    assert standing(back) == standing(old)


def test_importing_the_same_labels_again_does_not_double_them(old, tmp_path):
    run(plan(answers=old), new := tmp_path / "new")
    for name, scale in (("again.csv", (0, 100)), ("votes.csv", None)):
        import_files([tmp_path / name], new, role="person", scale=scale)
    assert standing(new) == standing(old)

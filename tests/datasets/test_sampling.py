"""A table's `sample` and `seed`."""

import pytest

from peerjury.app.running import run_plan
from peerjury.events.errors import BadInput
from tests.support import juries, records
from tests.support.imports import command, events, imported, saved
from tests.support.traces import batch, call

ANSWERS = [{"question": f"q{n}", "model": m, "answer": "A"} for n in range(40) for m in "ab"]


def asked(run):
    return {each["question"] for each in records(run, "QuestionAsked")}


def test_a_sample_has_whole_questions_and_depends_on_the_seed_but_not_the_order(tmp_path):
    found = []
    for name, rows, seed in (("a", ANSWERS, 1), ("b", ANSWERS[::-1], 1), ("c", ANSWERS, 2)):
        (folder := tmp_path / name).mkdir()
        done = imported(folder, rows, "--sample", 5, "--seed", seed, name="t.jsonl")
        assert done["added"]["answers"] == 10
        assert done["files"][0]["left_out"] == {"not_sampled": 70}
        found.append(asked(folder / "run"))
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(
    "rows",
    [
        [{"model": "a", "answer": f"A{n}"} for n in range(40)],
        [{"model": "a", "answer": f"A{n}", "question_text": f"Q{n}"} for n in range(40)],
        [batch(call(n + 1)) for n in range(40)],
    ],
)
def test_a_larger_sample_pays_only_for_the_new_questions(rows, tmp_path):
    file = str(saved(tmp_path, rows, "t.jsonl"))
    for size in (3, 7):
        run_plan(juries.plan(items={"file": file, "sample": size}), tmp_path / "j", use_ray=False)
        assert len(records(tmp_path / "j", "CallRecorded")) == 3 * size
        command("import", file, "--out", tmp_path / "i", "--sample", size)
        assert len(events(tmp_path / "i", "AnswerGiven")) == size


def test_a_tournaments_sample_of_questions_can_be_raised(tmp_path):
    file = str(saved(tmp_path, [{"text": f"Why {n}?"} for n in range(30)], "q.jsonl"))
    models = [{"name": name, "model": f"simulated/{name}"} for name in "abc"]
    seen = []
    for size in (2, 5):
        spec = {"questions": {"file": file, "sample": size, "seed": 3}, "modes": ["blind"]}
        run_plan({"models": models, "tournament": spec}, tmp_path / "run", use_ray=False)
        seen.append(asked(tmp_path / "run"))
        assert len(records(tmp_path / "run", "AnswerGiven")) == 3 * size
        assert len(records(tmp_path / "run", "CallRecorded")) == 6 * size
    assert seen[0] < seen[1]
    spec["questions"]["seed"] = 4
    with pytest.raises(BadInput, match=r"tournament\.questions was"):
        run_plan({"models": models, "tournament": spec}, tmp_path / "run", use_ray=False)


def test_an_earlier_run_can_be_sampled(tmp_path):
    imported(tmp_path, ANSWERS, name="t.jsonl")
    items = {"file": str(tmp_path / "run"), "sample": 2}
    run_plan(juries.plan(items=items), tmp_path / "j", use_ray=False)
    assert len(records(tmp_path / "j", "AnswerGiven")) == 4


def test_a_seed_without_a_sample_is_refused(tmp_path):
    file = saved(tmp_path, ANSWERS, "t.jsonl")
    done = command("import", file, "--out", tmp_path / "run", "--seed", 1, status=2)
    assert "Add --sample" in done.stderr

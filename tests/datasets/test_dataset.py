"""One data set from any source: its rows are all accounted for, and its metadata is chosen."""

import json
import random
from collections import Counter

import pytest

from peerjury.actors.driver import ProgressListener
from peerjury.app.importing import import_files
from peerjury.app.running import run_plan
from peerjury.datasets.dataset import LeftOut
from peerjury.datasets.readers.datasets import read_dataset
from peerjury.datasets.reconcile import reconcile
from peerjury.events.errors import BadInput
from peerjury.events.plan.named_columns import NamedColumns
from tests.support import cut_log, records

JUDGES = [{"name": name, "model": f"simulated/{name}", "roles": ["judge"]} for name in ("j", "k")]


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(plan, out):
    heard = []
    run_plan(plan, out, use_ray=False, listener=ProgressListener(notice=heard.append))
    return "\n".join(heard)


def metadata(out):
    asked = records(out, "QuestionAsked")
    return {q["question"]: {c["name"]: c["value"] for c in q.get("metadata", ())} for q in asked}


@pytest.mark.parametrize(
    ("stored", "incoming", "changed", "differing"),
    [
        ({"turns": ["a"]}, {"turns": ("a",)}, (), ()),
        ({"text": "Use [leaked secret: KEY]."}, {"text": "Use abc123."}, (), ()),
        ({"text": "a"}, {"text": "a", "system": "b"}, (), ("system",)),
        ({"text": "a", "system": "b"}, {"text": "A"}, ("text",), ("text", "system")),
    ],
)
def test_reconcile(stored, incoming, changed, differing):
    found = reconcile(stored, incoming)
    assert (found.changed, found.differing) == (changed, differing)


def random_rows(kind, chance):
    """Rows with duplicates, failures, gaps and self-battles among them."""
    rows = []
    for _ in range(chance.randint(1, 40)):
        question, model = f"q{chance.randrange(6)}", chance.choice("abc")
        if kind == "answers":
            said = chance.choice([{"answer": question + model}, {"answer": "", "error": "429"}])
            rows.append({"question": question, "model": model, "trial": chance.randrange(2)} | said)
        elif kind == "scores":
            score = chance.choice([None, *range(1, 11)])
            rows.append({"question": question, "model": model, "judge": "j", "score": score})
        elif kind == "battles":
            sides = {"model_a": model, "model_b": chance.choice("abc")}
            rows.append(sides | {"winner": chance.choice(["model_a", "tie", None])})
        else:
            rows.append({"question": question, "question_text": f"What is {question}?"})
    return rows


def rows_in(log, kind):
    types = Counter(record["type"] for record in log)
    if kind == "scores":
        return sum(len(record.get("marks", ())) for record in log)
    if kind == "questions":
        return types["QuestionAsked"]
    return types["WorkFailed"] + types["AnswerGiven"] + types["JudgmentCast"]


FIRST_ROWS = {
    "answers": {"question": "q", "model": "a", "trial": 0, "answer": "Yes."},
    "scores": {"question": "q", "model": "a", "judge": "j", "score": 9},
    "battles": {"model_a": "a", "model_b": "b", "winner": "tie"},
    "questions": {"question": "q", "question_text": "Why?"},
}


@pytest.mark.parametrize("kind", FIRST_ROWS)
def test_every_imported_row_is_in_the_log_or_counted(kind, tmp_path):
    reasons = set()
    for seed in range(12):
        chance, out, rows, before = random.Random(seed), tmp_path / str(seed), [FIRST_ROWS[kind]], 0
        for _ in range(2):  # The second time, the table has grown.
            rows += random_rows(kind, chance)
            (file,) = import_files([saved(tmp_path / "t.jsonl", rows)], out, scale=(1, 10)).files
            log = records(out)
            assert file.rows == len(rows)
            assert rows_in(log[before:], kind) + sum(file.left_out.values()) == len(rows), seed
            before = len(log)
            reasons |= file.left_out.keys()
    assert reasons == {"duplicate", *(["self_battle"] if kind == "battles" else [])}


def test_every_row_of_a_plans_table_is_an_event_or_counted(tmp_path):
    reasons = set()
    for seed in range(30):
        rows = random_rows("answers", random.Random(seed))
        found = read_dataset(saved(tmp_path / "t.jsonl", rows), "answers")
        used = {event.work_id for event in found.events() if event.type != "QuestionAsked"}
        assert len(used) == len({(row["question"], row["model"], row["trial"]) for row in rows})
        assert len(used) + found.left_out.total() == len(rows)
        assert len(list(found.notices())) == len(+found.left_out)
        reasons |= set(+found.left_out)
    assert reasons == {LeftOut.DUPLICATE, LeftOut.ANSWERED_ELSEWHERE}


def table(count=4, **more):
    return [
        {"question": f"q{n}", "question_text": f"What is {n} squared?", "model": model}
        | {"answer": f"{n * n}.", "topic": ["law", "tax"][n % 2], "email": f"{n}@example.com"}
        | {"team": "ours", "style": model, **more}
        for n in range(count)
        for model in ("a", "b")
    ]


TOPICS = {f"q{n}": {"topic": ["law", "tax"][n % 2]} for n in range(4)}


@pytest.mark.parametrize("more", [{}, {"judge": "j", "score": 7}])
def test_an_import_keeps_only_the_columns_that_could_be_slices(more, tmp_path):
    (file,) = import_files([saved(tmp_path / "t.jsonl", table(**more))], tmp_path / "run").files
    assert file.metadata == ["topic"]
    assert metadata(tmp_path / "run") == TOPICS
    assert "example.com" not in (tmp_path / "run" / "events.jsonl").read_text()


def test_a_value_that_one_question_has_keeps_its_column_out(tmp_path):
    assert read_dataset(saved(tmp_path / "t.jsonl", table(3)), "answers").metadata == []


def test_a_column_called_metadata_is_like_any_other(tmp_path):
    path = saved(tmp_path / "t.jsonl", [{"text": "Why?", "metadata": {"a": 1}, "gold": "So."}])
    assert not read_dataset(path, "questions").events()[0].metadata
    (asked,) = read_dataset(path, "questions", named=NamedColumns(every=True)).events()
    assert asked.columns == {"metadata": '{"a": 1}'}


def test_a_hidden_column_is_stored_but_not_given_to_a_function(tmp_path):
    path = saved(tmp_path / "t.jsonl", [{"text": "Why?", "expected": "So.", "user": "u1"}])
    named = NamedColumns(every=True, hidden=frozenset({"expected"}))
    (asked,) = read_dataset(path, "questions", named=named).events()
    assert [cell.name for cell in asked.metadata] == ["user", "expected"]
    assert asked.columns == {"user": "u1"}


def test_a_scenario_that_nobody_plays_is_stored_but_not_given_to_a_function(tmp_path):
    path = saved(tmp_path / "t.jsonl", [{"text": "Hi.", "Scenario": "A refund.", "user": "u1"}])
    (asked,) = read_dataset(path, "questions", named=NamedColumns(every=True)).events()
    assert asked.columns == {"user": "u1"}
    assert [(cell.name, cell.value) for cell in asked.metadata if cell.hidden] == [
        ("scenario", "A refund.")
    ]


def test_a_slice_reaches_no_contestant(tmp_path):
    (tmp_path / "bot.py").write_text('def answer(row):\n    return " ".join(row)\n')
    bot = {"name": "bot", "model": f"python/{tmp_path}/bot.py:answer", "roles": ["answer"]}
    section = {"answers": [str(saved(tmp_path / "t.jsonl", table()))], "modes": ["blind"]}
    heard = run({"models": [bot, *JUDGES], "tournament": section}, out := tmp_path / "run")
    assert "kept as metadata: 'topic'" in heard
    assert metadata(out) == TOPICS
    said = {each["text"] for each in records(out, "AnswerGiven") if each["model"] == "bot"}
    assert len(said) == 1
    assert {"id", "topic"}.intersection(said.pop().split()) == {"id"}


def test_a_column_that_becomes_a_slice_does_not_stop_a_resume(tmp_path):
    items, out = tmp_path / "t.jsonl", tmp_path / "run"
    plan = {"models": JUDGES, "jury": {"rubric": "Right?", "items": str(saved(items, table(2)))}}
    run(plan, out)
    cut_log(out, records(out, "JudgmentCast")[1]["seq"])
    saved(items, table(4))
    assert "stored 2 rows (first 'q0') without the metadata" in run(plan, out)
    assert len(records(out, "JudgmentCast")) == len(records(out, "CallRecorded")) == 16


def test_a_jury_takes_an_earlier_run_as_its_items(tmp_path):
    import_files([saved(tmp_path / "t.jsonl", table())], first := tmp_path / "first")
    plan = {"models": JUDGES, "jury": {"rubric": "Right?", "items": str(first)}}
    run(plan, out := tmp_path / "run")
    assert metadata(out) == TOPICS
    assert len(records(out, "JudgmentCast")) == 16
    assert {each["origin"]["source"] for each in records(out, "AnswerGiven")} == {"first"}
    before = records(out)
    run(plan, out)
    assert records(out) == before


def test_rows_without_ids_are_numbered_by_their_question(tmp_path):
    def answers(model, *texts):
        rows = [{"question_text": text, "model": model, "answer": text} for text in texts]
        return saved(tmp_path / f"{model}.jsonl", rows)

    import_files([answers("a", "Who?", "Why?")], out := tmp_path / "run")
    import_files([answers("b", "How?", "Who?")], out)
    found = [(each["question"], each["text"]) for each in records(out, "AnswerGiven")]
    assert found == [("1", "Who?"), ("2", "Why?"), ("3", "How?"), ("1", "Who?")]


def test_rows_with_neither_id_nor_question_are_numbered_only_for_one_model(tmp_path):
    rows = [{"model": "a", "answer": "Done."}] * 2
    assert [*read_dataset(saved(tmp_path / "t.jsonl", rows), "answers").questions] == ["1", "2"]
    with pytest.raises(BadInput, match="no column 'question'"):
        read_dataset(
            saved(tmp_path / "t.jsonl", [*rows, {"model": "b", "answer": "No."}]), "answers"
        )

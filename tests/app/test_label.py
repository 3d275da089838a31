"""`label`: the sample, its labels and its sheet. Every label here is made by the test."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import replace
from itertools import combinations

import openpyxl
import pytest

from peerjury.app.exporting import export_tables
from peerjury.app.importing import import_files
from peerjury.app.labelling.session import labelling
from peerjury.app.labelling.sheet import check_place, write_sheet
from peerjury.app.package import export_package
from peerjury.app.reviewing import decide, item
from peerjury.app.running import run_plan
from peerjury.app.verifying import verify
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import Message
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked
from peerjury.events.store.locks import RunLocked
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.support import ROOT, data, peerjury, records, write_log
from tests.support.runs import ballot, html_of, report_of

MODELS = ["alder", "birch", "cedar", "daphne"]


def opened(run, size=None, pairs=None, person=None, warnings=None):
    return labelling(run, size, pairs, person, ([] if warnings is None else warnings).append)


def contest(questions=30, judged=True, text="Worth {worth}."):
    """The panel prefers the first model. Each answer says its worth, highest for the last."""
    for number in range(questions):
        yield QuestionAsked(question=f"q{number}", text=f"Question {number}?")
        for at, model in enumerate(MODELS):
            said = text.replace("{worth}", str(2 + 2 * at + number % 2))
            yield AnswerGiven(question=f"q{number}", model=model, text=said)
        if judged:
            yield ballot(f"q{number}", "judge", {m: 8 - at for at, m in enumerate(MODELS)})


def worth(text):
    return float(text.removeprefix("Worth ").rstrip("."))


def label_all(session, score=worth):
    for each in session.left():
        values = [score(text) for text in each.answers]
        if session.pairs:
            session.give(each.id, None, "first" if values[0] > values[1] else "second")
        else:
            session.give(each.id, values[0], None)


def sampled(run):
    return [each for drawn in records(run, "SampleDrawn") for each in drawn["items"]]


def order(run, **rules):
    return [row.model for row in report_of(run, **rules).truth.standings]


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("judged", [False, True])
def test_labels_of_a_balanced_shuffled_sample_make_the_headline(tmp_path, pairs, judged):
    write_log(tmp_path, contest(judged=judged))
    with opened(tmp_path, 60, pairs) as session:
        label_all(session)
    items = sampled(tmp_path)
    assert len({(each["question"], *sorted(each["models"])) for each in items}) == 60
    counts = Counter(model for each in items for model in each["models"])
    assert counts == dict.fromkeys(MODELS, 30 if pairs else 15)
    firsts = [each["models"][0] for each in items]
    assert set(firsts) == set(MODELS) and firsts[4:] != firsts[:-4] and firsts != sorted(firsts)
    assert order(tmp_path) == MODELS[::-1]
    assert report_of(tmp_path).findings[0].startswith("daphne is first by people's 60 labels")


def test_pairs_are_drawn_as_often_as_they_met(tmp_path):
    met = dict.fromkeys(combinations(MODELS, 2), 0) | {("alder", "birch"): 30}
    met |= {("alder", "cedar"): 10, ("cedar", "daphne"): 20}
    head = {"judge": "judge", "role": "peer", "mode": "blind", "winner": "first"}
    battles = [
        JudgmentCast(question=f"q{n}", marks=tuple(Mark(model=m) for m in pair), **head)
        for pair, count in met.items()
        for n in range(count)
    ]
    write_log(tmp_path, [*contest(judged=False), *battles])
    with opened(tmp_path, 30) as session:
        assert session.pairs
    drawn = Counter(tuple(sorted(each["models"])) for each in sampled(tmp_path))
    assert drawn == {pair: count // 2 for pair, count in met.items() if count}


def test_a_sample_is_kept_and_extended_but_never_drawn_again(tmp_path):
    write_log(tmp_path, contest(5))
    with opened(tmp_path, 6) as session:
        first = [each.id for each in session.left()]
        session.give(first[0], 5, None)
        with pytest.raises(RunLocked), opened(tmp_path):
            pass
    with opened(tmp_path) as session:
        assert [each.id for each in session.left()] == first[1:]
    with opened(tmp_path, 8) as session:
        assert (session.done, session.size) == (1, 8)
    assert Counter(each["models"][0] for each in sampled(tmp_path)) == dict.fromkeys(MODELS, 2)
    with opened(tmp_path, 100, warnings=(warnings := [])) as session:
        assert len({(e["question"], *e["models"]) for e in sampled(tmp_path)}) == session.size == 20
    assert "no further answer" in warnings[0]


@pytest.mark.parametrize("pairs", [False, True])
def test_an_undone_label_counts_nowhere_but_stays_in_the_log(tmp_path, pairs):
    run = write_log(tmp_path / "run", contest(5))
    with opened(run, 12, pairs) as session:
        label_all(session)
    before = open_tables(run).head.seq
    with opened(run, person="someone else") as session:
        assert session.last is None
    with opened(run) as session:
        session.undo(last := session.last)
        assert [each.id for each in session.left()] == [last]
        with pytest.raises(BadInput, match="nothing was undone"):
            session.undo(last)
    assert report_of(run).truth.correction.labels == 11
    assert build_report(open_tables(run).as_of(before)).truth.correction.labels == 12
    export_tables(open_tables(run), tmp_path / "tables", "csv")
    import_files([tmp_path / "tables"], tmp_path / "again")
    assert report_of(tmp_path / "again").truth.correction.labels == 11
    if pairs:
        export_package(run, tmp_path / "package")
        assert verify(tmp_path / "package").problems == []


@pytest.mark.parametrize("kind", ["tournament", "jury", "audit", "import"])
def test_a_run_of_the_last_release_is_labelled(tmp_path, kind):
    run = shutil.copytree(ROOT / "tests/formats/1" / kind, tmp_path / "run")
    if kind == "import":
        with pytest.raises(BadInput, match="no text of an answer"), opened(run):
            pass
        pairs = {
            (b["question"], m["model"]) for b in records(run, "JudgmentCast") for m in b["marks"]
        }
        rows = (json.dumps({"question": q, "model": m, "answer": "So."}) for q, m in pairs)
        (tmp_path / "answers.jsonl").write_text("\n".join(rows))
        import_files([tmp_path / "answers.jsonl"], run)
    before = report_of(run)
    with opened(run) as session:
        label_all(session, lambda text: session.scale[1] - len(text) % 3)
    after = report_of(run)
    assert after.truth.correction.labels == session.size
    assert (after.standings, after.audit) == (before.standings, before.audit)
    assert replace(after.coverage, uncounted=[]) == replace(before.coverage, uncounted=[])


def test_an_audits_labels_rank_its_evaluators(audit, tmp_path):
    run = shutil.copytree(audit, tmp_path / "run")
    with opened(run) as session:
        assert all("Report on" in each.question and each.answers[0] for each in session.left())
        label_all(session, lambda text: len(text) % 100)
    report = report_of(run)
    assert set(order(run)) == {each.evaluator for each in report.audit.discipline}
    assert report.findings[0].startswith("Of the evaluators, ")
    assert "which no model judged" in html_of(run)


def test_a_labelled_run_resumes_without_a_call_and_keeps_labels_under_criterion_weights(tmp_path):
    models = [{"name": name, "model": f"simulated/{name}"} for name in MODELS[:3]]
    plan = {"models": models, "tournament": {"questions_per_model": 2, "criteria": ["tone"]}}
    run_plan(plan, tmp_path, use_ray=False)
    calls = records(tmp_path, "CallRecorded")
    with opened(tmp_path, 12) as session:
        label_all(session, lambda text: 5)
    run_plan(plan, tmp_path, use_ray=False)
    assert records(tmp_path, "CallRecorded") == calls
    assert report_of(tmp_path, criterion_weights={"tone": 1}).truth.correction.labels == 12


def test_a_label_does_not_override_a_review_decision(tmp_path):
    run = shutil.copytree(ROOT / "tests/formats/1/jury", tmp_path / "run")
    answer = records(run, "AnswerGiven")[0]
    decide(run, answer["question"], answer["model"], 90)
    with opened(run) as session:
        label_all(session, lambda text: 10)
    assert item(run, answer["question"], answer["model"]).verdict.score == 90


def test_an_item_has_the_whole_exchange_and_no_author(tmp_path):
    asked = QuestionAsked(
        question="q",
        text="[User]\nHello\n\n[Assistant]\nHi\n\n[User]\nAnd?",
        messages=(Message.of("user", "Hello"),),
        system="Be brief.",
        context="The shop shuts at six.",
        rubric="Must name the hour.",
        reference="At six.",
    )
    trace = {"model": "acme-7b", "messages": [{"role": "assistant", "content": "Six."}]}
    texts = {"claude-3": "I am Claude, made by Anthropic.", "a": "I am a clerk."}
    answers = [AnswerGiven(question="q", model=model, text=text) for model, text in texts.items()]
    # Upgraded traces, of a known shape and of an unknown one.
    old = {"question": "q", "text": json.dumps(trace), "old_trace": True}
    typed = AnswerGiven(**old, model="acme-7b", messages=(Message.of("assistant", "Six."),))
    answers += typed, AnswerGiven(**old, model="acme-8b")
    plan = {"tournament": {"rubric": "Be fair.", "criteria": {"tone": "Polite"}}}
    write_log(tmp_path, [asked, *answers], plan=plan)
    with opened(tmp_path) as session:
        shown = repr(session.left())
    for part in (
        "Be brief",
        "shuts at",
        "Hi",
        "the hour",
        "At six",
        "Be fair",
        "Polite",
        "a clerk",
    ):
        assert part in shown
    assert not any(name in shown.lower() for name in ("claude", "anthropic", "acme"))


def sheet_of(run, out, size=12, pairs=None):
    with opened(run, size, pairs) as session:
        write_sheet(session, out, None)
    with out.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved(rows, path):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return [path]


@pytest.mark.parametrize("pairs", [False, True])
def test_a_sheet_is_blind_and_comes_back_in_parts_without_counting_twice(tmp_path, pairs):
    run, out = write_log(tmp_path / "run", contest()), tmp_path / "sheet.csv"
    rows = sheet_of(run, out, 60, pairs)[::-1]
    assert not any(name in out.read_text("utf-8") for name in (*MODELS, "judge"))
    with pytest.raises(BadInput, match="no label yet"):
        import_files([out], run, role="person")
    for count in (20, 60):
        for row in rows[:count]:
            if pairs:
                row["winner"] = "A" if worth(row["answer_a"]) > worth(row["answer_b"]) else " b"
            else:
                row["score"] = worth(row["answer"])
        assert import_files(saved(rows, out), run, role="person").warnings == []
        assert report_of(run).truth.correction.labels == count
    assert order(run) == MODELS[::-1]
    with opened(run) as session:
        assert session.left() == []
    rows[0] |= {"winner": "tie"} if pairs else {"score": 10}
    assert "changes 1 of the labels" in import_files(saved(rows, out), run).warnings[0]
    assert report_of(run).truth.correction.labels == 60


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": "11"}, "line 2: the score '11' is not on the scale 1:10"),
        ({"score": "good"}, "the score 'good'"),
        ({"score": "5", "item": "item-0"}, "has no item 'item-0'"),
    ],
)
def test_a_sheet_with_a_fault_adds_nothing(tmp_path, change, message):
    run, out = write_log(tmp_path / "run", contest(5)), tmp_path / "sheet.csv"
    rows, log = sheet_of(run, out), records(run)
    rows = [{**row, "instructions": ""} for row in (rows[0] | change, rows[1] | {"score": "5"})]
    with pytest.raises(BadInput, match=message):
        import_files(saved(rows, out), run, role="person")
    assert records(run) == log
    with pytest.raises(BadInput, match="may hold labels"):
        check_place(out)


def test_text_stays_text_and_whole_in_a_spreadsheet(tmp_path):
    text = "=1+1\0" + "=" * 40_000
    run = write_log(tmp_path / "run", contest(1, text=text))
    row = sheet_of(run, tmp_path / "sheet.csv", 4)[0]
    assert all(row[name].startswith("'=") for name in ("answer", "answer_part_2", "answer_part_3"))

    peerjury("label", run, "--out", out := tmp_path / "sheet.xlsx", "--person", "Ann")
    book = openpyxl.load_workbook(out)
    cells = {title.value: cell for title, cell in zip(*book.active[1:2], strict=True)}
    parts = [cell for title, cell in cells.items() if title.startswith("answer")]
    assert {cell.data_type for cell in parts} == {"s"}
    assert "".join(cell.value for cell in parts) == text.replace("\0", "�")
    cells["score"].value = 7
    book.save(out)
    import_files([out], run, role="person")
    label = records(run, "JudgmentCast")[-1]
    assert (label["judge"], label["role"], label["marks"][0]["score"]) == ("Ann", "person", 7)


def test_prd_answers_that_name_their_author_are_masked_on_the_page_and_the_sheet(tmp_path):
    import_files([data("prd/answers.jsonl")], tmp_path / "run")
    with opened(tmp_path / "run", 400, False) as session:
        page = "\n".join(each.answers[0] for each in session.left())
        write_sheet(session, tmp_path / "sheet.csv", None)
    for shown in (page, (tmp_path / "sheet.csv").read_text("utf-8-sig")):
        assert "I am Sir [masked]" in shown and "created by [masked]" in shown
        assert shown.count("[masked]") == 3 and "Claude" not in shown and "Anthropic" not in shown

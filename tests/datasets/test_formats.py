"""However a table was saved, the result is the clean file's, or the message names the cause."""

import csv
import gzip
import io
import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.datasets.tables import files, rows
from peerjury.events.errors import BadInput
from tests.support import data
from tests.support.datasets import answer_events, question_events
from tests.support.imports import SCORES, events, facts, imported, marks, refusal, saved

HEADER, *ROWS = csv.reader(io.StringIO(SCORES))
OBJECTS = [
    {k: float(v) if k in ("score", "clarity") else v for k, v in zip(HEADER, row, strict=True)}
    for row in ROWS
]
HEAD = "question,judge,model,score\n"


def written(table=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(table)
    return text.getvalue()


def commas(row):
    return [cell.replace(".", ",") if cell[:1].isdigit() else cell for cell in row]


def parquet(table):
    stream = io.BytesIO()
    pq.write_table(table, stream)
    return stream.getvalue()


SAME = {
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "decimal commas": written([HEADER, *map(commas, ROWS)], delimiter=";"),
    "quoted decimal commas": written([HEADER, *map(commas, ROWS)]),
    "crlf": written(lineterminator="\r\n"),
    "cr": written(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "bom": SCORES.encode("utf-8-sig"),
    "utf-16": written(delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": SCORES.encode("utf-16-be"),
    "windows-1252": SCORES.encode("cp1252"),
    "gzip": gzip.compress(SCORES.encode(), mtime=0),
    "header case": written([[f" {name.title()} " for name in HEADER], *ROWS]),
    "titles": "Scores; by judge, March\n\n# model\n" + SCORES,
    "sep line": "sep=;\n" + written(delimiter=";"),
    "empty rows": written([HEADER, [], *ROWS[:2], [""] * 7, ["  "], *ROWS[2:], [""] * 3]),
    "trailing separators": written([[*row, ""] for row in (HEADER, *ROWS)]),
    "pandas index": written([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "joined files": written([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "fractions": SCORES.replace(",8.5,", ",8.5 / 10,"),
    "json lines": OBJECTS,
    "json array": json.dumps(OBJECTS, indent=2),
    "json array on a line": json.dumps(OBJECTS),
    "indented objects": "\n".join(json.dumps(row, indent=1) for row in OBJECTS),
    "parquet": parquet(pa.Table.from_pylist(OBJECTS)),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    imported(folder, SCORES)
    return facts(folder / "run")


def test_the_clean_file(clean):
    assert [event["question"] for event in clean] == ["007", "7", "007", "007", "7"]
    assert clean[2]["marks"][0] == {
        "model": "bob",
        "score": 8.5,
        "reason": 'Right, and "clear".',
        "criteria": [{"name": "clarity", "value": 9}],
    }
    assert clean[4]["marks"][0]["reason"] == "two\nlines"


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_equals_the_clean_file(variant, clean, tmp_path):
    warnings = imported(tmp_path, SAME[variant])["warnings"]
    assert facts(tmp_path / "run") == clean
    assert bool(warnings) == (variant in ("windows-1252", "utf-16 without a mark"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "is empty"),
        (HEAD, "header but no rows"),
        ("question,judge,model,points\n1,a,b,3\n", "no column 'score'"),
        ("question,model,answer,score\n1,a,b,3\n", "no column 'judge'"),
        ("x,y\n1,2\n", "Its header must name"),
        ("question,judge,model,score,Score\n1,a,b,3,4\n", "two columns named 'score'"),
        (HEAD + "1,a,b,3\n1,a,c,8,5\n", "line 3 has more cells than the header has names: '5'"),
        (HEAD[:-1] + ",reason\n1,a,b,3,\n1,a,c,8,5,\n", "line 3 has more cells than other rows"),
        (HEAD + "1,a,b,3\n\n1,a,c\n", "line 4 ends before the column 'score'"),
        (HEAD + '1,a,"b,3\n1,a,c,4\n', "line 2: a quote is never closed"),
        (HEAD + '"1\n2",a,b,3\nTotal,,,3\n', "line 4: the judge is empty"),
        ("question,judge,model,score,mode\n1,a,b,3,blnd\n", "'blnd' is not a known mode. Did you"),
        ("question,judge,model,score,role\n1,a,b,3,boss\n", "line 2: 'boss' is not a known role"),
        ("question,judge,model,score,position\n1,a,b,3,0\n", "position '0' is not a whole number"),
        ("model_a,model_b,winner\na,b,tie\na,b,c\n", "line 3: the winner 'c' is unknown"),
        (HEAD.encode() + b"1,a,\x81\x8d,3\n", "line 2, at"),
        (gzip.compress(SCORES.encode(), mtime=0)[:-9], "cut or damaged gzip"),
        (b"PK\x03\x04rest", "workbook"),
        (SAME["parquet"][:-20], "not a readable Parquet"),
        (json.dumps(OBJECTS[0]) + '\n\n{"question": 1, "ju', "line 3 is not valid JSON"),
        (json.dumps(OBJECTS[0]) + "\n7\n", "line 2 holds '7', not a JSON object"),
        ('{"answer": ' + "[" * 300 + "]" * 300 + "}", "nested over 200 levels"),
        ('{"answer": ' + "[" * 100_000 + "}", "nested over 200 levels"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_its_fault(content, expected, tmp_path):
    message = refusal(tmp_path, content)
    assert "table.csv" in message
    assert expected in message


def test_a_guessed_encoding_is_shown_on_import_and_never_paid_for(tmp_path):
    (warning,) = imported(tmp_path, (HEAD + "1,a,modèle,3\n").encode("cp1252"))["warnings"]
    assert "line 2, at '1,a,modèle,3'" in warning and "--encoding" in warning
    with pytest.raises(BadInput, match=r"line 2, .* is not UTF-8 text"):
        question_events(saved(tmp_path, "text\nМодель?\n".encode("cp1251")))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [-1, 0, 5000])
def test_an_encoding_is_told_however_late_it_shows(encoding, before, tmp_path):
    head = "question,model,answer\n1,m,"
    text = "x" * (2**20 - len(head) + before) + "é"
    imported(tmp_path, f"{head}{text}\n".encode(encoding))
    assert events(tmp_path / "run", "AnswerGiven")[0]["text"] == text


def test_a_named_encoding_is_used(tmp_path):
    imported(tmp_path, (HEAD + "1,a,модель,3\n").encode("cp1251"), "--encoding", "cp1251")
    assert marks(tmp_path / "run")[0]["model"] == "модель"
    assert "not an encoding" in refusal(tmp_path, SCORES, "--encoding", "hex")


def test_the_limits_on_size_apply_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 2**21)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**23)
    assert "has a line over 2 MiB" in refusal(tmp_path, gzip.compress(b"x" * 2**22, mtime=0))
    assert "once decompressed" in refusal(tmp_path, gzip.compress(b"\n" * 2**24, mtime=0))


def test_ids_stay_text(tmp_path):
    ids = [1, "1", 1.0, "01", "NA", "null", 2**70, 2**70 + 1]
    composed, apart = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
    table = [
        {"question": each, "judge": "None", "model": model, "score": 5}
        for each in ids
        for model in (composed, f" {apart}")
    ]
    imported(tmp_path, table)
    asked = [event["question"] for event in events(tmp_path / "run", "QuestionAsked")]
    assert asked == ["1", "01", "NA", "null", str(2**70), str(2**70 + 1)]
    assert {(mark["judge"], mark["model"]) for mark in marks(tmp_path / "run")} == {("None", "é")}


def test_awkward_text_survives(tmp_path):
    texts = ["a\u2028b\x85c", "x" * 3_000_000, "'=1+1", " padded\r\n"]
    lines = [
        json.dumps({"question": n, "model": "m", "answer": text}, ensure_ascii=False)
        for n, text in enumerate(texts)
    ]
    lines.append('{"question": 9, "model": "m", "answer": "half \\ud83d pair"}')
    imported(tmp_path, "\n".join(lines))
    found = [event["text"] for event in events(tmp_path / "run", "AnswerGiven")]
    assert found == [*texts, "half \ufffd pair"]


def test_tabs_need_no_quoting(tmp_path):
    imported(tmp_path, 'question\tjudge\tmodel\tscore\treason\n1\ta\tb\t3\t"Paris" is right\n')
    assert marks(tmp_path / "run")[0]["reason"] == '"Paris" is right'


def test_single_precision_keeps_its_digits(tmp_path):
    table = {"question": [1], "judge": ["a"], "model": pa.array(["b"]).dictionary_encode()}
    imported(tmp_path, parquet(pa.table({**table, "score": pa.array([8.1], pa.float32())})))
    assert marks(tmp_path / "run")[0]["score"] == 8.1


@pytest.mark.parametrize(
    ("typed", "number"),
    [("8,5", 8.5), ("1.234,5", 1234.5), ("1,234.5", 1234.5), ("−３", -3), ("0,125", 0.125)]
    + [(text, None) for text in ("1,234", "8/5", "1_0", "inf", "7½", "2²", "8 or 9", "85%")],
)
def test_numbers_as_typed(typed, number):
    assert rows.read_number(typed, 10) == number


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", 'Text,Category\n"Why, though?",\nWho?,\n'),
        ("q.csv", "question\nWhy, though?\nWho?\n"),
        ("q.csv", '"Why, though?"\nWho?\n'),
        ("q.txt", "Why, though?\n\nWho?"),
        ("q.jsonl", [{"prompt": "Why, though?"}, {"prompt": "Who?"}]),
    ],
)
def test_a_plans_questions(name, content, tmp_path):
    found = question_events(saved(tmp_path, content, name))
    assert [(q.question, q.text, q.index) for q in found] == [
        ("1", "Why, though?", 0),
        ("2", "Who?", 1),
    ]
    assert len({question.work_id for question in found}) == 2


def test_a_plans_questions_keep_their_ids_and_refuse_a_second(tmp_path):
    (found,) = question_events(saved(tmp_path, "question,text,reference\n007,Who?,Bond\n"))
    assert (found.question, found.text, found.reference) == ("007", "Who?", "Bond")
    with pytest.raises(BadInput, match="line 3: the id 'a' is used twice"):
        question_events(saved(tmp_path, "id,text\na,Who?\na,Why?\n"))
    with pytest.raises(BadInput, match="no column 'text'"):
        question_events(saved(tmp_path, "id,body\na,Who?\n"))


def test_gsm8k_loads_as_it_is():
    found = question_events(data("gsm8k/test.jsonl"))
    assert len(found) == 1319
    assert found[0].text.startswith("Janet")
    assert found[0].reference.endswith("#### 18")


def test_a_jurys_items_keep_their_tool_calls(tmp_path):
    trace = [{"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"n": 1.0}}]}]
    item = {"question": 1, "model": "m", "answer": trace, "question_text": "Go", "reference": 4}
    question, answer = answer_events(saved(tmp_path, [item, item]))
    assert (question.text, question.reference) == ("Go", "4")
    assert [(c.name, c.arguments) for c in answer.messages[0].tool_calls] == [("f", '{"n":1.0}')]
    with pytest.raises(BadInput, match="line 2: 'm' already has a different answer"):
        answer_events(saved(tmp_path, [item, {**item, "answer": "other"}]))

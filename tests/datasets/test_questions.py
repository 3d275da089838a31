"""A question reaches the models whole, with its options and without its key."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.events.errors import BadInput
from tests.support import data
from tests.support.datasets import answer_events, question_events
from tests.support.imports import saved

CRATE = "A crate holds 6 jars. How many are in 7 crates?"
GAS = "Which is a noble gas?"
SHOWN = f"{GAS}\n\nA. Iron\nB. Neon"


def read(path):
    heard = []
    found = question_events(path, heard.append)
    return [(each.text, each.reference) for each in found], "\n".join(heard)


@pytest.mark.parametrize(
    "third",
    [
        "Text, image or audio: which is cheapest to store?",
        "Question, answer, reference: define each",
        "prompt",
        '"Hello, world" is what?',
    ],
)
def test_a_txt_has_no_header(third, tmp_path):
    lines = ["Who?", "Why, though?", third, "Name a fruit", "When?"]
    assert read(saved(tmp_path, "\n".join(lines), "q.txt")) == ([(x, None) for x in lines], "")


@pytest.mark.parametrize(
    ("content", "reference"), [("question\nWho?\n", None), ("question,answer\nWho?,I\n", "I")]
)
def test_a_txt_may_open_with_a_header(content, reference, tmp_path):
    """Released runs numbered their questions from below it, and resume only if that holds."""
    (found,) = question_events(saved(tmp_path, content, "q.txt"))
    assert (found.question, found.text, found.reference) == ("1", "Who?", reference)


def test_comments_above_rows_without_a_header_are_not_asked(tmp_path):
    content = f"# Exported: 2026-01-15\n# Source: a desk\n# of jars?\t7\n{CRATE}\t42\n"
    found, heard = read(saved(tmp_path, content, "q.tsv"))
    assert found == [("# of jars?", "7"), (CRATE, "42")]
    assert "'# Exported: 2026-01-15', are not asked" in heard
    assert [each.question for each in question_events(tmp_path / "q.tsv")] == ["3", "4"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "inside",
    [
        "id,category,price",
        "| id | question | answer |\n|---|---|---|\n| 1 | x | y |",
        'text;id;reference\n"a";1;2',
        "id\ttext\tcategory" + "\nmore" * 60,
    ],
    ids=["csv", "markdown", "quotes", "long"],
)
def test_no_header_is_sought_inside_quotes(inside, header, separator, tmp_path):
    text = f"What is in this table?\n{inside}\nExplain."
    quoted = '"' + text.replace('"', '""') + '"'
    rows = [["text", "answer"]] * header + [[quoted, "7"], ["Who?", "8"]]
    found, _ = read(saved(tmp_path, "\n".join(map(separator.join, rows))))
    assert found == [(text, "7"), ("Who?", "8")]


def test_a_row_of_letters_is_not_the_header(tmp_path):
    found, _ = read(saved(tmp_path, "text\nName the vowel: z, a, b, c\n"))
    assert found == [("Name the vowel: z, a, b, c", None)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{CRATE}\t42\n", [(CRATE, "42")]),
        (f"{CRATE},42\nWho wrote Emma?,Austen\n", [(CRATE, "42"), ("Who wrote Emma?", "Austen")]),
        (f"Who?\nWhy?\n{CRATE}\t42\n", [("Who?", None), ("Why?", None), (CRATE, "42")]),
        (f"{GAS},Iron,Neon,Tin,Lead,B\n", [(f"{SHOWN}\nC. Tin\nD. Lead", "B")]),
        (f"{GAS};Iron;Neon;b\n", [(SHOWN, "B")]),
    ],
)
def test_rows_without_a_header_are_read_aloud(content, expected, tmp_path):
    found, heard = read(saved(tmp_path, content))
    assert found == expected
    assert "has no header" in heard


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("q.tsv", f"42\t{CRATE}\n", "add a first line"),
        ("q.csv", f"1,{CRATE},42\n", "add a first line"),
        ("q.csv", f"{GAS},Iron,Neon,Tin,Lead,2\n", "add a first line"),
        ("q.csv", "Write a poem, briefly\nName a fruit, please\n", "add a first line"),
        ("q.tsv", f"Maths\n{CRATE}\t42\n", "add a first line"),
        ("q.csv", f"What we ask,Answer\n{CRATE},42\n", "call the questions' column `text`"),
        ("q.txt", f"{CRATE}\t42\n", "Rename it"),
        ("q.txt", f"{CRATE},42\n", "Rename it"),
        ("q.txt", "id,answer\nName a fruit,fig\n", "Rename it"),
        ("q.csv", f"text,a,b,c\n{GAS},Iron,,Neon\n", "without a gap"),
        ("q.jsonl", [{"text": GAS, "options": {"Iron": 0, "Neon": 1}}], "Write them as"),
    ],
)
def test_what_could_leak_a_key_or_cut_a_question_is_refused(name, content, remedy, tmp_path):
    with pytest.raises(BadInput, match=remedy):
        read(saved(tmp_path, content, name))


@pytest.mark.parametrize(
    "content",
    [
        [{"question": GAS, "options": ["Iron", "Neon"], "answer": "B"}],
        [{"question": GAS, "options": ["A) Iron", "B) Neon"], "answer": "Neon"}],
        [{"question": GAS, "options": {"B": "Neon", "A": "Iron"}, "answer": "b"}],
        [{"question": GAS, "choices": {"text": ["Iron", "Neon"]}, "answerKey": "B"}],
        f"question,choices,answer\n{GAS},['Iron' 'Neon'],2\n",
        f"Question,Option A,Option B,Option C,Correct answer\n{GAS},Iron,Neon,,B\n",
        f"text,A,B,reference\n{GAS},Iron,Neon,B\n",
    ],
)
def test_options_are_shown_lettered(content, tmp_path):
    assert read(saved(tmp_path, content)) == ([(SHOWN, "B")], "")


def keyed(folder, *keys):
    rows = [{"text": GAS, "choices": ["Iron", "Neon"], "gold": key} for key in keys]
    return read(saved(folder, rows))


def test_a_key_that_names_no_option_gets_a_warning(tmp_path):
    found, heard = keyed(tmp_path, "Argon")
    assert found == [(SHOWN, "Argon")]
    assert "names none of the options" in heard


def test_option_numbers_that_could_count_from_0_or_1_are_refused(tmp_path):
    with pytest.raises(BadInput, match="whether 1 is A or B"):
        keyed(tmp_path, 1)
    assert [key for _, key in keyed(tmp_path, 1, 0)[0]] == ["B", "A"]
    assert [key for _, key in keyed(tmp_path, 1, 2)[0]] == ["A", "B"]


def test_accepted_answers_are_not_options(tmp_path):
    found, heard = read(saved(tmp_path, f"QuestionText,answer_1,answer_2\n{GAS},Neon,Argon\n"))
    assert found == [(GAS, None)]
    assert "nothing uses the columns 'answer_1', 'answer_2'" in heard


def test_a_lone_column_that_may_start_with_its_name_gets_a_warning(tmp_path):
    _, heard = read(saved(tmp_path, "Things to ask\nWho?\n"))
    assert "'Things to ask' is asked as a question" in heard


def test_a_list_that_nothing_reads_is_named_in_parquet_too(tmp_path):
    table = pa.table({"text": [GAS], "passages": [["Neon is inert."]]})
    pq.write_table(table, path := tmp_path / "questions.parquet")
    assert "nothing uses the column 'passages'" in read(path)[1]


@pytest.mark.parametrize(("question", "doubted"), [(GAS, True), ("q-1", False), ("Case 7", False)])
def test_a_question_that_is_taken_for_an_id_gets_a_warning(question, doubted, tmp_path):
    _, heard = read(saved(tmp_path, [{"question": question, "text": "Neon is inert."}], "q.jsonl"))
    assert ("only as its id" in heard) == doubted


def test_a_jurys_items_show_their_options_and_name_unused_columns(tmp_path):
    item = {"question": 1, "model": "m", "answer": "B", "question_text": GAS, "notes": ["x"]}
    heard = []
    path = saved(tmp_path, [{**item, "options": ["Iron", "Neon"]}])
    assert answer_events(path, heard.append)[0].text == SHOWN
    assert len(heard) == 1
    assert "nothing uses the column 'notes'" in heard[0]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_mgsm_loads_as_it_is(language):
    path = data(f"formats/mgsm/mgsm_{language}.tsv")
    rows = [tuple(map(str.strip, line.split("\t"))) for line in path.open(encoding="utf-8")]
    assert len(rows) == 250
    assert read(path)[0] == rows


@pytest.mark.parametrize(("subject", "right", "of"), [("history", 265, 381), ("math", 1021, 1351)])
def test_mmlu_pro_loads_as_it_is(subject, right, of):
    path = data(f"formats/mmlu-pro/{subject}.json.gz")
    rows, (found, heard) = json.loads(gzip.decompress(path.read_bytes())), read(path)
    assert len(found) == of
    assert sum(row["pred"] == key for row, (_, key) in zip(rows, found, strict=True)) == right
    for row, (text, _) in zip(rows, found, strict=True):
        options = [f"{x}. {y.strip()}" for x, y in zip("ABCDEFGHIJ", row["options"], strict=False)]
        assert text == "\n".join([row["question"].strip(), "", *options])
    assert "'cot_content', 'response'" in heard

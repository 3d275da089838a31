"""A workbook gives the clean CSV's result, or a message."""

import csv
import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter

from peerjury.datasets.tables import workbooks
from peerjury.events.errors import BadInput
from tests.support.datasets import answer_events, question_events
from tests.support.imports import SCORES, facts, imported, refusal, result, saved

HEAD = ["question", "judge", "model", "score"]


def book(rows, edit=lambda sheet, workbook: None):
    """Write with another library than the one that reads."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet("Data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        edit(sheet, workbook)
    return file.getvalue()


def repacked(content, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return file.getvalue()


def formatted(value, shown):
    return lambda sheet, workbook: sheet.write(
        1, 1, value, workbook.add_format({"num_format": shown})
    )


def test_a_dressed_up_workbook_imports_as_its_csv(tmp_path):
    head, *rows = csv.reader(io.StringIO(SCORES))
    rows = [[None, *row[:4], float(row[4]), float(row[5]), row[6]] for row in rows]

    def dress(sheet, workbook):
        sheet.merge_range("B1:E1", "Scores; week 3, final")
        sheet.merge_range("C4:C6", "maths")
        sheet.write("B4", 7, workbook.add_format({"num_format": "000"}))
        sheet.write("B8", 7)
        sheet.write_formula("F4", "=17/2", None, 8.5)
        workbook.add_worksheet("Sheet2")
        lists = workbook.add_worksheet("Lists")
        lists.write("A1", "ann")
        lists.hide()

    content = book([[], [], [None, *head], *rows[:3], [], *rows[3:]], dress)
    (tmp_path / "in").mkdir()
    saved(tmp_path / "in", repacked(content, lambda x: x.replace(b"B1:H9", b"A1")), "a.xlsx")
    saved(tmp_path / "in", b"left by Excel while the file is open", "~$a.xlsx")
    result("import", tmp_path / "in", "--out", tmp_path / "book")
    imported(tmp_path, SCORES)
    assert facts(tmp_path / "book") == facts(tmp_path / "run")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ('id,question,answer\n1,"Add; then halve,\nplease",42\n2,Why?,\n', question_events),
        ("text\nWhich is it; a or b?\nAnd this; c or d?\n", question_events),
        ("What is 6 times 7?,42\nWhat is 2 times 60?,120\n", question_events),
        ("question,model,answer\n1,a,Yes\n1,b,12\n", answer_events),
    ],
)
def test_a_plans_tables_are_read_as_their_csv(text, read, tmp_path):
    rows = [[int(c) if c.isdigit() else c for c in row] for row in csv.reader(io.StringIO(text))]
    assert read(saved(tmp_path, book(rows), "a.xlsx")) == read(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("value", "shown", "expected"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        (8.25, "0", "8.25"),
        (0.07, "0%", "7%"),
        (True, "General", "TRUE"),
        (date(1969, 7, 20), "m/d/yy", "1969-07-20"),
        (datetime(2020, 1, 2, 3, 4), "m/d/yy h:mm", "2020-01-02 03:04:00"),
        ("a\r\nb", "@", "a\r\nb"),
    ],
)
def test_a_cell_is_spelled_as_it_is_meant(value, shown, expected, tmp_path):
    content = book([["text", "reference"], ["What?"]], formatted(value, shown))
    assert question_events(saved(tmp_path, content, "a.xlsx"))[0].reference == expected


def without_values():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(HEAD)
    workbook.active.append([1, "a", "b", "=2+2"])
    workbook.save(file)
    return file.getvalue()


def archive(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        packed.writestr(name, "text")
    return file.getvalue()


ROWS = [HEAD, [1, "a", "b", 3]]
BAD = {
    "cell D2 is a formula that was never": without_values,
    "cell D3 is a formula that was never": lambda: book([*ROWS, [2, "a", "b", "=2+2"]]),
    "error #DIV/0!": lambda: book(ROWS, lambda s, _: s.write_formula("D2", "1/0", None, "#DIV/0!")),
    "B2 is a date with no year": lambda: book(ROWS, formatted(date(2026, 8, 10), "d-mmm")),
    "'Data', 'More'": lambda: book(
        ROWS, lambda _, w: w.add_worksheet("More").write_row(0, 0, HEAD)
    ),
    "row 2 has two columns named 'a'": lambda: book([["A\ntitle"], ["model", "a", "a"], [1, 2, 3]]),
    "row 3 has more cells than the header has names: 'x' is in no column. Empty": lambda: book(
        [["question", "model", "answer"], [1, "m", "two\nlines"], [2, "m", "a", "x"]]
    ),
    "row 4: the judge is empty": lambda: book(
        [HEAD, ["1\n2\n3", "a", "b", 3], [], [2, "", "b", 3]]
    ),
    "is empty": lambda: book([]),
    "not a readable workbook": lambda: book(ROWS)[:-30],
    "save the sheet as .xlsx": lambda: archive("content.xml"),
    "has a password": lambda: b"\xd0\xcf\x11\xe0" + bytes(600),
}


@pytest.mark.parametrize("expected", BAD)
def test_a_workbook_that_could_be_misread_is_refused(expected, tmp_path):
    assert expected in refusal(tmp_path, BAD[expected](), name="a.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        lambda: repacked(book(ROWS), lambda part: b"not even XML" * 2**15),
        lambda: book([["text"], *[["long " * 6000]] * 50]),
        lambda: repacked(book(ROWS), lambda part: part.replace(b'row r="2"', b'row r="999999999"')),
    ],
    ids=["packed", "one string repeated", "a distant row"],
)
def test_a_workbook_that_expands_past_the_limit_is_refused(content, tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 2**20)
    monkeypatch.setattr(workbooks, "_LAST_ROW", 1000)
    with pytest.raises(BadInput, match="limit of 1 MiB unpacked"):
        question_events(saved(tmp_path, content(), "a.xlsx"))


def test_a_second_column_with_no_header_never_joins_the_question(tmp_path):
    rows = [["Give the height of it", "120 metres."], ["Give the width of it", "300 metres."]]
    with pytest.raises(BadInput, match="2 columns and no header"):
        question_events(saved(tmp_path, book(rows), "a.xlsx"))

"""Reading a table's images and PDFs, and refusing those that cannot be sent."""

import base64
import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peerjury.app.importing import import_files
from peerjury.datasets.reconcile import same_answer
from peerjury.events.attachments import formats
from peerjury.events.attachments.staging import staged
from peerjury.events.conversation import attachments_of
from peerjury.events.errors import BadInput
from peerjury.events.identity_keys import question_key
from peerjury.events.messages.reading import chat_record, read_answer, unstored
from peerjury.events.store import open_store
from peerjury.events.trimming import answer_fields, chat_in
from peerjury.plans.loading import load_plan
from peerjury.plans.named_files import table_events
from tests.support import records
from tests.support.attachments import data_url, image_part, pdf, picture

RED, BLUE = picture("red"), picture("blue")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "table" / "in").mkdir(parents=True)
    (tmp_path / "table" / "in" / "red.png").write_bytes(RED)
    (tmp_path / "blue.png").write_bytes(BLUE)
    return tmp_path / "table"


def saved(folder, *rows):
    (folder / "q.jsonl").write_text("\n".join(json.dumps({"text": "What?", **r}) for r in rows))
    return folder / "q.jsonl"


def asked(table, **plan):
    models = [{"name": name, "model": f"simulated/{name}"} for name in "abc"]
    tournament = {"questions": str(table)}
    return table_events(load_plan({"models": models, "tournament": tournament, **plan}))


def files(question):
    return [staged(each.sha256) for each in attachments_of(question)]


def in_a_message(part):
    return {"messages": [{"role": "user", "content": [part, {"type": "text", "text": "What?"}]}]}


@pytest.mark.parametrize(
    "row",
    [
        {"attachments": ["in/red.png"]},
        {"Image": " in\\red.png"},
        {"images": "['in/red.png']"},
        {"image": data_url(RED, "image/jpeg")},
        {"image": base64.b64encode(RED).decode()},
        {"image_1": {"bytes": None, "path": "in/red.png"}, "image_2": None},
        in_a_message(image_part(data_url(RED))),
        in_a_message(image_part("in/red.png")),
    ],
)
def test_every_way_to_give_an_image(folder, row):
    (question,) = asked(saved(folder, row))
    (image,) = attachments_of(question)
    assert (image.media_type, image.width, image.height) == ("image/png", 40, 30)
    assert (image.sha256, files(question)) == (hashlib.sha256(RED).hexdigest(), [RED])
    assert not question.metadata


def test_parquet_holds_bytes_as_hugging_face_writes_them(folder):
    one, several = {"bytes": RED, "path": "0.png"}, [{"bytes": BLUE, "path": None}]
    columns = {"text": ["What?"] * 2, "image": [one, None], "images": [several, []]}
    pq.write_table(pa.table(columns), folder / "q.parquet")
    assert list(map(files, asked(folder / "q.parquet"))) == [[RED, BLUE], []]


def test_the_type_is_read_from_the_content(folder):
    (folder / "a.png").write_bytes(picture(form="WEBP", size=(1400, 1400)))
    (folder / "b").write_bytes(pdf(3))
    (question,) = asked(saved(folder, {"attachments": ["a.png", "b"]}))
    found = [(each.media_type, each.tokens) for each in question.attachments]
    assert found == [("image/webp", 50 * 50), ("application/pdf", 9000)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "is not a PNG"),
        (picture(form="BMP"), "is not a PNG"),
        (RED[:-20], "is a damaged image"),
        (pdf()[:200], "is a damaged PDF"),
        (pdf(101), "has 101 pages"),
        (picture(size=(8001, 1)), "is over 8,000 pixels"),
        (RED + bytes(50_000), "over the limit"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_sent_is_refused(folder, content, message, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 50_000)
    (folder / "a.png").write_bytes(content)
    for source in ("a.png", data_url(content)):
        with pytest.raises(BadInput, match=f"line 2: the attachment .* {message}"):
            asked(saved(folder, {}, {"image": source}))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gone.png", "is not a file"),
        ("in", "is not a file"),
        ("a\0.png", "cannot be read"),
        ("https://example.org/a.png", "none is fetched"),
        ("../blue.png", "outside the table's folder"),
        ("link.png", "outside the table's folder"),
        ("{parent}/blue.png", "outside the table's folder"),
        ("sha256:../../blue.png", "outside the table's folder"),
    ],
)
def test_a_source_that_may_not_be_read_is_refused(folder, source, message):
    (folder / "link.png").symlink_to(folder.parent / "blue.png")
    source = source.format(parent=folder.parent)
    for row in ({"image": source}, in_a_message(image_part(source))):
        with pytest.raises(BadInput, match=message):
            asked(saved(folder, row))


def test_a_plan_may_allow_another_folder(folder):
    table = saved(folder, {"image": "../blue.png"})
    (question,) = asked(table, attachment_folders=[str(folder.parent)])
    assert files(question) == [BLUE]


def test_questions_are_the_same_only_with_the_same_bytes(folder):
    rows = [{"image": each} for each in ("in/red.png", data_url(RED), data_url(BLUE), None)]
    red, same, blue, none = map(question_key, asked(saved(folder, *rows)))
    assert red == same
    assert len({red, blue, none}) == 3


def test_an_import_stores_what_it_finds_and_tells_questions_apart_by_it(folder):
    rows = [
        {"question_text": "What?", "image": image, "model": model, "answer": "A."}
        for model in "ab"
        for image in ("in/red.png", data_url(BLUE), "gone.png")
    ]
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = import_files([folder / "a.jsonl"], folder / "run")
    assert any("'gone.png' is not a file" in each for each in result.warnings)
    red, blue, lost = (each["attachments"][0] for each in records(folder / "run", "QuestionAsked"))
    store = open_store(folder / "run")
    assert [store.attachment(each["sha256"]) for each in (red, blue)] == [RED, BLUE]
    assert "sha256" not in lost


def test_a_trace_that_an_earlier_release_stored_without_its_image_is_still_the_same():
    def trace(words):
        return json.dumps([*in_a_message(image_part(data_url(RED)))["messages"], reply(words)])

    def reply(words):
        return {"role": "assistant", "content": words}

    old = {"text": trace("Red."), "old_trace": True}
    old |= chat_record(read_answer(json.loads(old["text"]), unstored))
    assert same_answer(old, answer_fields(chat_in(trace("Red."))))
    assert not same_answer(old, answer_fields(chat_in(trace("Blue."))))


@pytest.mark.parametrize(
    ("row", "count"),
    [
        ({"image": "in/red.png", "attachments": ["in/red.png"]}, 1),
        ({"image": data_url(RED), "attachments": ["in/red.png", data_url(BLUE)]}, 2),
        ({"image_1": "in/red.png", "image_2": "in/red.png"}, 2),
    ],
)
def test_a_picture_that_two_columns_list_is_sent_once(folder, row, count):
    (question,) = asked(saved(folder, row))
    assert len(question.attachments) == count

"""A file in any encoding is read rightly, or gets a message that says how to read it."""

import re

import pytest

from peerjury.datasets.benchmarks import read_benchmarks
from peerjury.datasets.readers.inputs import sources
from peerjury.datasets.tables.files import open_source, refuse
from peerjury.events.errors import BadInput
from peerjury.plans.loading import load_plan
from tests.support.imports import saved

HEAD = "question,model,answer\n"
ENGLISH = "1,gpt,The answer to this question is quite clear and well argued.\n" * 40
WESTERN = ("café", "Zoë", "It’s “fine” – ok", "5 €", "£5", "Größe", "¿qué?", "20°", "São João")
RUSSIAN, CHINESE = "Столица России — Москва.", "中国的首都是北京，它是一座历史悠久的城市。"
WIDE = ("a\n", "Hi?\n", "Hé?", HEAD + ENGLISH, HEAD + "1,m," + CHINESE * 200, "Q " + RUSSIAN)
FOREIGN = (
    ("cp1251", RUSSIAN),
    ("gbk", CHINESE),
    ("shift_jis", "日本の首都は東京です。"),
    ("euc_kr", "한국의 수도는 서울입니다"),
)


def tables(text):
    return [f"{HEAD}{around}1,m,{text}\n{around}" for around in ("", ENGLISH)]


def read(tmp_path, content):
    warnings = []
    ((source, _),) = sources([saved(tmp_path, content)], None, lambda *said: warnings.append(said))
    with source.text() as file:
        return file.read(), bool(warnings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_what_the_bytes_prove_is_read_without_a_warning(encoding, tmp_path):
    for text in (
        *WIDE,
        *tables("😀"),
        *tables("a\0b"),
        *tables("\x1b[0mé"),
        *tables("\x1b[32mgreen\x1b[0m"),
        *tables("page\x0cbreak"),
        *tables('<meta charset="cp1252">é'),
    ):
        assert read(tmp_path, text.encode(encoding)) == (text, False)


def test_a_zero_beside_a_control_character_is_not_taken_for_utf_16(tmp_path):
    text = tables("a\0b\x1b[0m")[1]
    assert read(tmp_path, text.encode())[0] == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_without_a_mark_is_read_with_a_warning(encoding, tmp_path):
    # A file of four characters or fewer gives the library too little to go by.
    for text in ("text\nHé?\n", *(text for text in WIDE if len(text) > 4)):
        assert read(tmp_path, text.encode(encoding)) == (text, True)


@pytest.mark.parametrize("word", WESTERN)
def test_western_text_is_read_with_a_warning(word, tmp_path):
    for text in tables(word):
        assert read(tmp_path, text.encode("cp1252")) == (text, True)


def test_western_symbols_without_words_are_read(tmp_path):
    text = "text\n" + "£2.70 | £1.00 | £2.50 | £2.00 | " * 4
    assert read(tmp_path, text.encode("cp1252")) == (text, True)


@pytest.mark.parametrize(
    "content",
    [
        *(text.encode(encoding) for encoding, word in FOREIGN for text in tables(word)),
        *(
            text.encode() + b"2,m,\xe9x\n"
            for word in ("café", "It’s", RUSSIAN, CHINESE)
            for text in tables(word)[1:]
        ),
        tables("модель")[0].encode("cp1251"),
        tables("модель")[1].encode("cp1251"),
        tables("模型")[0].encode("gbk"),
        tables("模型")[1].encode("gbk"),
        tables("да")[0].encode("cp1251"),
        f"{HEAD}1,m,It’s".encode() + b"\xe9x\n",
        f"{HEAD}1,m,caf".encode() + b"\xe9\n" + tables("é")[1].encode(),
    ],
    ids=lambda content: str(len(content)),
)
def test_other_scripts_and_damaged_utf_8_are_quoted_with_the_remedy(content, tmp_path):
    said = []
    path = saved(tmp_path, content)
    try:
        ((source, _),) = sources([path], None, lambda problem, _: said.append(problem))
        with source.text() as file:
            file.read()
    except BadInput as error:
        said.append(str(error))
    assert re.search(r"line \d+, at .* is not UTF-8 text.*--encoding", said[0])
    with (
        pytest.raises(BadInput, match="is not UTF-8 text"),
        open_source(path, refuse).text() as file,
    ):
        file.read()


def test_benchmarks_and_catalogues_warn_of_a_guess(tmp_path):
    said = []
    table = saved(tmp_path, "model,task,score,id,name\nm,code,5,m,Em\n".encode("utf-16-le"))
    read_benchmarks(table, said.append)
    models = [{"name": name, "model": f"openai/{name}"} for name in "abc"]
    load_plan({"models": models, "audit": {"catalogue": str(table)}}, notice=said.append)
    assert ["utf-16-le, which is a guess" in warning for warning in said] == [True, True]

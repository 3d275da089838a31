"""Small files that stand for enormous ones are refused before they are built in memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pydantic import BaseModel

from peerjury.datasets.tables import parquet as formats
from peerjury.datasets.tables.files import open_source, refuse
from peerjury.datasets.tables.rows import read_sheet
from peerjury.events.errors import BadInput
from peerjury.plans import documents


def read_table(path, expect=()):
    return read_sheet(open_source(path, refuse), expect).cells


def repeated(text, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])


@pytest.fixture
def undecoded(monkeypatch):
    monkeypatch.setattr(formats, "_text_column", lambda _: pytest.fail("It was decoded."))


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_that_decodes_to_20_gb_is_refused(store_schema, tmp_path, undecoded):
    path, table = tmp_path / "a.parquet", pa.table({"text": repeated("x" * 10**6, 20_000)})
    pq.write_table(table, path, compression="zstd", store_schema=store_schema)
    assert path.stat().st_size < 50_000
    with pytest.raises(BadInput, match="over 4 GiB"):
        read_table(path)


LONG = ["x" * 2000] * 1000
SHAPES = {
    "large text": (pa.array(LONG, pa.large_string()), {"row_group_size": 100}),
    "lists": (pa.array([[{"n": 1, "content": text}] for text in LONG]), {"row_group_size": 300}),
    "maps": (pa.array([[("k", x)] for x in LONG], pa.map_(pa.string(), pa.string())), {}),
    "fixed width": (pa.array(LONG, pa.binary(2000)), {}),
    "a run of numbers": (pa.array(np.zeros(200_000, np.int8)), {}),
    "a run of nulls": (pa.nulls(200_000, pa.string()), {}),
    "plain": (pa.array(LONG), {"use_dictionary": False}),
    "prefixes": (pa.array(LONG), {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_encoding_is_measured(shape, tmp_path, monkeypatch):
    column, options = SHAPES[shape]
    pq.write_table(pa.table({"text": column}), path := tmp_path / "a.parquet", **options)
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 3 * 2**20)
    assert len(read_table(path)) == len(column) - column.null_count
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(BadInput, match="once decompressed"):
        read_table(path)


def test_a_column_that_is_not_read_does_not_count(tmp_path):
    table = pa.table({"text": ["a"] * 20_000, "image": repeated(b"x" * 10**6, 20_000)})
    pq.write_table(table, tmp_path / "a.parquet", store_schema=False)
    read = read_table(tmp_path / "a.parquet", ["text"])
    assert [column.null_count for column in read.columns] == [0, 20_000]


class Document(BaseModel, extra="forbid"):
    values: object = None


def loaded(folder, text):
    (folder / "plan.yaml").write_text(text)
    document, places = documents.read_document(folder / "plan.yaml")
    return documents.validated(document, Document, places)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lambda: "values: [" + "1," * 4_000_000 + "]", "over 500,000 values"),
        (lambda: "values:\n" + "- " * 100 + "[" + "1," * 10**6, "nest over 64 deep"),
    ],
)
def test_an_enormous_plan_is_refused_before_it_is_built(text, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(yaml, "compose", lambda *_: pytest.fail("It was built."))
    with pytest.raises(BadInput, match=expected):
        loaded(tmp_path, text())


def test_keys_do_not_count_as_values(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 6)
    assert loaded(tmp_path, "values: {a: 1, b: [2], c: 3}").values["b"] == [2]
    with pytest.raises(BadInput, match="over 6 values"):
        loaded(tmp_path, "values: {a: 1, b: [2], c: 3, d: 4}")


def test_only_the_unknown_keys_that_are_shown_are_explained(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(documents, "suggest", lambda name, _: asked.append(name))
    with pytest.raises(BadInput, match="And 7992 more"):
        loaded(tmp_path, "".join(f"key{n}: 1\n" for n in range(8000)))
    assert len(asked) == 8

"""Any file gives a valid log or a `BadInput`, and any text survives an export."""

import csv
import io
import json
import os
import shutil
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from peerjury.app.exporting import export_tables
from peerjury.app.importing import import_files
from peerjury.datasets.columns import EXPECTED
from peerjury.events.errors import BadInput
from peerjury.projections.cache import open_tables
from tests.datasets.test_formats import SAME
from tests.datasets.test_peerrank import PHASES
from tests.support.datasets import answer_events, question_events
from tests.support.imports import events, facts, saved

fuzz = settings(
    max_examples=int(os.environ.get("PEERJURY_FUZZ_EXAMPLES", 40)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

WORDS = [
    "a",
    "b",
    "1",
    "7",
    "8,5",
    "tie",
    "left",
    "named",
    "arbiter",
    "true",
    "0:10",
    "",
    " ",
    "[1]",
]
CELLS = st.sampled_from(WORDS) | st.sampled_from(WORDS[:4]) | st.text(st.characters(), max_size=6)
VALUES = st.recursive(
    CELLS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(CELLS, inner, max_size=3),
    max_leaves=4,
)
KINDS = [
    {"question": "1", "judge": "a", "model": "b", "score": "7"},
    {"model_a": "a", "model_b": "b", "winner": "tie"},
    {"question": "1", "model": "a", "answer": "b"},
    {"evaluator": "a", "target": "b", "cited": "b", "metric": "speed", "value": "7"},
    {"event": "WorkFailed", "log_seq": "1", "model": "a", "retry": "true"},
]
NAMES = st.sampled_from([*EXPECTED, "depth", "text", "id"])


def tables(values):
    changes = st.lists(st.dictionaries(NAMES, values, max_size=3), min_size=1, max_size=4)
    return st.builds(
        lambda kind, rows: [kind | row for row in rows], st.sampled_from(KINDS), changes
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def survives(folder, *contents):
    run = folder / "run"
    shutil.rmtree(run, ignore_errors=True)
    paths = [saved(folder, content, f"{n}.csv") for n, content in enumerate(contents)]
    for read in (question_events, answer_events):
        with suppress(BadInput):
            read(paths[0])
    try:
        import_files(paths, run)
    except BadInput:
        assert not run.exists()
    else:
        assert events(run)[0]["type"] == "RunStarted"
        assert open_tables(run).plan is not None


@fuzz
@given(st.lists(tables(VALUES), min_size=1, max_size=2))
def test_json_rows(folder, files):
    survives(folder, *files)


@fuzz
@given(tables(CELLS), st.sampled_from(",;\t"))
def test_delimited_rows(folder, rows, separator):
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list({name: 0 for row in rows for name in row}), delimiter=separator
    )
    writer.writeheader()
    writer.writerows(rows)
    survives(folder, text.getvalue().encode(errors="surrogatepass"))


@fuzz
@given(st.sampled_from(sorted(SAME)), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=8))
def test_damaged_files(folder, variant, where, cut, junk):
    content = saved(folder, SAME[variant]).read_bytes()
    at = int(where * len(content))
    survives(folder, content[:at] + junk + content[at + cut :])


@fuzz
@given(st.data())
def test_peerrank_with_any_part_replaced(folder, data):
    phases = json.loads(json.dumps(PHASES))
    holder, key = phases, data.draw(st.sampled_from(sorted(phases)))
    for _ in range(data.draw(st.integers(1, 6))):
        if not isinstance(inner := holder[key], dict | list) or not inner:
            break
        keys = sorted(inner) if isinstance(inner, dict) else range(len(inner))
        holder, key = inner, data.draw(st.sampled_from(keys))
    holder[key] = data.draw(VALUES)
    survives(folder, *map(json.dumps, phases.values()))


@fuzz
@given(st.lists(st.text("'=+-@\t\r\n\",; a1\0é", min_size=1, max_size=5), min_size=1, max_size=8))
@pytest.mark.slow
def test_any_text_comes_back_from_csv(folder, texts):
    for name in ("run", "tables", "back"):
        shutil.rmtree(folder / name, ignore_errors=True)
    rows = [
        {"question": n, "judge": "j", "model": f"={text}", "score": 5, "reason": text}
        | {"failure_categories": [text]}
        for n, text in enumerate(texts)
    ]
    import_files([saved(folder, rows)], folder / "run")
    export_tables(open_tables(folder / "run"), folder / "tables", "csv")
    import_files([folder / "tables"], folder / "back")
    assert facts(folder / "back") == facts(folder / "run")

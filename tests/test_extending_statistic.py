"""A statistic reaches every format from two new files, with no edit to any other."""

import json
import sys

import pytest
from click.testing import CliRunner

from peerjury.cli.report import command
from peerjury.projections import extras
from peerjury.report import topics
from tests.support import write_log
from tests.support.runs import contest

PROJECTION = """
from peerjury.projections.extras import statistic

@statistic
def longest_answer(fits):
    texts = fits.counted.scores.tables.read("answers", ["text"])["text"].to_pylist()
    return {"characters": max(map(len, texts))}
"""
TOPIC = """
from peerjury.projections.extras.toy import longest_answer
from peerjury.report.model import Detail, Section, Table
from peerjury.report.topics import topic

@topic
def toy(sources):
    characters = sources.report.extra(longest_answer)["characters"]
    table = Table(["Characters", Detail("Aside")], [[f"{characters:,}", "for pages only"]])
    yield Section("toy", "Longest answer", "", [table])
"""


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "STATISTICS", dict(extras.STATISTICS))
    topics.load_topics()
    monkeypatch.setattr(topics, "TOPICS", list(topics.TOPICS))
    for package, text in ((extras, PROJECTION), (topics, TOPIC)):
        (folder := tmp_path / package.__name__).mkdir()
        (folder / "toy.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    run = write_log(tmp_path / "run", contest("ab", 2, text="x" * 4321))
    yield (
        lambda form: (
            CliRunner().invoke(command, [str(run), "--format", form], catch_exceptions=False).stdout
        )
    )
    for package in (extras, topics):
        sys.modules.pop(f"{package.__name__}.toy", None)


def test_a_toy_statistic_appears_in_json_text_markdown_and_html(printed):
    assert json.loads(printed("json"))["longest_answer"] == {"characters": 4321}
    for form, heading in (("text", "\n{}\n"), ("markdown", "### {}\n"), ("html", "<h2>{}</h2>")):
        _, found, after = printed(form).partition(heading.format("Longest answer"))
        assert found and after.index("4,321") < after.index("Coverage")
        assert ("for pages only" in after) == (form == "html")

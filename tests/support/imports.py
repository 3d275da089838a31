"""The real commands, run in this process so that hundreds of cases stay quick."""

import json

from click.testing import CliRunner

from peerjury.cli import cli
from peerjury.events.log import LogReader
from peerjury.events.schema import EVENT_TYPES, LINE_KEYS
from peerjury.projections.cache import open_tables
from peerjury.projections.tables import tabulate
from tests.support import records

SCORES = """\
question,category,judge,model,score,clarity,reason
007,maths,ann,bob,8.5,9,"Right, and ""clear""."
007,maths,ann,cyd,4,3.5,Café
007,maths,bob,ann,7,7,
7,prose,bob,cyd,2.25,1,"two
lines"
7,prose,bob,ann,6,6,fine
"""


def command(*arguments, status=0):
    done = CliRunner().invoke(cli, [str(each) for each in arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def result(*arguments, status=0):
    return json.loads(command(*arguments, "--format", "json", status=status).stdout)


def saved(folder, content, name="table.csv"):
    path = folder / name
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def events(run, kind=None):
    """Return a log's events without what the log adds, having validated every one strictly."""
    found = [{k: v for k, v in line.items() if k not in LINE_KEYS} for line in records(run)]
    for event in found:
        EVENT_TYPES[event["type"]].model_validate_json(json.dumps(event), strict=True)
    return [event for event in found if kind in (None, event["type"])]


def facts(run):
    return [event for event in events(run) if event["type"] not in ("TableImported", "RunStarted")]


def imported(folder, content, *options, name="table.csv"):
    """Import one file into `folder/run`, and return what the command reports."""
    found = result("import", saved(folder, content, name), "--out", folder / "run", *options)
    assert_cache_is_true(folder / "run")
    return found


def assert_cache_is_true(run):
    kept, read = open_tables(run), tabulate(LogReader(run))
    assert (kept.head, kept.openings) == (read.head, read.openings)
    assert all(kept.read(name).equals(read.read(name)) for name in read.parquet)


def refusal(folder, content, *options, name="table.csv"):
    """Return the message for a bad file, having checked that it left no run."""
    out = folder / "new" / "run"
    done = command("import", saved(folder, content, name), "--out", out, *options, status=2)
    assert not out.parent.exists()
    return done.stderr


def marks(run):
    ballots = events(run, "JudgmentCast")
    return [{**ballot, **mark} for ballot in ballots for mark in ballot["marks"]]

import json
import random
import resource

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjury.events.errors import BadInput, LogDamaged, PeerjuryError
from peerjury.events.log import LogReader
from peerjury.events.schema import FORMAT, AnswerGiven, QuestionAsked, WorkFailed, from_record
from peerjury.events.store.locks import RunLocked
from peerjury.events.writer import LogWriter
from peerjury.projections.cache import open_tables
from tests.support import write_log

TEXT = "Ω ≥ 四 🦉 \u2028 line\nbreak"
EVENTS = [
    QuestionAsked(work_id="ask", question="q1", text=TEXT),
    QuestionAsked(work_id="ask", question="q2"),
    AnswerGiven(work_id="answer", question="q1", model="ash", text=TEXT),
    AnswerGiven(question="q2", model="ash", text=""),
]


@pytest.fixture
def log(out):
    return write_log(out, EVENTS) / "events.jsonl"


def read(log):
    return [from_record(record) for record in LogReader(log.parent)][1:]


def test_events_come_back_as_written(log):
    assert read(log) == EVENTS
    assert [json.loads(line)["seq"] for line in log.read_bytes().splitlines()] == [1, 2, 3, 4, 5]


def test_every_changed_byte_is_found_on_its_line(log):
    whole, rng = log.read_bytes(), random.Random(0)
    for at in range(len(whole) - 1):
        log.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        line = whole.count(b"\n", 0, at) + 1
        with pytest.raises(PeerjuryError, match=rf"line {line}\b"):
            read(log)


@pytest.mark.parametrize("line", range(5))
def test_a_removed_line_is_found(log, line):
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:line] + lines[line + 1 :]))
    with pytest.raises(LogDamaged, match="tail was cut" if line == 4 else f"line {line + 1} "):
        read(log)


def test_a_torn_tail_is_skipped_by_readers_and_dropped_by_the_writer(log):
    whole = log.read_bytes()
    log.write_bytes(whole + b'{"seq":6,"type":"Answ')
    assert read(log) == EVENTS
    LogWriter(log.parent).close()
    assert log.read_bytes() == whole


def test_half_an_outcome_is_no_outcome(log):
    (log.parent / "head.json").unlink()
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:2]))
    assert read(log) == []
    with LogWriter(log.parent) as writer:
        writer.append(EVENTS)
    assert read(log) == EVENTS


def test_a_second_outcome_is_refused_but_a_retry_may_succeed(log):
    failed = WorkFailed(work_id="w", model="ash", step="answer", reason="x", message="", retry=True)
    answer = AnswerGiven(work_id="w", question="q3", model="ash", text="yes")
    with LogWriter(log.parent) as writer:
        writer.append([failed, answer])
        for again in (answer, EVENTS[2]):
            with pytest.raises(PeerjuryError, match="already has an outcome"):
                writer.append([EVENTS[3], again])
    assert read(log) == [*EVENTS, failed, answer]


def test_a_second_writer_is_refused(log):
    with LogWriter(log.parent), pytest.raises(RunLocked, match="already writing"):
        LogWriter(log.parent)


def test_a_write_that_fails_leaves_the_log_as_it_was(log):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    long = AnswerGiven(work_id="long", question="q", model="ash", text="x" * 2**21)
    with LogWriter(log.parent) as writer:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
        try:
            with pytest.raises(PeerjuryError, match="event 5 is safe"):
                writer.append([long])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        writer.append([long])
    assert read(log) == [*EVENTS, long]


def test_a_newer_format_is_refused(log):
    log.write_bytes(log.read_bytes().replace(b'"format":%d' % FORMAT, b'"format":99'))
    with pytest.raises(BadInput, match=r"format 99.*Upgrade peerjury"):
        read(log)


def test_a_damaged_cache_rebuilds_itself_and_never_hides_a_damaged_log(log):
    answers = open_tables(log.parent).read("answers")
    cached = sorted((log.parent / "cache").iterdir())
    assert cached
    for file in cached:
        file.write_bytes(file.read_bytes()[:-9] + b"damaged!!")
        assert open_tables(log.parent).read("answers") == answers
    log.write_bytes(log.read_bytes().replace(b"break", b"brake", 1))
    with pytest.raises(LogDamaged, match="line 2"):
        open_tables(log.parent)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    log = write_log(tmp_path_factory.mktemp("fuzz"), EVENTS) / "events.jsonl"
    return log, log.read_bytes()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(start=st.integers(0, 1200), length=st.integers(0, 300), junk=st.binary(max_size=40))
def test_whatever_the_damage_the_reader_gives_true_events_or_a_clear_error(
    sample, start, length, junk
):
    log, whole = sample
    log.write_bytes(whole[:start] + junk + whole[start + length :])
    try:
        events = read(log)
    except PeerjuryError as error:
        assert "line" in str(error)
    else:
        assert events in (EVENTS, EVENTS[:-1])

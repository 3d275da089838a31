"""The checkpoints that a run leaves give what a reading of the whole log does."""

import pickle
import shutil
import threading
from datetime import date
from types import SimpleNamespace

import pytest

from peerjury.actors import driver
from peerjury.actors.engine import checkpointing
from peerjury.actors.protocols.tournament import sparse
from peerjury.actors.protocols.tournament.history import History
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app import running
from peerjury.events import checkpoints
from peerjury.events.checkpoints import Checkpoint, catch_up
from peerjury.events.errors import LogDamaged, PeerjuryError
from peerjury.events.log import LogReader
from peerjury.events.plan.plan import Plan
from peerjury.events.store import open_store
from peerjury.events.writer import LogWriter
from tests.events.test_store import append, asked
from tests.support import cut_log, engine, write_log

CRITERIA = {"clear": "It is clear.", "right": "It is right."}


class Seen(list):
    def take(self, record):
        self.append(record["seq"])


class Stopped(PeerjuryError):
    """Holds what a supervisor would have started from."""


@pytest.fixture(autouse=True)
def _every_event_is_worth_saving(new_machine, monkeypatch):
    new_machine()
    monkeypatch.setattr(checkpoints, "WORTHWHILE_BYTES", 1)


@pytest.fixture
def starts(monkeypatch):
    """Where each reading that went past the first event began."""
    seen, read = [], LogReader._read

    def noting(reader, start):
        for number, record in enumerate(read(reader, start)):
            if number == 1:
                seen.append(start.head.seq)
            yield record

    monkeypatch.setattr(LogReader, "_read", noting)
    return seen


@pytest.fixture
def plan(tmp_path):
    with SimulatedServer(engine.personas()) as server:
        spec = {"questions_per_model": 1, "criteria": CRITERIA}
        plan = engine.plan_for(server.url, model={"price": engine.PRICE}, tournament=spec)
        engine.run(plan, tmp_path / "whole")
    return plan


@pytest.fixture
def resume(tmp_path, monkeypatch, plan):
    """Resume the first lines of a finished run, and return what it would do first."""
    whole, run = (tmp_path / "whole" / "events.jsonl").read_bytes(), tmp_path / "run"
    run.mkdir()

    def stop(job, first):
        protocol, ledger = first.protocol, first.ledger
        prompts = {work: protocol.prompt(work) for work in protocol.pending()}
        books = dict(ledger.tallies), ledger.unsettled, ledger.budget.spent, ledger.budget.limit
        raise Stopped((prompts, protocol.forecast(), books))

    def resume(lines, plan=plan, edit=lambda log: log):
        (run / "events.jsonl").write_bytes(edit(whole))
        cut_log(run, lines)
        with pytest.raises(Stopped) as stopped:
            engine.run(plan, run)
        return stopped.value.args[0]

    monkeypatch.setattr(driver, "OnThread", stop)
    resume.lines = whole.count(b"\n")
    return resume


def test_from_any_checkpoint_the_prompts_and_money_are_those_of_a_full_reading(
    resume, new_machine, starts
):
    cuts = range(3, resume.lines, 4)
    in_steps = [resume(lines) for lines in cuts]
    assert starts.count(0) == 2  # Only the first resume read from the start.
    for lines, state in zip(cuts, in_steps, strict=True):
        new_machine()
        assert resume(lines) == state


def test_a_checkpoint_serves_the_next_day(resume, starts, monkeypatch):
    resume(20)
    starts.clear()
    monkeypatch.setattr(running, "date", SimpleNamespace(today=lambda: date(2099, 1, 1)))
    resume(24)
    assert starts
    assert 0 not in starts


@pytest.mark.parametrize(("old", "new"), [(5, 50), (5, 0.001), (5, None), (None, 5)])
def test_a_checkpoint_outlasts_a_change_of_the_budgets_amount(
    resume, plan, starts, new_machine, old, new
):
    resume(20, plan | {"budget_usd": old})
    starts.clear()
    state = resume(24, plan | {"budget_usd": new})
    assert (0 not in starts) == bool(old and new)
    assert state[-1][-1] == new
    new_machine()
    assert resume(24, plan | {"budget_usd": new}) == state


def test_a_plan_whose_criteria_have_another_order_gets_its_own_prompts(resume, plan, new_machine):
    turned = plan | {
        "tournament": plan["tournament"] | {"criteria": dict(reversed(CRITERIA.items()))}
    }
    before, after = resume(resume.lines - 5), resume(resume.lines - 5, turned)
    new_machine()
    assert before != after == resume(resume.lines - 5, turned)


def test_a_resume_refuses_an_edit_before_its_checkpoints_and_adds_nothing(resume, tmp_path):
    resume(20)
    with pytest.raises(LogDamaged, match="was changed"):
        resume(24, edit=lambda log: log.replace(b'"attempt":1', b'"attempt":2', 1))
    assert (tmp_path / "run" / "events.jsonl").read_bytes().count(b"\n") == 24


def test_the_checkpoint_of_a_log_that_was_replaced_is_passed_over(tmp_path):
    write_log(store := open_store(tmp_path / "run"), [*asked("a", work_id="1"), *asked("b")])
    LogWriter(store).close()
    shutil.rmtree(store.folder)
    write_log(store, [*asked("a", work_id="2"), *asked("b")])
    with LogWriter(store, begun=True) as writer:
        writer.append(asked("c", work_id="1"))
        with pytest.raises(PeerjuryError, match="already has an outcome"):
            writer.append(asked("d", work_id="2"))


@pytest.mark.parametrize("questions", [8, 104])
def test_a_pickled_state_brings_the_sparse_layout_that_would_be_computed(monkeypatch, questions):
    spec = {"questions_per_model": questions // 4, "judges_per_answer": 2, "bias_sample": 0.5}
    history = History(Plan.model_validate(engine.plan_for("http://x", 4, tournament=spec)))
    (design,) = history.designs
    monkeypatch.setattr(sparse, "_kept", {})
    computed = [sparse.sparse_slates(design, index) for index in range(110)]
    pickled = pickle.dumps(history)
    sparse._kept.clear()
    pickle.loads(pickled)
    assert [sparse.sparse_slates(design, index) for index in range(110)] == computed
    monkeypatch.delattr(sparse, "_layout")
    assert sparse.sparse_slates(design, questions - 1) == computed[questions - 1]


def test_one_reading_serves_states_that_stand_at_different_events(tmp_path):
    write_log(store := open_store(tmp_path / "run"), asked("a"))
    ahead, behind = Checkpoint(store, Seen()), Checkpoint(store, Seen())
    catch_up(store, ahead)
    append(store, asked("b"))
    catch_up(store, ahead, behind)
    assert ahead.state == behind.state == [1, 2, 3]


def test_following_takes_no_event_twice_after_a_reading_that_failed(tmp_path, monkeypatch):
    write_log(store := open_store(tmp_path / "run"), [*asked("a"), *asked("b")])
    failures, saved, save = [OSError()], threading.Event(), Checkpoint.save

    def take(seen, record):
        seen.append(record["seq"])
        if record["seq"] == 2 and failures:
            raise failures.pop()

    monkeypatch.setattr(Seen, "take", take)
    monkeypatch.setattr(Checkpoint, "save", lambda each: (save(each), saved.set()))
    monkeypatch.setattr(checkpointing, "_EVERY_S", 0.01)
    monkeypatch.setattr(checkpointing, "_LEAST_EVENTS", 1)
    with checkpointing.checkpointing(store, lambda: [Checkpoint(store, Seen())]):
        assert saved.wait(30)
    (checkpoint := Checkpoint(store, Seen())).load()
    assert (failures, checkpoint.state) == ([], [1, 2, 3])


def test_code_that_was_replaced_under_a_process_shares_no_checkpoint_with_it(monkeypatch):
    monkeypatch.setattr(checkpoints, "_LOADED_NS", 2**63)
    current = checkpoints._code.__wrapped__()
    monkeypatch.setattr(checkpoints, "_LOADED_NS", 1)
    assert checkpoints._code.__wrapped__() != current

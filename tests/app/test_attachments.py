"""Attachments reach everyone who answers or judges, and travel with the run."""

import base64
import hashlib
import json
import os
import shutil
import signal
import subprocess
import threading

import pytest

from peerjury.actors.engine import following
from peerjury.actors.protocols.sent_prompts import exact_prompts
from peerjury.app.checking import check_plan
from peerjury.app.exporting import export_tables
from peerjury.app.importing import import_files
from peerjury.app.package import export_package
from peerjury.app.running import run_plan
from peerjury.app.verifying import verify
from peerjury.events.attachments import staging
from peerjury.events.errors import BadInput
from peerjury.events.messages.types import Attachment
from peerjury.events.store import open_store
from peerjury.projections.cache import open_tables
from peerjury.projections.warnings.caveats import blocking_caveats
from peerjury.report.previews import Previews
from tests.support import COMMAND, cut_log, peerjury, records
from tests.support.attachments import data_url, files_in, image_part, pdf, picture, respond
from tests.support.engine import PRICE, saved, works_with_two_outcomes
from tests.support.mock import chat, error
from tests.support.runs import html_of, report_of

RED, BLUE, PAPER = picture("red"), picture("blue"), pdf()
FILES = {"red.png": RED, "paper.pdf": PAPER}
ROWS = [{"text": f"What is in {name[0]}?", "attachments": [name]} for name in FILES]


@pytest.fixture
def study(tmp_path, mock):
    mock.respond = respond
    for name, data in FILES.items():
        (tmp_path / name).write_bytes(data)

    class Study:
        folder, out = tmp_path, tmp_path / "run"

        def model(self, name, *roles):
            where = {"model": f"openai/{name}", "base_url": mock.url}
            return {"name": name, "roles": list(roles), "price": PRICE, **where}

        def table(self, rows):
            (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
            return str(tmp_path / "t.jsonl")

        def tournament(self, rows=ROWS, *more, **top):
            models = [*(self.model(n, "answer") for n in "ab"), self.model("j", "judge"), *more]
            section = {"questions": self.table(rows), "modes": ["blind"]}
            return {"models": models, "tournament": section, **top}

        def run(self, plan, out=None):
            return run_plan(plan, out or self.out, use_ray=False)

        def sent_to(self, model):
            return sorted(files_in(each.body) for each in mock.sent if each.body["model"] == model)

    return Study()


def stored(run):
    return sorted(each.read_bytes() for each in (run / "attachments").iterdir())


def test_contestants_and_judges_are_sent_each_questions_own(study):
    study.run(study.tournament([*ROWS, {"text": "And here?", "image": data_url(RED)}]))
    assert study.sent_to("a") == study.sent_to("b") == study.sent_to("j") == [[PAPER], [RED], [RED]]
    assert stored(study.out) == [PAPER, RED]
    assert base64.b64encode(RED) not in (study.out / "events.jsonl").read_bytes()
    assert len(records(study.out, "JudgmentCast")) == 3
    assert not blocking_caveats(open_tables(study.out))
    assert all(each.text for each in exact_prompts(study.out))


def test_jurors_and_arbiters_see_the_screenshots_in_a_trace(study):
    trace = [
        {"role": "user", "content": "Open the page."},
        {"role": "tool", "content": [image_part(data_url(BLUE))]},
        {"role": "assistant", "content": "Done."},
    ]
    row = {"question": "q", "image": "red.png", "model": "agent", "answer": trace}
    jury = {"items": study.table([row]), "rubric": "Is it right?", "scale": [1, 10]}
    models = [
        *(study.model(n, "judge") for n in ("harsh", "kind")),
        study.model("chief", "arbiter"),
    ]
    study.run({"models": models, "jury": jury | {"on_divergence": "arbiter"}})
    assert study.sent_to("harsh") == study.sent_to("chief") == [[RED, BLUE]]
    (verdict,) = report_of(study.out).verdicts
    assert verdict.settled_by == "arbiter"
    assert html_of(study.out).count(data_url(BLUE)) == 2  # In its case, and in the evidence.


def test_functions_are_given_attachments_and_may_return_them(study):
    (study.folder / "app.py").write_text(
        "def answer(row):\n"
        f"    assert row['attachments'] == [{data_url(RED)!r}] and row['text'] == 'What?'\n"
        "    assert row['image'] == 'red.png'\n"
        f"    shot = {image_part(data_url(BLUE))!r}\n"
        "    return [{'role': 'assistant', 'content': [shot, {'type': 'text', 'text': 'So.'}]}]\n"
        "def score(row):\n"
        "    return len(row['attachments'])\n"
    )
    functions = [
        {"name": name, "model": f"python/{study.folder}/app.py:{name}", "roles": [role]}
        for name, role in (("answer", "answer"), ("score", "judge"))
    ]
    study.run(study.tournament([{"text": "What?", "image": "red.png"}], *functions))
    assert study.sent_to("j") == [[RED, BLUE]]
    assert stored(study.out) == sorted([RED, BLUE])
    marks = open_tables(study.out).read("marks").to_pylist()
    scores = {each["model"]: each["score"] for each in marks if each["judge"] == "score"}
    assert scores == {"a": 1, "b": 1, "answer": 2}


def test_batches_carry_them_in_every_format(study, server, monkeypatch):
    monkeypatch.setattr(following, "FIRST_POLL_S", 0.002)
    serve, uploads = server.batches.serve, []

    def heard(scope, content):
        uploads.append(content)
        return serve(scope, content)

    monkeypatch.setattr(server.batches, "serve", heard)
    wires = {"ash": "openai", "birch": "anthropic", "cedar": "gemini"}
    models = [
        {"name": name, "model": f"{wire}/{name}", "base_url": server.url, "batch": True}
        for name, wire in wires.items()
    ]
    assert study.run(study.tournament() | {"models": models}).reason == "complete"
    calls = records(study.out, "CallRecorded")
    assert len(calls) == 12
    assert all(call["batch"] and "fault" not in call for call in calls)
    assert [b"".join(uploads).count(base64.b64encode(each)) for each in (RED, PAPER)] == [6, 6]


def test_a_resume_pays_for_the_rest_and_refuses_another_image(study, mock):
    study.run(plan := study.tournament())
    first_ballot = min(c["seq"] for c in records(study.out, "CallRecorded") if c["step"] == "judge")
    cut_log(study.out, first_ballot - 1)
    paid = len(records(study.out, "CallRecorded"))
    shutil.rmtree(study.out / "attachments")
    (study.folder / "red.png").write_bytes(BLUE)
    with pytest.raises(BadInput, match="attachments of '1' changed"):
        study.run(plan)
    (study.folder / "red.png").write_bytes(RED)
    mock.sent.clear()
    assert study.run(plan).reason == "complete"
    assert len(mock.sent) == 6 - paid
    assert study.sent_to("j") == [[PAPER], [RED]]


def test_nothing_is_sent_without_an_attachment_that_was_lost(study, mock):
    def lose_it(sent):
        (study.out / "attachments" / hashlib.sha256(RED).hexdigest()).unlink(missing_ok=True)
        return respond(sent)

    mock.respond = lose_it
    study.run(plan := study.tournament())
    assert study.sent_to("j") == [[PAPER]]
    assert {each["reason"] for each in records(study.out, "WorkFailed")} == {"attachment"}
    assert "is missing" in verify(study.out).problems[0].message
    mock.respond = respond
    assert study.run(plan).reason == "complete"
    assert study.sent_to("j") == [[PAPER], [RED]]


def test_packages_exports_and_later_runs_take_them_along(study, monkeypatch):
    study.run(study.tournament())
    for name in FILES:
        (study.folder / name).unlink()
    monkeypatch.setattr(staging, "_sources", {})  # As in another process.
    export_tables(open_tables(study.out), study.folder / "tables", "csv")
    import_files([study.folder / "tables"], study.folder / "imported")
    staging._sources.clear()
    again = {"models": [study.model("k", "judge")], "tournament": {"answers": [str(study.out)]}}
    study.run(again, study.folder / "again")
    assert {tuple(each) for each in study.sent_to("k")} == {(PAPER,), (RED,)}
    export_package(study.out, package := study.folder / "package")
    for name in ("imported", "again", "package"):
        assert stored(study.folder / name) == [PAPER, RED]
    assert verify(package).ok
    next((package / "attachments").iterdir()).write_bytes(BLUE)
    assert any("after it was written" in each.message for each in verify(package).problems)


def test_estimates_and_the_budget_count_their_tokens(study, mock):
    def tokens(rows):
        return check_plan(study.tournament(rows), offline=True).estimate.input_tokens

    bare = [{"text": row["text"]} for row in ROWS]
    assert tokens(ROWS) - tokens(bare) == pytest.approx(3 * (1120 + 6000), rel=0.01)
    plan = study.tournament(ROWS[1:], budget_usd=0.01)
    for model in plan["models"]:
        model["max_tokens"] = 100
    assert (study.run(plan).reason, mock.sent) == ("budget", [])
    plan["tournament"]["questions"] = study.table(bare[1:])
    assert study.run(plan, study.folder / "bare").reason == "complete"


def test_check_names_a_model_that_refuses_a_type_or_drops_it(study, mock):
    def picky(sent):
        if sent.body["model"] == "a" and PAPER in files_in(sent.body):
            return 400, error("Unsupported content type: file")
        return (200, chat(model="b")) if sent.body["model"] == "b" else respond(sent)

    mock.respond = picky
    result = check_plan(study.tournament(), offline=False)
    a, b, j = (each.probe for each in result.models)
    assert (a.ok, b.ok, j.ok, j.message) == (False, True, True, None)
    assert "did not take an attachment (application/pdf)" in a.message
    assert [each[:2] for each in result.warnings if "drop attachments" in each] == ["b:"]


def test_a_page_holds_only_safe_types_within_its_room(tmp_path):
    store, script = open_store(tmp_path), b"<svg onload='alert(1)'/>"
    listed = [(script, "image/svg+xml"), (RED, "image/png"), (BLUE, "image/png")]
    attachments = [
        Attachment(media_type=media_type, sha256=store.add_attachment(data), size=len(data))
        for data, media_type in listed
    ]
    previews = Previews(store, len(RED) + 10)(attachments)
    assert [each.url for each in previews] == [None, data_url(RED), None]
    assert "peerjury serve" in previews[2].problem


@pytest.mark.slow
def test_a_run_on_ray_is_killed_and_resumed(study, mock):
    images = [picture((n, 0, 0)) for n in range(12)]
    rows = [{"text": f"Shade {n}?", "image": data_url(each)} for n, each in enumerate(images)]
    plan, reached, killed = study.tournament(rows), threading.Event(), threading.Event()
    for model in plan["models"]:
        model["concurrency"] = 1

    def stall(sent):
        if len(mock.sent) > 10:
            reached.set()
            killed.wait()
        return respond(sent)

    mock.respond = stall
    arguments = ["run", saved(plan, study.folder), "--out", study.out]
    with subprocess.Popen([*COMMAND, *arguments], start_new_session=True) as driver:
        assert reached.wait(300)
        os.killpg(driver.pid, signal.SIGKILL)
    killed.set()
    peerjury(*arguments)
    assert len(records(study.out, "JudgmentCast")) == 12
    assert not works_with_two_outcomes(study.out)
    assert len(mock.sent) <= 36 + 3  # Each model had at most one call in flight.
    for sent in mock.sent:
        shade = int(json.dumps(sent.body).partition("Shade ")[2].partition("?")[0])
        assert files_in(sent.body) == [images[shade]]

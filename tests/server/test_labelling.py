"""The page of `label`, in Chromium, served by the real command."""

import re
import signal
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from peerjury.events.schema import AnswerGiven, QuestionAsked
from tests.support import COMMAND, records, write_log
from tests.support.runs import ANSWER, ballot, report_of

expect = pytest.importorskip("playwright.sync_api").expect

PANEL = {"aldermodel": 8.731, "birchmodel": 5.917}
SECRETS = [*PANEL, *map(str, PANEL.values()), "secretjudge", "secretreason", "secretid"]


@pytest.fixture
def run(tmp_path):
    """The panel prefers the model whose answers say that they are worth less."""
    events = []
    for number in range(15):
        name = f"secretid{number}"
        events.append(QuestionAsked(question=name, text=ANSWER, asker="aldermodel"))
        for model, worth in zip(PANEL, (3, 9), strict=True):
            text = f"I am {model}. Worth {worth + number % 2}."
            events.append(AnswerGiven(question=name, model=model, text=text))
        events.append(ballot(name, "secretjudge", PANEL, "secretreason"))
    return write_log(tmp_path / "aldermodel", events)


@contextmanager
def label(run, *options, stop=signal.SIGINT):
    command = [*COMMAND, "label", run, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(at[0] for line in server.stderr if (at := re.search(r"http\S+", line)))
        finally:
            server.send_signal(stop)
            assert "Traceback" not in server.stderr.read()


def worths(page):
    return [int(re.search(r"\d+", t)[0]) for t in page.locator(".answers .text").all_inner_texts()]


def press(page, *keys, then):
    if keys[0] in "abtx":
        expect(page.locator(".points :disabled")).to_have_count(0)
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#count")).to_contain_text(re.compile(f"^{then} of"))


def test_twenty_items_are_labelled_blind_by_keyboard_across_a_restart(run, visit):
    seen = []
    for done, stop in ((range(8), signal.SIGKILL), (range(8, 20), signal.SIGINT)):
        with label(run, *([] if done.start else ["-n", "20"]), stop=stop) as url:
            page, replies = visit(url, refusals=True), []
            page.on("response", lambda reply, replies=replies: replies.append(reply))
            seen.append(httpx.get(url).text)
            expect(page.locator("#count")).to_have_text(f"{done.start} of 20 labelled")
            expect(page.get_by_text(ANSWER)).to_be_visible()
            if done.start:
                press(page, "u", then=7)
                press(page, *str(worths(page)[0]), "Enter", then=8)
            else:
                press(page, "1", "1", "Enter", then=0)
                expect(page.get_by_role("alert")).to_have_text("Give a score from 1 to 10.")
            for count in done:
                seen.append(page.content())
                press(page, *str(worths(page)[0]), "Enter", then=count + 1)
            assert len(replies) > len(done)
            seen += [reply.text() for reply in replies]
            assert httpx.get(f"{url}/runs/1").status_code == 404
    expect(page.get_by_role("heading", level=1)).to_have_text("Done")
    assert [secret for secret in SECRETS if secret in "".join(seen)] == []
    assert len(records(run, "SampleDrawn")) == len(records(run, "LabelWithdrawn")) == 1
    assert report_of(run).findings[0].startswith("birchmodel is first by people's 20 labels")


def test_pairs_are_labelled_put_off_and_guarded(run, visit):
    with label(run, "-n", "4", "--ballot", "pairwise") as url:
        page = visit(url, refusals=True, viewport={"width": 360, "height": 640})
        main, first = page.locator("main"), records(run, "SampleDrawn")[0]["items"][0]["id"]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.keyboard.press("s")
        expect(main).not_to_have_attribute("data-item", first)
        for count in range(3):
            one, other = worths(page)
            press(page, "a" if one > other else "b", then=count + 1)
        expect(main).to_have_attribute("data-item", first)

        vote = {"item": first, "winner": "tie"}
        foreign = {"origin": "http://elsewhere.invalid"}
        assert httpx.post(f"{url}/labels", json=vote, headers=foreign).status_code == 403
        assert httpx.post(f"{url}/labels", json={"item": first, "score": 5}).status_code == 400
        assert httpx.post(f"{url}/labels", json=vote).status_code == 200
        press(page, "x", then=4)
        expect(page.get_by_role("alert")).to_contain_text("has a label already")
    *votes, tie = (each for each in records(run, "JudgmentCast") if each["role"] == "person")
    winners = [vote["marks"][vote["winner"] == "second"]["model"] for vote in votes]
    assert (winners, tie["winner"]) == (["birchmodel"] * 3, "tie")


def test_a_score_is_shown_typed_afresh_after_a_failure_and_undone_under_a_lower_n(tmp_path, visit):
    events = []
    for name in map(str, range(6)):
        events.append(QuestionAsked(question=name, text="A long question.\n" * 60))
        events.append(AnswerGiven(question=name, model="a", text="The answer."))
        events.append(ballot(name, "j", {"a": 5}))
    run = write_log(tmp_path / "run", events)
    with label(run, "-n", "6") as url:
        page = visit(url, refusals=True, viewport={"width": 1280, "height": 640})
        expect(page.get_by_text("The answer.")).to_be_in_viewport(ratio=1)
        page.route("**/labels", lambda route: route.abort(), times=1)
        press(page, "5", "Enter", then=0)
        expect(page.get_by_role("alert")).to_contain_text("may not be saved")
        for count, score in enumerate("567", 1):
            press(page, score, "Enter", then=count)
            expect(page.locator("#saved")).to_have_text(f"Last saved: {score}.")
    with label(run, "-n", "2") as url:
        page = visit(url)
        press(page, "u", then=2)
        expect(page.locator("#saved")).to_have_text("Withdrawn: 7.")
    given = [each for each in records(run, "JudgmentCast") if each["role"] == "person"]
    assert [each["marks"][0]["score"] for each in given] == [5, 6, 7]
    assert [each["label"] for each in records(run, "LabelWithdrawn")] == [given[-1]["seq"]]


def test_a_double_key_press_does_not_label_the_next_pair(run, visit):
    with label(run, "-n", "4", "--ballot", "pairwise") as url:
        page = visit(url)
        page.clock.install(time=0)
        page.clock.pause_at(1000)
        press(page, "a", then=1)
        page.keyboard.press("a")
        page.clock.run_for(500)
        press(page, "t", then=2)
        expect(page.locator("#saved")).to_have_text("Last saved: a tie.")
    votes = [each for each in records(run, "JudgmentCast") if each["role"] == "person"]
    assert [each["winner"] for each in votes] == ["first", "tie"]

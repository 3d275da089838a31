"""The served pages, over real HTTP and in Chromium."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from peerjury.events.store import open_store
from peerjury.events.writer import LogWriter
from peerjury.report.pages.evidence import PageBudget
from peerjury.server.pages import views
from tests.support import records, write_log
from tests.support.router import served
from tests.support.runs import contest, report_of

expect = pytest.importorskip("playwright.sync_api").expect

MODELS = ["ada", "bo", "cy", "di"]
DECISION = {"question": "refund", "model": "agent", "score": 40}


@pytest.fixture
def jury(made, tmp_path):
    return shutil.copytree(made["jury"], tmp_path / "jury")


def post(url, **request):
    return httpx.post(url, timeout=60, **request)


def decisions(run):
    return [each for each in records(run, "JudgmentCast") if each["role"] == "person"]


def test_a_growing_run_is_followed_without_losing_the_readers_place(tmp_path, visit):
    write_log(tmp_path, contest(MODELS, 8, categories=["art"]))
    with served([tmp_path]) as url:
        page = visit(url)
        page.get_by_label("Search").fill("of cy")
        question = page.locator('.question-view[data-key="q3"]')
        question.locator("summary").first.click()
        page.get_by_label("Search").focus()
        top = question.bounding_box()["y"]
        with LogWriter(tmp_path) as log:
            log.append(list(contest([*MODELS, "eve"], 4, prefix="r", categories=["law"])))
        expect(page.locator("#standings td a")).to_have_count(5)
        expect(page.locator("#categories svg").first).to_be_attached()
        assert question.bounding_box()["y"] == pytest.approx(top, abs=2)
        expect(question).to_have_attribute("open", "")
        page.keyboard.type(" on r2")
        expect(page.locator("#found")).to_contain_text("1 of 12 questions")
        page.close()


def test_rules_from_the_browser_rerank_and_a_bad_one_shows_its_message(made, visit):
    run = made["scores"]
    with served([run], token="secret") as url:
        page = visit(url, refusals=True, http_credentials={"username": "", "password": "secret"})
        figures = page.locator("#standings > .grid td.bounded b")
        page.locator("#rules-panel summary").click()
        page.get_by_role("combobox", name="Rank by").select_option("elo")
        expect(page.locator("#findings")).to_contain_text("under the rules rank_by: elo")
        page.get_by_label("Any other rule").fill("exclude: {models: [ada]}")
        page.get_by_text("Apply").click()
        wanted = report_of(run, rank_by="elo", exclude={"models": ["ada"]}).standings
        expect(figures).to_have_text([f"{row.elo.value:.0f}" for row in wanted])
        expect(page.locator("#standings")).to_contain_text("▲ 1")
        for text, message in (
            ("exclude: {judges: [adda]}", "Did you mean 'ada'?"),
            ("exclude_self: true\nrankby: elo", "The rules, line 2"),
        ):
            page.get_by_label("Any other rule").fill(text)
            page.get_by_text("Apply").click()
            expect(page.locator("#rules .problem")).to_contain_text(message)
        expect(figures).to_have_count(3)
        page.get_by_text("Reset").click()
        expect(figures).to_have_count(4)
        page.close()


def test_a_person_works_the_queue(jury, visit):
    with served([jury]) as url:
        page = visit(url, refusals=True)
        case = page.locator(".case", has_text="needs review")
        case.locator("summary").first.click()
        for label, value in (("Your score", "40"), ("Reason", "Wrong <b>sum"), ("Your name", "me")):
            case.get_by_label(label).fill(value)
        with LogWriter(jury):
            case.get_by_text("Decide").click()
            expect(case.locator(".problem")).not_to_be_empty()
        assert not decisions(jury)
        case.get_by_text("Decide").click()
        expect(page.locator(".case", has_text="settled by person")).to_contain_text("Wrong <b>sum")
        expect(case).to_have_count(0)
        page.close()
    (decision,) = decisions(jury)
    assert (decision["judge"], decision["marks"][0]["score"]) == ("me", 40)


def test_a_search_reaches_what_the_page_left_out(made, visit, monkeypatch):
    monkeypatch.setattr(views, "_PAGE_BUDGET", PageBudget(rows=220))
    with served([made["scores"]]) as url:
        page = visit(url)
        held = page.locator(".question-view").evaluate_all(
            "(all) => all.map((one) => one.dataset.key)"
        )
        absent = min({f"q{number}" for number in range(20)}.difference(held))
        page.get_by_label("Search").fill(f"of di to {absent}.")
        expect(page.get_by_text(f"Answer of di to {absent}.")).to_be_visible()
        page.close()


def test_several_runs_are_listed_and_compared_even_if_one_is_damaged(made, jury, visit):
    runs = [made["scores"], made["tournament"], jury]
    with served(runs) as url:
        (jury / "events.jsonl").write_bytes(b"{}\n")
        page = visit(url)
        expect(page.locator("main")).to_contain_text("The runs compared")
        expect(page.locator("tr", has_text="Unreadable")).to_contain_text("line 1")
        page.locator("main").get_by_role("link", name="tournament").click()
        expect(page.locator("h1")).to_have_text("3 models, judged by each other")
        page.close()


def test_another_site_cannot_post(made, jury, browser):
    with served([jury]) as url:
        address = f"{url}{views.ServedRun(open_store(jury)).address}/decisions"
        (other := jury / "other.html").write_text("<p>Another site</p>", encoding="utf-8")
        page = browser.new_page()
        page.goto(other.as_uri())
        with page.expect_response(address) as sent:
            page.evaluate(
                """([address, decision]) => fetch(address,
                    {method: 'POST', mode: 'no-cors', body: JSON.stringify(decision)}
                ).catch(() => {})""",
                [address, DECISION],
            )
        assert sent.value.status == 403
        page.close()
        assert post(address, json=DECISION, headers={"origin": "http://a.test"}).status_code == 403
        assert post(address, data=DECISION).status_code == 415
        assert not decisions(jury)
        assert post(address, json=DECISION, headers={"origin": url}).status_code == 200
    assert len(decisions(jury)) == 1


@pytest.mark.parametrize(
    ("route", "sent", "message"),
    [
        ("decisions", DECISION | {"score": 101}, "off this run's scale"),
        ("decisions", DECISION | {"score": True}, "score"),
        ("decisions", DECISION | {"question": "refnud"}, "Did you mean 'refund'?"),
        ("decisions", [], "malformed"),
        ("view", {"picked": {"rank_by": "luck"}}, "rank_by"),
        ("view", {"text": "a: ["}, "The rules, line 1"),
        ("view", {"search": {"text": 5}}, "malformed"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(jury, route, sent, message):
    with served([jury]) as url:
        answer = post(f"{url}{views.ServedRun(open_store(jury)).address}/{route}", json=sent)
    assert answer.status_code == 400 and message in answer.json()["error"]["message"]
    assert not decisions(jury)


def test_the_router_answers_while_a_page_is_being_computed(made, monkeypatch):
    begun, release, build = threading.Event(), threading.Event(), views.build_report

    def held(*arguments, **named):
        begun.set()
        release.wait(120)
        return build(*arguments, **named)

    monkeypatch.setattr(views, "build_report", held)
    with served([made["scores"]]) as url, ThreadPoolExecutor() as pool:
        page = pool.submit(httpx.get, url, timeout=120)
        try:
            assert begun.wait(60)
            assert httpx.get(f"{url}/v1/models", timeout=30).status_code == 200
            assert not page.done()
        finally:
            release.set()
        assert "judged by each other" in page.result().text


def test_the_menu_ranks_by_accuracy_and_checks_where_every_run_has_them(made, tmp_path, visit):
    rules = {"checks": {"not_ada": {"not_regex": "ada"}}}
    run = write_log(tmp_path / "run", contest(MODELS, 8), plan={"rules": rules})
    with served([run, made["scores"]]) as url:
        page = visit(url)
        options = page.locator("[name=rank_by] option")
        expect(options.last).to_have_text("accuracy")
        page.locator(".runs").get_by_role("link", name="run", exact=True).click()
        page.locator("#rules-panel summary").click()
        for label, title, last in (
            ("accuracy", "accuracy", "di"),
            ("passing not_ada", "pass rate", "ada"),
        ):
            page.get_by_role("combobox", name="Rank by").select_option(label=label)
            expect(page.locator("#standings h2")).to_have_text(f"Standings by {title}")
            expect(page.locator("#standings > .grid td.name a").last).to_have_text(last)
        page.close()

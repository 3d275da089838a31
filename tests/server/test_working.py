"""Reviewing, setting rules and following a run, in Chromium."""

import shutil
import signal
from urllib.parse import urlencode

import httpx
import psutil
import pytest

from peerjury.actors.engine.progress import BatchProgress, ModelProgress, Progress
from peerjury.app.progress_file import saving_progress
from peerjury.app.reviewing import decide
from peerjury.events.schema import AnswerGiven, BudgetReserved, QuestionAsked, RunStopped
from peerjury.events.store import open_store
from peerjury.events.writer import LogWriter
from peerjury.plans.loading import load_rules
from peerjury.projections.cache import open_tables
from peerjury.projections.comparing.comparison import compare
from peerjury.projections.report import build_report
from peerjury.report.wording import number
from peerjury.server.pages.views import ServedRun
from tests.support import cut_log, json_of, juries, peerjury, records, write_log
from tests.support.faults.trial import Trial, eventually
from tests.support.router import served
from tests.support.runs import contest, file_of, report_of

expect = pytest.importorskip("playwright.sync_api").expect

LONG = "step " * 5_000 + "THE LAST STEP"
HUGE = "word " * 110_000 + "THE VERY END"
SELECT = "getSelection().selectAllChildren(document.querySelector('h1'))"


def many_items(folder):
    """The jurors split on d0 to d69, and agree on s0 to s39."""
    events = [QuestionAsked(question="d1", turns=("Hello", "And then?"), context="The policy")]
    for name in [*(f"d{n}" for n in range(70)), *(f"s{n}" for n in range(40))]:
        text = {"d0": LONG, "d1": HUGE}.get(name, f"Trace of {name}")
        earlier = ("A first reply",) if name == "d1" else ()
        events.append(AnswerGiven(question=name, model="agent", text=text, earlier=earlier))
        low = 90 if name[0] == "s" else int(name[1:]) / 10
        events += [juries.said("a", low, question=name), juries.said("b", 90, question=name)]
    return juries.logged(folder, events)


@pytest.fixture
def jury(made, tmp_path):
    return shutil.copytree(made["jury"], tmp_path / "jury")


def card(page, question):
    return page.locator(f'.case[data-key="{question} agent"]')


def opened(page, question):
    card(page, question).locator("summary").first.click()
    return card(page, question)


def give(case, score, button="Decide"):
    case.get_by_label("Your score").fill(str(score))
    case.get_by_role("button", name=button).click()


def decisions(run):
    given = (each for each in records(run, "JudgmentCast") if each["role"] == "person")
    return [(each["question"], each["judge"], each["marks"][0]["score"]) for each in given]


@pytest.mark.slow
def test_every_item_can_be_read_whole_and_decided_under_one_name(tmp_path, visit):
    run = many_items(tmp_path)
    for at in range(38, 70):
        decide(run, f"d{at}", None, 50)
    with served([run]) as url:
        page = visit(url)
        expect(opened(page, "d0")).to_contain_text("THE LAST STEP")
        opened(page, "d5").get_by_label("Your name").fill("Ann")
        give(card(page, "d5"), 20)
        expect(page.locator("#confirmation")).to_contain_text("Saved: 20 for d5 by agent, as Ann.")
        expect(card(page, "d5")).to_contain_text("settled by person")
        expect(opened(page, "d9").get_by_label("Your name")).to_have_value("Ann")

        opened(page, "d1").get_by_role("link", name="Open the whole item").click()
        for text in ("The policy", "A first reply", "THE VERY END"):
            expect(card(page, "d1")).to_contain_text(text)
        page.get_by_role("link", name="Next in the queue").click()
        expect(card(page, "d0").get_by_label("Your name")).to_have_value("Ann")

        page.get_by_label("Show").select_option("decided")
        page.get_by_role("link", name="Next page").click()
        expect(page.locator("main")).to_contain_text("Items 31 to 33 of 33")
        give(opened(page, "d38"), 60)
        page.get_by_role("link", name="Change it").click()
        expect(card(page, "d38")).to_contain_text("Ann decided on 60")
        give(card(page, "d38"), 61)
        expect(card(page, "d38")).to_contain_text("Ann decided on 61")
        give(card(page, "d38"), 62)
        expect(card(page, "d38")).to_contain_text("Ann decided on 62")

        page.get_by_label("Item or model").fill("S9")
        page.keyboard.press("Enter")
        expect(card(page, "s9")).to_contain_text("settled by jury")
        give(opened(page, "s9"), 5)
        expect(card(page, "s9")).to_contain_text("settled by person")
        page.close()
    scores = [("d5", 20), ("d38", 60), ("d38", 61), ("d38", 62), ("s9", 5)]
    assert decisions(run)[32:] == [(item, "Ann", score) for item, score in scores]


def test_a_second_reviewer_is_told_before_replacing_the_first(jury, visit):
    with served([jury]) as url:
        page = visit(url, refusals=True)
        case = opened(page, "refund")
        case.get_by_label("Your score").fill("70")
        top = case.bounding_box()["y"]
        decide(jury, "refund", None, 40, "Wrong sum", "Bob")
        expect(case).to_contain_text("Bob decided on 40")
        assert case.bounding_box()["y"] == pytest.approx(top, abs=2)
        case.get_by_role("button", name="Decide").click()
        expect(case.locator(".problem")).to_contain_text("Bob has already decided this item, at 40")
        decide(jury, "refund", None, 45, None, "Cy")
        give(case, 70, "Replace it with mine")
        expect(case.locator(".problem")).to_contain_text("Cy has already decided")
        assert len(decisions(jury)) == 2
        give(case, 70, "Replace it with mine")
        expect(page.locator("#confirmation")).to_contain_text("Saved: 70")
        page.close()
    assert decisions(jury)[2:] == [("refund", "reviewer", 70)]
    said = peerjury("review", jury, "--question", "refund", "--score", 1, "--person", "Di").stderr
    assert "reviewer has already decided this item, at 70" in said and len(decisions(jury)) == 4


def test_a_tab_left_open_over_a_restart_writes_only_to_its_own_run(jury, tmp_path, visit):
    copy = shutil.copytree(jury, tmp_path / "elsewhere" / "jury")
    with served([jury]) as url:
        page = visit(url, refusals=True)
        page.goto(own := f"{url}{ServedRun(open_store(jury)).address}#verdicts")
        assert httpx.get(f"{url}/runs/1").status_code == 404
        case = opened(page, "refund")
    expect(page.locator("#pulse")).to_have_text("Not updating. The server does not answer.")
    port = httpx.URL(url).port
    with served([copy], port=port):
        give(case, 10)
        expect(case.locator(".problem")).to_contain_text("not served here")
        expect(page.locator("#pulse")).to_contain_text("not served here")
        assert httpx.get(own).status_code == 404
    with served([copy, jury], port=port):
        give(case, 10)
        expect(page.locator("#confirmation")).to_contain_text("Saved: 10")
        assert (len(decisions(jury)), decisions(copy)) == (1, [])
        # Moved, not deleted, since the server may be writing its cache in there.
        jury.rename(tmp_path / "earlier")
        juries.logged(jury, [juries.said("a", 1, question="refund")])
        give(opened(page, "refund"), 10)
        expect(case.locator(".problem")).to_contain_text("not served here")
        assert not decisions(jury)
        page.close()


def test_rules_live_in_the_address_and_reach_comparisons_and_a_file(tmp_path, visit):
    models = ["ada", "bo", "cy", "di"]
    runs = [write_log(tmp_path / str(count), contest(models, count)) for count in (6, 8)]
    with served(runs) as url:
        page = visit(url)
        rows = page.locator(
            "table", has=page.get_by_role("columnheader", name="8", exact=True)
        ).first
        rows = rows.locator("tbody tr")
        page.locator("#rules-panel summary").click()
        page.get_by_role("combobox", name="Rank by").select_option("elo")
        expect(page.locator("main")).to_contain_text("Under the rules rank_by: elo.")
        page.get_by_label("Any other rule").fill("exclude: {models: [ada]} # é & +")
        page.get_by_text("Apply").click()
        expect(rows).to_have_count(3)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        rules = load_rules(shutil.copy(download.value.path(), tmp_path / "rules.yaml"))
        assert rules.model_fields_set == {"rank_by", "exclude"}
        first = compare([(run.name, open_tables(run)) for run in runs], rules).models[0]
        expect(rows.first).to_contain_text(f"{number(first.values[1].value, '.0f')} (1)")

        page.reload()
        expect(rows).to_have_count(3)
        page.locator("main").get_by_role("link", name="8", exact=True).click()
        expect(page.locator("#findings .lead")).to_contain_text("exclude.models: [ada]")
        page.go_back()
        expect(rows).to_have_count(3)
        page.go_back()
        expect(rows).to_have_count(4)
        expect(page.locator("main")).to_contain_text("Under the rules rank_by: elo.")
        expect(page.locator("#rules select").first).to_have_value("elo")
        expect(page.locator("#rules textarea")).to_have_value("")

        page.goto(f"{url}/?{urlencode({'rules': 'exclude: {models: [adda]}'})}")
        expect(page.locator("#rules .problem")).to_contain_text("are not applied")
        expect(page.locator("#rules .problem")).to_be_visible()
        expect(rows).to_have_count(4)
        page.close()


@pytest.mark.slow
def test_an_audits_weights_survive_a_reload_and_make_a_rules_file(made, tmp_path, visit):
    page = visit(file_of(made["audit"]))
    page.get_by_role("slider", name="reasoning").fill("70")
    page.reload()
    expect(page.get_by_role("slider", name="reasoning")).to_have_value("70")
    with page.expect_download() as download:
        page.get_by_text("Download as rules").click()
    rules = load_rules(shutil.copy(download.value.path(), tmp_path / "weights.json"))
    assert rules.factor_weights["reasoning"] == pytest.approx(0.7)
    best = build_report(open_tables(made["audit"]), rules).audit.ranking[0]
    assert best.name != report_of(made["audit"]).audit.ranking[0].name
    expect(page.locator(".sliders li").first).to_contain_text(best.name)
    page.get_by_text("Back to the report's weights").click()
    assert "?" not in page.url


def test_the_state_is_true_and_unheard_items_wait_for_no_review(made, jury, visit):
    last_answer = records(jury, "AnswerGiven")[-1]["seq"]
    model = ModelProgress("editor", 3, 1, 15, 2, 0.5, 300, None)
    batch = BatchProgress("planner", "b1", "in progress", 5, 2, 120)
    with served([jury, made["scores"]]) as url:
        page = visit(url)
        expect(page.locator("tbody").first.locator(".badge")).to_have_text(["Finished", "Imported"])
        page.locator("main").get_by_role("link", name="jury").click()
        pulse, progress = page.locator("#pulse"), page.locator("#progress")
        expect(pulse).to_have_text("Finished")

        page.evaluate(SELECT)
        cut_log(jury, last_answer)
        with LogWriter(jury) as log:
            log.append([BudgetReserved(usd=0.1)])
        with saving_progress(open_store(jury)) as post:
            post(Progress((model,), 0.5, budget_usd=2))
            expect(pulse).to_have_text("Paused while text is selected")
            page.evaluate("getSelection().empty()")
            expect(pulse).to_have_text("Running")
            counts = "3 of 15 done, 1 failed, $0.5000 of $2.00 spent"
            expect(progress).to_have_text(f"{counts}, about 5 min left")
            expect(page.locator("#findings")).to_contain_text("The jury has yet to judge 5 items.")
            expect(page.locator(".case > summary .badge")).to_have_text(["not judged yet"] * 5)
            assert "for review" not in page.locator("main").inner_text()
            post(Progress((model,), 0.5, budget_usd=2, batches=(batch,)))
            expect(progress).to_contain_text("planner batch b1: in progress, 2/5 done, 2 min old")
        expect(pulse).to_have_text("Cut off")
        with LogWriter(jury) as log:
            log.append([RunStopped(reason="budget", message="Raise the budget.")])
        expect(pulse).to_have_text("Out of budget")
        expect(progress.locator("li").first).to_have_text(counts)
        expect(progress).to_contain_text("Raise the budget.")
        page.close()
    review = json_of("review", jury)
    assert (review["queue"], review["summary"]["pending"]) == ([], 5)


@pytest.mark.slow
def test_a_run_on_ray_is_followed_through_a_kill_to_its_end(tmp_path, visit):
    def let_go(until):
        """The provider stands still otherwise, so that a slow page cannot miss the run."""
        trial.provider.send_signal(signal.SIGCONT)
        eventually(lambda: until in (trial.out / "events.jsonl").read_bytes())
        trial.provider.send_signal(signal.SIGSTOP)

    with Trial(tmp_path, seed=1, questions=8, model={"concurrency": 1}) as trial:
        trial.start()
        eventually(trial.requests)
        let_go(b'"CallRecorded"')
        with served([trial.out]) as url:
            page = visit(url)
            pulse, progress = page.locator("#pulse"), page.locator("#progress")
            expect(progress).to_contain_text("of $5.00 spent, about")
            expect(pulse).to_have_text("Running")
            expect(page.locator(".marks")).to_have_count(0)
            assert trial.actors("Supervisor")
            let_go(b'"JudgmentCast"')
            expect(page.locator(".marks").first).to_be_attached(timeout=60_000)

            trial.started.update(psutil.Process(trial.driver.pid).children(recursive=True))
            trial.driver.kill()
            expect(pulse).to_have_text("Cut off", timeout=60_000)
            expect(progress).to_contain_text("of $5.00 spent")
            expect(progress).not_to_contain_text("left")

            trial.provider.send_signal(signal.SIGCONT)
            trial.start("--no-ray")
            trial.finish()
            expect(pulse).to_have_text("Finished", timeout=60_000)
            calls = sum("fault" not in call for call in records(trial.out, "CallRecorded"))
            expect(progress).to_contain_text(f"{calls} of {calls} done")
            expect(page.locator(".question-view")).to_have_count(24)
            page.close()


def test_typed_rules_are_downloaded_and_replayed_at_an_address_that_names_the_run(made, visit):
    with served([made["scores"]]) as url:
        page = visit(url, refusals=True)
        assert page.url == url + ServedRun(open_store(made["scores"])).address
        page.locator("#rules-panel summary").click()
        link = page.get_by_role("link", name="Download")
        for text, problem in (("", "nothing to download"), ("rankby: elo", "line 1")):
            page.get_by_label("Any other rule").fill(text)
            link.click()
            expect(page.locator("#rules .problem")).to_contain_text(problem)
        page.get_by_label("Any other rule").fill("exclude: {models: [ada]}")
        with page.expect_download() as download:
            link.click()
        assert "- ada" in download.value.path().read_text(encoding="utf-8")
        before = report_of(made["scores"]).standings[1].adjusted_score.value
        for words in ("passes from ada to bo", "bo stays first", number(before)):
            expect(page.locator("#replay")).to_contain_text(words)
        page.close()


def test_the_finder_searches_traces_reasons_and_reviewers(tmp_path, visit):
    run = many_items(tmp_path)
    decide(run, "d7", None, 50, "The sum is wrong", "Ingrid")
    with served([run]) as url:
        page = visit(url)
        page.goto(f"{page.url}/items")
        for words, item in (("a FIRST  reply", "d1"), ("sum is wrong", "d7"), ("ingrid", "d7")):
            page.get_by_label("Item or model").fill(words)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            expect(page.locator(".case")).to_have_attribute("data-key", f"{item} agent")
        page.close()

"""Runs compared, as text and as a page."""

import csv
from itertools import product

import pytest
from click.testing import CliRunner

from peerjury.app.reviewing import decide
from peerjury.cli import cli
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.projections.cache import open_tables
from peerjury.projections.comparing.comparison import compare
from peerjury.projections.comparing.gate import gate_of
from peerjury.projections.comparing.names import in_counting_order, short_names
from peerjury.projections.fitting import fitted
from peerjury.report.render.terminal import as_text
from peerjury.report.worst import worst_section
from peerjury.server.pages.app import front_address
from tests.report.test_browser import PHONE
from tests.report.test_reasons import TRACE
from tests.support import write_log
from tests.support.router import served
from tests.support.runs import ballot, file_of, report_of

expect = pytest.importorskip("playwright.sync_api").expect


def night(folder, fall=0, people=False):
    """`bot` loses `fall` points on every question, and two more on q5."""
    events = []
    for number in range(12):
        name = f"q{number}"
        scores = {"bot": 9 - fall - 2 * bool(fall and number == 5), "rival": 7 + number % 2}
        events.append(QuestionAsked(question=name, text=f"Question {number}?"))
        events += [
            AnswerGiven(question=name, model=model, text=f"<b>{model} in {folder.name} on {name}")
            for model in scores
        ]
        events.append(ballot(name, "judge", scores, f"Reason in {folder.name} on {name}."))
        if people:
            events.append(ballot(name, "ann", {"bot": 2 + number % 2, "rival": 9}, role="person"))
    return write_log(folder, events)


def compared(*runs):
    return compare([(str(run), open_tables(run)) for run in runs])


def printed(*arguments):
    done = CliRunner().invoke(cli, ["compare", *map(str, arguments)], env={"COLUMNS": "80"})
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    root = tmp_path_factory.mktemp("nights")
    return [night(root / f"nightly-{day:02}", 3 * (day > 28)) for day in range(1, 31)]


def test_thirty_runs_read_as_a_row_each_under_the_names_in_the_findings(nights):
    text = printed(*nights)
    rows = [line.split() for line in text.splitlines()]
    assert ["nightly-01", "9.00", "(1)", "7.50", "(2)"] in rows
    assert ["nightly-30", "5.83", "(2)", "7.50", "(1)"] in rows
    words = " ".join(text.split())
    assert "bot from nightly-01 to nightly-28, rival from nightly-29 to nightly-30" in words
    assert "bot nightly-30 Question 5? 9.00 to 4.00" in words
    assert str(nights[0].parent) not in text and max(map(len, text.splitlines())) <= 80


def test_a_new_first_place_within_the_noise_is_not_reported_as_a_change(nights, tmp_path):
    def close(name, ahead):
        scores = [{"bot": 5 + n % 4, "rival": 8 - n % 4} for n in range(12)]
        scores[0][ahead] += 1
        events = [ballot(f"q{n}", "judge", each) for n, each in enumerate(scores)]
        return write_log(tmp_path / name, events)

    found = compared(close("old", "bot"), close("new", "rival")).findings
    assert "First place differs, which may be chance: bot in old, rival in new." in found
    assert "First place differs: bot in" in " ".join(compared(nights[0], nights[-1]).findings)


def test_a_fall_in_the_trend_leads_to_both_answers_and_their_reasons(nights, tmp_path, visit):
    printed(*nights[-6:], "--out", tmp_path / "trend.html")
    page = visit((tmp_path / "trend.html").as_uri())
    expect(page.locator('[data-chart="trend"] svg a')).to_have_count(12)
    page.locator('[aria-label^="bot in nightly-30"]').click()
    first = page.locator(".contrast:visible").first
    expect(first.locator("summary")).to_have_text("Question 5?9.00 to 4.00")
    expect(first).to_be_in_viewport()
    sides = first.locator(".side-by-side > div").all()
    for side, run in zip(sides, ("nightly-25", "nightly-30"), strict=True):
        expect(side).to_contain_text(f"<b>bot in {run} on q5")
        expect(side).to_contain_text(f"Reason in {run} on q5.")
    assert sides[0].bounding_box()["y"] == sides[1].bounding_box()["y"]
    page.set_viewport_size(PHONE["viewport"])
    expect(page.locator('[data-chart="trend"] > div > svg')).to_have_attribute("width", "343")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_fall_shows_trials_tool_calls_and_checks_beside_an_unrelated_run(made, tmp_path, visit):
    def agent(name, broken):
        events = []
        for number, trial in product(range(8), (0, 1)):
            key = {"question": f"q{number}", "model": "bot", "trial": trial}
            said = {"text": "Sorry.", "messages": TRACE} if broken and trial else {"text": "Done."}
            given = ballot(f"q{number}", "j", {"bot": 9 - (5 + number % 2) * broken * trial})
            marks = (given.marks[0].model_copy(update={"trial": trial}),)
            events += [AnswerGiven(**key, **said), given.model_copy(update={"marks": marks})]
        rules = {"checks": {"no_apology": {"not_regex": "Sorry"}}}
        return write_log(tmp_path / name, events, plan={"rules": rules})

    printed(agent("old", False), made["battles"], agent("new", True), "--out", tmp_path / "c.html")
    page = visit((tmp_path / "c.html").as_uri())
    expect(page.locator("main")).to_contain_text("bot fell in new")
    page.locator('td a[href^="#fall"]').first.click()
    new = page.locator(".contrast:visible").first.locator(".side-by-side > div").last
    for words in ("Done.", "find_order", "No such order", "Failed the check no_apology, trial 1"):
        expect(new).to_contain_text(words)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_an_unrelated_run_changes_no_finding(nights, made, place):
    runs = [nights[0], nights[-1]]
    alone = compared(*runs)
    assert "bot fell in nightly-30" in alone.findings[0]
    runs.insert(place, made["battles"])
    found = compared(*runs)
    assert found.changes == alone.changes and set(alone.findings) < set(found.findings)


def test_served_runs_are_told_apart_and_have_one_winner_each(tmp_path, made, visit):
    runs = [night(tmp_path / "main" / "run"), night(tmp_path / "branch" / "run", people=True)]
    assert report_of(runs[1]).findings[0].startswith("rival is first by people's")
    with served([*runs, made["battles"]]) as url:
        page = visit(url)
        assert page.url == url + front_address([*runs, made["battles"]])
        page.reload()
        expect(page.locator(".runs a")).to_have_text(
            ["All runs", "main/run", "branch/run", "battles"]
        )
        expect(page.locator("main")).to_contain_text("bot in main/run, rival in branch/run")
        expect(page.locator("main")).to_contain_text("7.50 (1†)")
        expect(page.locator("main")).to_contain_text("rival is better than bot by people's labels")
        page.close()


def jury(folder):
    events = [
        ballot(f"q{number}", juror, {model: level + number % 3 + at}, role="juror")
        for number in range(12)
        for model, level in (("bot", 80), ("rival", 60))
        for at, juror in enumerate("jk")
    ]
    return write_log(
        folder, events, plan={"jury": {"rubric": "Is it right?"}}, kind="jury", scale=(0, 100)
    )


def test_review_decisions_give_a_run_one_winner_on_every_page(tmp_path, visit):
    runs = [jury(tmp_path / "before"), jury(tmp_path / "after")]
    for number in range(12):
        decide(runs[1], f"q{number}", "bot", 20 + number % 3, "It made that up.", "Ann")
    report, found = report_of(runs[1]), compared(*runs)
    assert (report.decision.winner, report.standings[0].model) == ("rival", "bot")
    assert [run.winners for run in found.runs] == [["bot"], ["rival"]]
    assert found.changes[0].change.value == pytest.approx(-60.5)
    side = printed(*runs, "--format", "html").partition("<h4>after")[2]
    assert side.index("Ann gave 20 (a person)") < side.index("j gave")
    own = visit(file_of(runs[1]))
    expect(own.locator(".findings")).to_contain_text("rival is better than bot")
    expect(own.locator("#standings td.name a").first).to_have_text("rival")
    with served(runs) as url:
        page = visit(url)
        for words in ("rival is better than bot", "bot in before, rival in after", "bot fell"):
            expect(page.locator("main")).to_contain_text(words)
        page.close()


def test_one_decision_moves_a_figure_by_its_share(tmp_path):
    runs = [jury(tmp_path / "before"), jury(tmp_path / "after")]
    decide(runs[1], "q0", "rival", 0.5)
    moved = {each.model: each.change.value for each in compared(*runs).changes}
    assert moved == pytest.approx({"bot": 0, "rival": -5})


def gated(run, baseline, candidate):
    return gate_of([(str(run), open_tables(run))], baseline, candidate, 10)


def test_the_gate_the_worst_answers_and_exports_count_review_decisions(tmp_path):
    run = jury(tmp_path / "run")
    assert gated(run, "rival", "bot").verdict == "pass"
    for number in range(12):
        decide(run, f"q{number}", "bot", 20 + number % 3, "It made that up.", "Ann")
    gate = gated(run, "rival", "bot")
    assert (gate.verdict, gate.candidate.mean) == ("fail", pytest.approx(21))
    assert "By the jurors alone, the verdict would be “pass”." in gate.warnings[-1]
    assert (gate.regressions[0].judge, gate.regressions[0].reason) == ("Ann", "It made that up.")

    # People lowered only this baseline, which earns the candidate nothing.
    gate = gated(run, "bot", "rival")
    assert gate.verdict == "fail" and "the verdict would be “pass”" in gate.warnings[-1]

    fits = fitted(open_tables(run))
    worst = as_text([worst_section(report_of(run), fits)])
    assert "bot on q0: (scored 20: It made that up.)" in worst and "rival" not in worst
    CliRunner().invoke(cli, ["export", str(run), "--format", "csv", "--out", str(tmp_path / "x")])
    rows = csv.DictReader((tmp_path / "x/standings.csv").read_text("utf-8-sig").splitlines())
    assert [(row["model"], row["rank"]) for row in rows] == [("rival", "1"), ("bot", "2")]
    decide(run, "q11", "rival", 50, "Too curt.", "Ann")
    explained = CliRunner().invoke(cli, ["explain", str(run), "rival"]).stdout
    assert explained.index("Question q11") < explained.index("Question q0")
    assert "Verdict: 50.00, as Ann decided: Too curt." in explained


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize(("fall", "verdict"), [(3, "inconclusive"), (0.2, "pass"), (-1, "pass")])
def test_no_gate_passes_what_peoples_labels_put_far_behind(tmp_path, runs, fall, verdict):
    events = []
    for n in range(40):
        level = 5 + n % 3
        events.append(ballot(f"q{n}", "j", {"old": level, "new": level + 1 + n % 2}))
        events.append(ballot(f"q{n}", "ann", {"old": level, "new": level - fall}, role="person"))
    logs = [(name, open_tables(write_log(tmp_path / name, events))) for name in "ab"[:runs]]
    gate = gate_of(logs, "old", "new")
    assert gate.verdict == verdict
    assert ("surely behind (2.9" in str(gate.warnings)) == (fall == 3)
    reverse = gate_of(logs, "new", "old")
    assert reverse.verdict == "fail"
    assert "surely ahead" in str(reverse.warnings) or fall != 3


def test_a_category_follows_review_decisions(tmp_path):
    asked = [QuestionAsked(question=f"q{n}", text=f"{n}?", category="ab"[n % 2]) for n in range(24)]
    events = [
        ballot(f"q{n}", "j", {"bot": 80 + n % 3, "rival": 60}, role="juror") for n in range(24)
    ]
    plan = {"jury": {"rubric": "Is it right?"}}
    run = write_log(tmp_path, [*asked, *events], plan=plan, kind="jury", scale=(0, 100))
    for number in range(24):
        decide(run, f"q{number}", "bot", 20 + number % 3)
    report = report_of(run)
    assert [each.leaders[0].model for each in report.categories] == ["rival", "rival"]
    assert [(each.model, each.losses) for each in report.head_to_head] == [("rival", 0)]


def test_a_model_that_stood_still_neither_rose_nor_fell(tmp_path):
    runs = [night(tmp_path / "before"), night(tmp_path / "after", fall=3)]
    said = " ".join(compared(*runs).findings)
    assert "bot fell in after, rival gained ground in after" in said
    assert "Without the others, the change in rival is within the noise." in said
    assert "rival lost ground in before" in " ".join(compared(*runs[::-1]).findings)


def test_falls_of_most_models_are_beyond_the_noise_and_the_survivors_is_not(tmp_path):
    def run(name, levels):
        events = [
            ballot(f"q{n}", "j", {m: level + (n + len(name)) % 2 for m, level in levels.items()})
            for n in range(13)
        ]
        return write_log(tmp_path / name, events)

    text = printed(run("old", dict.fromkeys("abc", 8)), run("next", {"a": 8, "b": 4, "c": 4}))
    changes, _, questions = text.partition("Changes since")[2].partition("Questions that fell")
    last = {row[0]: row[-1] for row in map(str.split, changes.splitlines()) if "next" in row}
    assert last == {"a": "relative", "b": "change", "c": "change"}
    assert "\nb " in questions and "\na " not in questions


def test_numbered_runs_from_a_shell_pattern_are_put_in_order(tmp_path):
    runs = [night(tmp_path / f"night-{day}", 3 * (day == 10)) for day in (8, 9, 10)]
    assert printed(*sorted(runs)) == printed(*runs)
    for chosen in (["v10", "v9"], ["v3", "v2", "v10"], ["a10", "a2", "b1"]):
        assert in_counting_order(chosen) == chosen


def test_short_names_are_distinct():
    given = ["runs/a/", "x/b", "y/b", "s3://bucket/c", "runs/a", "b"]
    assert short_names(given) == ["a", "x/b", "y/b", "c", "a (2)", "b"]

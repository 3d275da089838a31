"""A report opens with the result in plain words, for every kind of run."""

import random

import pytest
from click.testing import CliRunner

from peerjury.app.importing import import_files
from peerjury.app.running import run_plan
from peerjury.cli import cli
from peerjury.events.schema import AnswerGiven, QuestionAsked
from peerjury.report.overview import overview
from peerjury.report.printed import report_parts
from peerjury.report.render.terminal import as_text
from tests.support import ROOT, data, write_log
from tests.support.runs import ballot, battles, file_of, report_of


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared") / "run"
    run_plan(ROOT / "examples/compare.yaml", folder, use_ray=False)
    return folder


def opening(folder, **rules):
    return overview(report_of(folder, **rules)).findings


def priced(levels, questions=20):
    """Each model is given as its usual score and its price."""
    chance = random.Random(3)
    for number in range(questions):
        for model, (_, usd) in levels.items():
            yield AnswerGiven(question=f"q{number}", model=model, text="So.", cost_usd=usd)
        scores = {model: level + chance.uniform(-1, 1) for model, (level, _) in levels.items()}
        yield ballot(f"q{number}", "j", scores)


def test_the_short_report_has_the_decision_and_leaves_the_rest_to_all(compared):
    report = report_of(compared)
    short, full = (" ".join(as_text(report_parts(report, full=f)).split()) for f in (False, True))
    for said in (
        "large-strict is the best of the 5, and that is settled.",
        "on a scale of 1 to 10",
        "small-strict costs 94% less",
        "large-warm beats large-strict on tone",
        "Usual faults",
        "simulated/large You are Acme's support agent.",
        "Rubric: Judge as the customer would.",
    ):
        assert said in short and said in full
    for detail in ("Elo", "Could not be tested", "Failed calls", "Median latency (s)"):
        assert detail in full and detail not in short
    assert "large-strict leads large-warm by" in short and "is first by" not in full
    assert "Latency (s)" not in full and "--all" in short


def test_the_text_report_quotes_the_worst_answers(compared):
    text = CliRunner().invoke(cli, ["report", str(compared)]).stdout
    worst = text.partition("Worst answers\n")[2].partition("\n\n")[0]
    assert worst.count("\n- ") == 2 and worst.startswith("- small-warm on “")
    assert text.index("Usual faults") < text.index("Worst answers")


def test_an_open_result_says_what_would_settle_it_and_what_is_cheaper(tmp_path):
    write_log(tmp_path, priced({"big": (8, 0.01), "small": (7.6, 0.001), "tiny": (3, 0.0001)}))
    more = report_of(tmp_path).decision.more_questions
    headline, _, price, cheaper = opening(tmp_path)
    assert headline == (
        "big is ahead, but that is not settled: small could still be the best. "
        f"About {more:,} more questions would probably settle it, if the gap stays as it is."
    )
    assert price == "big costs $10.00 for 1,000 answers."
    assert cheaper.startswith("small costs 90% less ($1.00 for 1,000 answers), and may be just as")


def test_a_tie_names_no_winner(tmp_path):
    write_log(tmp_path, [ballot(f"q{n}", "j", {"a": 5 + n % 3, "b": 5 + n % 3}) for n in range(9)])
    assert opening(tmp_path)[0] == "No model is ahead: a and b are tied."


def test_one_contestant_gets_its_score_and_no_contest(tmp_path):
    write_log(tmp_path, priced({"bot": (7, 0.002)}))
    headline, price = opening(tmp_path)
    assert "on a scale of 1 to 10, over 20 questions. Over many more like them" in headline
    assert price == "bot costs $2.00 for 1,000 answers."


def test_accuracy_and_votes_are_said_in_their_own_terms(tmp_path):
    events = []
    for number in range(20):
        events.append(QuestionAsked(question=f"q{number}", text="Sum?", reference="4"))
        for model, right in (("a", 18), ("b", 5)):
            text = f"Final answer: {4 if number < right else 5}"
            events.append(AnswerGiven(question=f"q{number}", model=model, text=text))
    said = opening(write_log(tmp_path / "graded", events))[1]
    assert said == "On 20 questions, a gets 90.0% of the answers right, against 25.0% for b."
    battles(tmp_path / "votes")
    assert (
        "a has an Elo rating of" in opening(tmp_path / "votes", exclude={"judges": ["someone"]})[1]
    )


@pytest.mark.parametrize("lucky", [1, 2])
def test_a_few_lucky_questions_do_not_take_first_place(tmp_path, lucky):
    events = [
        ballot(f"q{n}", "j", {"a": 7 + n % 2, "b": 5, **({"new": 10} if n < lucky else {})})
        for n in range(20)
    ]
    report = report_of(write_log(tmp_path, events))
    assert [(row.model, row.rank, row.provisional) for row in report.standings] == [
        ("a", 1, False),
        ("b", 2, False),
        ("new", 3, True),
    ]
    assert report.standings[2].rank_interval == (1, 3) and not report.decision.clear
    assert "new could still be the best" in opening(tmp_path)[0]


def test_multivac_is_led_by_a_model_with_many_questions(tmp_path):
    import_files([data("multivac-sample") / "scores.csv"], tmp_path, scale=(0, 10))
    _, large, small, _ = opening(tmp_path)
    assert "first place goes to gpt_5_4, with 9.20 on 27 questions" in large
    assert "more than 3 questions, which is too few to name a best" in small


@pytest.mark.slow
def test_the_page_opens_with_the_decision_and_a_fault_leads_to_its_answers(compared, visit):
    expect = pytest.importorskip("playwright.sync_api").expect
    page = visit(file_of(compared), viewport={"width": 1280, "height": 800})
    expect(page.locator(".findings li").first).to_contain_text("large-strict is the best")
    table = page.locator("#standings table").first
    expect(table.locator("tbody tr").last).to_be_in_viewport()
    expect(table.locator("thead")).to_contain_text("Cost of 1,000 answers")
    expect(table.locator("thead")).not_to_contain_text("Elo")
    expect(page.locator("#setup")).to_contain_text("Be warm, and always offer a way forward.")
    expect(page.locator("#setup")).to_contain_text("Rubric: Judge as the customer would.")
    expect(table.locator("thead")).to_contain_text("Mean latency (s)")
    for words in ("Failed calls", "Median latency (s)"):
        expect(page.locator("#cost thead").first).to_contain_text(words)
    for words in ("scale of 1 to 10", "small-strict costs 94% less", "beats large-strict on tone"):
        expect(page.locator(".findings")).to_contain_text(words)
    for words in ("Elo", "Could not be tested"):
        expect(page.get_by_text(words).first).to_be_hidden()
    page.get_by_text("Every figure with its interval").click()
    expect(page.get_by_role("columnheader", name="Elo")).to_be_visible()
    row = page.locator("#weaknesses tr", has_text="small-warm").first
    row.get_by_role("link", name="hallucination").click()
    assert "model=small-warm&fault=hallucination" in page.url
    expect(page.locator("#evidence")).to_be_in_viewport()


@pytest.mark.parametrize(("stated", "usd"), [(2, None), (18, 0.001)])
def test_a_few_stated_prices_do_not_make_a_model_cheaper(tmp_path, stated, usd):
    def blanked(event):
        unknown = getattr(event, "model", "") == "small" and int(event.question[1:]) >= stated
        return event.model_copy(update={"cost_usd": None}) if unknown else event

    write_log(tmp_path, map(blanked, priced({"big": (8, 0.01), "small": (7.6, 0.001)})))
    assert report_of(tmp_path).tradeoffs[1].usd_per_answer == pytest.approx(usd)
    assert ("costs 90% less" in str(opening(tmp_path))) == bool(usd)


def unscored(events, model, lacks):
    """Take a model's scores off the ballots of the questions that `lacks` picks by number."""
    for event in events:
        if hasattr(event, "marks") and lacks(int(event.question[1:])):
            marks = tuple(mark for mark in event.marks if mark.model != model)
            event = event.model_copy(update={"marks": marks})
        yield event


@pytest.mark.parametrize(("lacking", "would_help"), [("big", False), ("small", True)])
def test_no_number_of_questions_settles_a_lead_within_the_unscored(tmp_path, lacking, would_help):
    events = priced({"big": (8, 0.01), "small": (7.7, 0.001)})
    write_log(tmp_path, unscored(events, lacking, lambda number: number % 4 == 0))
    found = report_of(tmp_path).decision
    assert (found.winner, found.clear, bool(found.more_questions)) == ("big", False, would_help)


def test_a_cheaper_rival_with_few_scores_says_so(tmp_path):
    events = priced({"big": (8, 0.01), "small": (7.7, 0.001), "tiny": (7, 0.01)})
    write_log(tmp_path, unscored(events, "small", lambda number: number > 2))
    assert opening(tmp_path)[-1].endswith(", though on only 3 questions.")


def test_several_models_without_scores_are_listed_with_their_counts(tmp_path):
    events = priced({"big": (8, 0.01), "small": (7.7, 0.001), "tiny": (7, 0.01)}, 60)
    events = unscored(events, "small", lambda number: number < 9)
    write_log(tmp_path, unscored(events, "tiny", lambda number: number > 52))
    said = "2 models have answers without a score: small (9), tiny (7). In all: 16 "
    assert said in str(report_of(tmp_path).warnings)


@pytest.mark.parametrize(("others", "count"), [("python/graders.py:score", [4]), ("openai/x", [])])
def test_functions_do_not_outvote_a_judges_flag(tmp_path, others, count):
    events = []
    for number in range(8):
        read = ballot(f"q{number}", "reader", {"bot": 5})
        flagged = read.marks[0].model_copy(update={"flags": ("made_up",) * (number % 2)})
        events.append(read.model_copy(update={"marks": (flagged,)}))
        events += [ballot(f"q{number}", judge, {"bot": 6}) for judge in "jk"]
    models = [{"name": judge, "model": others + judge, "roles": ["judge"]} for judge in "jk"]
    write_log(tmp_path, events, plan={"models": models})
    assert [each.count for each in report_of(tmp_path).weaknesses] == count


def test_a_jurys_headline_has_a_margin_of_error(tmp_path):
    events = [
        ballot(f"q{number}", juror, {"agent": 55 + 10 * number}, role="juror")
        for number in range(5)
        for juror in "jk"
    ]
    write_log(tmp_path, events, plan={"jury": {"rubric": "Right?"}}, kind="jury", scale=(0, 100))
    found = report_of(tmp_path).standings[0].adjusted_score
    assert opening(tmp_path)[0] == (
        "agent scores 75.0 on a scale of 0 to 100, over 5 items. "
        f"Over many more like them, expect {found.low:.1f} to {found.high:.1f}."
    )

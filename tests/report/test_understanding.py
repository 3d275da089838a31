"""What a reader takes from a page: that it is true, that it explains itself, and on a phone too."""

import re
from itertools import pairwise

import pytest

from peerjury.app.running import run_plan
from peerjury.projections.audit.sensitivity import Contest
from peerjury.projections.bias.effects import ModelEffect
from peerjury.projections.bias.report import Bias
from peerjury.report.render.terminal import as_text
from peerjury.report.topics.bias import bias_parts
from tests.support import ROOT, write_log
from tests.support.runs import ballot, contest, file_of, report_of

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"viewport": {"width": 375, "height": 700}}
UNFOLD = "document.querySelectorAll('details').forEach((fold) => fold.open = true)"
LLAMAS = [
    f"meta-llama/Llama-3.1-{size}-Instruct-{kind}"
    for size in ("8B", "70B", "405B")
    for kind in ("Turbo", "Lite", "FP8")
]
OFF_SCREEN = """(cells) => cells.filter((cell) => cell.getBoundingClientRect().right > innerWidth)
    .map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def llamas(tmp_path_factory):
    """Nine long names that differ little, with speeds and prices that put all on the front."""
    folder = tmp_path_factory.mktemp("llamas") / "run"
    write_log(folder, contest(LLAMAS, 4))
    return file_of(folder)


@pytest.fixture(scope="module")
def audit(made):
    return file_of(made["audit"])


@pytest.fixture(scope="module")
def look_alike(tmp_path_factory):
    folder = tmp_path_factory.mktemp("look-alike") / "run"
    run_plan(ROOT / "examples/audit-look-alike.yaml", folder, use_ray=False)
    return file_of(folder)


@pytest.mark.slow
def test_every_tipping_point_tips_its_own_slider(audit, visit):
    page = visit(audit)
    said = r"(.+) would win if the weight of (\w+) went \w+ from \d+% to (\d+)%"
    winner, factor, weight = re.search(said, page.locator(".findings").inner_text()).groups()
    claims = [(factor, weight, winner)]
    for row in page.locator("#weights tbody tr").all():
        factor, _, *ways = row.locator("td").all_inner_texts()
        claims += [(factor, *way.split("%: ")) for way in ways if way != "–"]
    assert len(claims) > 3
    for factor, weight, winner in claims:
        page.get_by_text("Back to the report's weights").click()
        page.get_by_role("slider", name=factor).fill(weight)
        expect(page.locator(".sliders [role=status]")).to_contain_text(f"weights: {winner}.")


def test_a_tipping_point_is_rounded_neither_onto_a_tie_nor_into_a_third_targets_win():
    def up(**points):
        points = {name: dict(zip("xy", each, strict=True)) for name, each in points.items()}
        tip = Contest(points, {"x": 0.2, "y": 0.8}).tipping_points()[0]
        return tip.winner, tip.past

    assert up(a=(0, 100), b=(100, 0)) == ("b", 0.51)
    assert up(a=(0, 99), b=(50, 50), c=(100.5, 0)) == ("b", 0.495)


def test_the_identity_table_lists_everyone_whom_the_warning_names(audit, visit):
    page = visit(audit)
    warning = page.locator(".warning", has_text="look-alike")
    expect(warning).to_contain_text("Albatross and Rook rated a look-alike")
    rows = page.locator("#identity tr", has=page.locator(".badge", has_text="substituted"))
    expect(rows.locator("a")).to_have_text(["Albatross", "Rook"])
    expect(rows.last).to_contain_text("Cited the right name, but the figures are those of")


def test_the_example_of_a_look_alike_has_another_winner_under_each_reading(look_alike, visit):
    page = visit(look_alike)
    expect(page.locator(".findings")).to_contain_text("Tern 1.5 comes first")
    warning = page.locator(".warning", has_text="look-alike")
    expect(warning).to_contain_text("Counting them would put Rook 5 first")
    tern = page.locator("#identity table").last.locator("tr", has_text="Tern 1.5")
    expect(tern.locator("td:nth-child(even)")).to_have_text(["1", "3"])


def test_arbiters_totals_stand_by_name_beside_the_panels(made, audit, visit):
    section = visit(audit).locator("#arbiters")
    table = section.locator("table").first
    expect(table.locator("th")).to_contain_text(["Panel", "Dodo", "Owl"])
    for each in report_of(made["audit"]).audit.ranking:
        panel = table.locator("tr", has_text=each.name).locator("td").nth(3)
        expect(panel).to_have_text(f"{each.score:.1f} ({each.rank})")
    assert "open-aviary/" not in section.inner_text()


def test_biases_come_largest_first_and_say_what_they_are(tmp_path, visit):
    models, events = [f"m{at}" for at in range(12)], []
    for number in range(12):
        turned = models[number:] + models[:number]
        for at, judge in enumerate(models):
            scores = {model: 5 + (number + n * at) % 3 / 10 for n, model in enumerate(turned)}
            scores[judge] += (1.5 + at / 4) * (at < 7)
            events.append(ballot(f"q{number}", judge, scores))
    write_log(tmp_path / "run", events)
    page = visit(file_of(tmp_path / "run"))
    finding = page.locator("#more-findings li", has_text="self bias")
    expect(finding).to_have_text(re.compile(r"m6 \+.*m5 \+.*m4 \+.* and 4 more\."))
    section = page.locator("#bias")
    expect(section.locator("table").first.locator("a")).to_contain_text(["m6", "m5", "m4"])
    for words in (
        "2 more cases of self bias",
        "Scores run from 1 to 10",
        "Self bias: found in 7 of 12",
        "Raw is the score that it gave its own answers, less what the others gave",
        "Corrected removes its leniency",
        "Tested and not found: pairs that favour each other",
        "Position bias: could not be tested",
        "name bias (there are no named ballots)",
    ):
        expect(section).to_contain_text(words)


def test_the_average_home_advantage_is_given_with_its_interval(made, visit):
    mean = report_of(made["scores"]).bias.home_average
    expect(visit(file_of(made["scores"])).locator("#bias")).to_contain_text(
        f"average home advantage is {mean.value:+.2f} [{mean.low:+.2f}, {mean.high:+.2f}] points"
    )


@pytest.mark.parametrize("low", [0.1, -0.1])
def test_an_interval_without_zero_that_is_not_found_says_why(low):
    effect = ModelEffect(2, 0.5, low, 0.9, 0.2, False, 20, "m")
    text = " ".join(as_text(bias_parts(Bias(self=[effect]))).split())
    assert ("not found †" in text) == ("† Its interval leaves out zero" in text) == (low > 0)


def test_on_a_phone_a_heat_map_keeps_its_rows_names_and_they_differ(llamas, visit):
    heat = visit(llamas, **PHONE).locator("#head-to-head [data-chart=heat]")
    names = heat.locator('[aria-label="y-axis tick label"] text')
    expect(names).to_have_count(len(LLAMAS))
    assert heat.evaluate("(map) => (map.scrollLeft = 1000, map.scrollLeft)") > 50
    assert min(name.bounding_box()["x"] for name in names.all()) >= 15
    for short, whole in zip(names.all_text_contents(), LLAMAS, strict=True):
        *_, size, _, kind = whole.split("-")
        assert size in short and kind in short and len(short) < len(whole)


def test_names_stay_apart_however_little_room_there_is(llamas, visit):
    names = [*LLAMAS, "GPT 4", "GPT 4 Turbo", "x" * 50 + "a", "x" * 50 + "b", "a-b", "a_b", "", "-"]
    page = visit(llamas)
    for room in (0, 60, 120):
        labels = page.evaluate("([names, room]) => fitted(names, room).labels", [names, room])
        assert len(set(labels)) == len(names)
    assert page.evaluate("(names) => fitted(names, 1000).labels", names) == names


def test_on_a_phone_places_and_the_whole_front_are_in_sight(llamas, visit):
    page = visit(llamas, **PHONE)
    places = page.locator("#standings th", has_text="Places")
    assert places.count() == 1 and places.evaluate_all(OFF_SCREEN) == []
    front = page.locator("#tradeoffs figure").first
    filled = front.locator('circle[fill="var(--accent)"]')
    tips = filled.evaluate_all("(dots) => dots.map((dot) => dot.ariaLabel)")
    assert len(tips) > 5 and all(tip.split("\n")[0] in front.inner_text() for tip in tips)


@pytest.mark.parametrize("kind", ["audit", "jury"])
def test_on_a_phone_no_reason_is_read_sideways(made, visit, kind):
    page = visit(file_of(made[kind]), **PHONE)
    page.evaluate(UNFOLD)
    reasons = page.locator("td.running")
    assert reasons.count() and reasons.evaluate_all(OFF_SCREEN) == []


def test_on_a_phone_the_labels_of_an_axis_do_not_run_together(made, visit):
    labels = visit(file_of(made["battles"]), **PHONE).locator("#standings [data-chart=axis] text")
    boxes = [label.bounding_box() for label in labels.all()]
    assert boxes and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))


def test_whatever_a_heat_maps_tip_says_is_in_its_table(made, visit):
    page = visit(file_of(made["scores"]))
    page.evaluate(UNFOLD)
    for section in ("categories", "head-to-head", "judges"):
        figure = page.locator(f"#{section} figure:has(.matrix)")
        tips = figure.locator("rect[aria-label]").evaluate_all("(a) => a.map((x) => x.ariaLabel)")
        cells = figure.locator("td:has(a)").all_inner_texts()
        assert cells and [tip.split("\n")[1:] for tip in tips] == [c.split("\n") for c in cells]
        assert all("\n" in cell for cell in cells)


def test_the_theme_survives_a_reload(made, visit):
    page = visit(file_of(made["empty"]), color_scheme="light")
    page.get_by_text("Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 26)")

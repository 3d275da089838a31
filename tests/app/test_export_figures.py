"""The standings as CSV, LaTeX and SVG say what the report says, and names stay text."""

import csv
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from peerjury.projections.statistics.estimate import Estimate
from peerjury.report.wording import interval, places
from tests.support.imports import command, imported, result, saved

SIMULATED = Path(__file__).parents[1] / "formats/2/tournament"
NAMES = ["=1+1", r"\input{x} 50% a_b & $c# ^~", "<script>alert(1)</script>", "[2pt]--é"]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    rows = [
        {"question": q, "judge": judge, "model": name, "score": level + (q + at) % 3}
        for q in range(30)
        for judge in "jk"
        for at, (name, level) in enumerate(zip(NAMES, (8, 5, 5.1, 2), strict=True))
    ]
    imported(folder, rows, name="scores.jsonl")
    return folder / "run"


def exported(run, folder, form, *options):
    command("export", run, "--format", form, "--out", folder / form, *options)
    return folder / form


def texts(path):
    return [each.text for each in ElementTree.parse(path).iter(f"{SVG}text")]


def test_csv_has_the_standings_and_the_folder_still_imports(run, tmp_path):
    folder, standings = exported(run, tmp_path, "csv"), result("report", run)["standings"]
    rows = list(csv.DictReader((folder / "standings.csv").read_text("utf-8").splitlines()))
    assert [row["model"] for row in rows] == ["'=1+1", NAMES[2], NAMES[1], NAMES[3]]
    for row, expected in zip(rows, standings, strict=True):
        assert [int(row["best_rank"]), int(row["worst_rank"])] == expected["rank_interval"]
        assert float(row["adjusted_score_low"]) == expected["adjusted_score"]["low"]
    assert rows[1]["best_rank"] != rows[1]["worst_rank"]
    for name, paths in (("folder", [folder]), ("files", folder.glob("*.csv"))):
        assert not result("import", *paths, "--out", tmp_path / name)["warnings"]
        assert result("report", tmp_path / name)["standings"] == standings


def test_rules_change_the_standings(run, tmp_path):
    rules = saved(tmp_path, "rank_by: win_rate", "rules.yaml")
    for form, name, said in (
        ("csv", "standings.csv", '"win_rate",'),
        ("latex", "standings.tex", "by win rate"),
    ):
        lines = (exported(run, tmp_path, form, "--rules", rules) / name).read_text("utf-8")
        assert said in lines.split("\n", 1)[1]


def test_latex_has_intervals_and_places_and_escapes_names(run, tmp_path):
    table = (exported(run, tmp_path, "latex") / "standings.tex").read_text("utf-8")
    for row in result("report", run)["standings"]:
        assert interval(Estimate(**row["adjusted_score"])) in table
    assert r"2\textendash{}3" in table and "simulated" not in table.lower()
    assert r"\textbackslash{}input\{x\} 50\% a\_b \& \$c\#" in table


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_a_package(run, tmp_path):
    folder = exported(run, tmp_path, "latex")
    paper = r"\documentclass{article}\begin{document}\input{standings}\end{document}"
    latex = ["pdflatex", "-halt-on-error", "-no-shell-escape", saved(folder, paper, "paper.tex")]
    done = subprocess.run(latex, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout


def test_svg_draws_each_interval_to_one_scale_and_keeps_names_as_text(run, tmp_path):
    folder, standings = exported(run, tmp_path, "svg"), result("report", run)["standings"]
    assert set(NAMES) <= set(texts(folder / "head-to-head.svg"))
    shown = texts(folder / "standings.svg")
    assert {*NAMES, *(places(row["rank_interval"]) for row in standings)} <= set(shown)
    chart = ElementTree.parse(folder / "standings.svg")
    tick = {each.text: float(each.get("x")) for each in chart.iterfind(f"{SVG}text[@text-anchor]")}
    bands = chart.findall(f"{SVG}line[@stroke-opacity]")
    for band, row in zip(bands, standings, strict=True):
        ends = [
            4 + 2 * (float(band.get(x)) - tick["4"]) / (tick["6"] - tick["4"]) for x in ("x1", "x2")
        ]
        score = row["adjusted_score"]
        assert ends == pytest.approx([score["low"], score["high"]], abs=0.01)


def test_every_file_of_a_simulated_run_says_so(tmp_path):
    run = shutil.copytree(SIMULATED, tmp_path / "run")
    files = [*exported(run, tmp_path, "svg").iterdir(), *exported(run, tmp_path, "latex").iterdir()]
    assert {"standings.svg", "tradeoffs.svg", "standings.tex"} <= {file.name for file in files}
    assert all("(simulated)" in file.read_text("utf-8") for file in files)
    table = (exported(run, tmp_path, "csv") / "standings.csv").read_text("utf-8")
    assert {row["simulated"] for row in csv.DictReader(table.splitlines())} == {"true"}


def test_only_an_earlier_export_is_replaced(run, tmp_path):
    exported(run, tmp_path, "latex")
    folder = exported(run, tmp_path, "latex")
    saved(folder, "Mine.", "paper.tex")
    done = command("export", run, "--format", "latex", "--out", folder, status=2)
    assert "left alone" in done.output and (folder / "paper.tex").read_text() == "Mine."

"""What short commands leave unloaded, and that their shortcuts change no result."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import peerjury
from peerjury.events.plan.plan import Plan
from peerjury.projections.cache import open_tables
from peerjury.projections.excerpt import excerpt_of
from peerjury.projections.fitting import fitted, one_thread
from peerjury.projections.statistics import fits, grouped

SCORES = Path(__file__).parents[2] / "examples" / "scores.csv"
LISTING = """
import atexit, sys
from peerjury.cli import main
try:
    main()
finally:
    atexit.register(lambda: print(*sys.modules, file=sys.stderr))
"""
HEAVY = {
    *("scipy.linalg", "scipy.sparse.linalg", "scipy.sparse.csgraph", "scipy.stats", "networkx"),
    *("pandas", "pyarrow._s3fs", "jinja2", "yaml", "rich._emoji_codes", "dotenv", "httpx", "ray"),
    *(f"peerjury.projections.{name}" for name in ("arbiters", "audit", "jury", "truth.report")),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return peerjury.import_tables(SCORES, tmp_path_factory.mktemp("small") / "run")


@pytest.mark.parametrize(
    ("line", "status", "shown", "also"),
    [
        ("report", 0, "Standings", set()),
        (
            "gate --baseline alder --candidate birch",
            4,
            "Inconclusive",
            {"peerjury.projections.report"},
        ),
    ],
)
def test_a_small_run_needs_no_heavy_module(run, line, status, shown, also):
    command = [sys.executable, "-c", LISTING, *line.split(), run.path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    loaded = set(done.stderr.split())
    assert done.returncode == status and shown in done.stdout and "numpy" in loaded
    assert not loaded & (HEAVY | also)


def test_the_gate_quotes_what_the_report_says(run):
    with one_thread():
        excerpt = excerpt_of(fitted(open_tables(run.path)))
    report = run.report()
    assert excerpt.warnings
    assert vars(excerpt) == {name: getattr(report, name) for name in vars(excerpt)}


def test_an_imports_plan_is_the_default_one(run):
    assert open_tables(run.path).plan == Plan()


@pytest.mark.parametrize("seed", range(30))
def test_small_fits_equal_scipys(seed, monkeypatch):
    chance = np.random.default_rng(seed)
    size, rows = chance.integers(1, 12), chance.integers(1, 60)
    links, present = chance.random((size, size)) < 0.2, chance.random(size) < 0.8
    values, loading = chance.normal(5, 2, rows), chance.uniform(0.5, 2, rows) if seed % 2 else None
    group, stratum = chance.integers(size, size=rows), chance.integers(20, size=rows)

    def found():
        offsets = grouped.offsets(values, group, size, stratum, loading)
        return np.append(offsets, fits.components(links, present))

    direct = found()
    monkeypatch.setattr(fits, "_FEW_MODELS", 0)
    monkeypatch.setattr(grouped, "_FEW_GROUPS", 0)
    assert direct == pytest.approx(found(), abs=1e-6)

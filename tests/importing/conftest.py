import pytest

from peerjury.running import run_plan
from tests.support import ROOT


@pytest.fixture(scope="session")
def tournament(tmp_path_factory):
    """A simulated run with labs, which a fifth model joined later, so that it has anchors."""
    run = tmp_path_factory.mktemp("tournament") / "run"
    models = [
        {
            "name": name,
            "model": f"simulated/m{n}",
            "lab": f"lab{n // 2}",
            "simulated": {"quality": 8 - n},
        }
        for n, name in enumerate(["alder", "birch", "../Cedar", "../cedar", "elm"])
    ]
    for count in (4, 5):
        plan = {"models": models[:count], "tournament": {"questions_per_model": 1}}
        run_plan(plan, run, use_ray=False)
    return run


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    run = tmp_path_factory.mktemp("audit") / "run"
    run_plan(ROOT / "examples" / "audit.yaml", run, use_ray=False)
    return run

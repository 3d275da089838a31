from pathlib import Path

import peerjury

PLAN = Path(__file__).with_name("plan.yaml")


def test_the_app_meets_its_requirements(tmp_path):
    run = peerjury.run(PLAN, tmp_path / "run", use_ray=False)
    peerjury.gate(run).assert_passed()

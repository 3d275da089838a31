"""Write the current format's fixtures: `python -m tests.formats.make`.

Run it once the format is final, just before its release. The plans are those of format 1.
"""

import json
import shutil
from pathlib import Path

import yaml

import peerjury
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.importing import import_files
from peerjury.app.running import arbitrate, run_plan
from peerjury.events.schema import FORMAT
from tests.support.imports import SCORES

HERE = Path(__file__).parent
KINDS = ("tournament", "audit", "jury")
COUNTS = ("questions", "scores", "matches", "failed_answers", "failed_ballots", "invalid_scores")


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for source in (*(HERE / "1").glob("*.yaml"), HERE / "1" / "traces.jsonl"):
        shutil.copy(source, folder)
    with SimulatedServer({}) as search:
        path = folder / "tournament.yaml"
        plan = yaml.safe_load(path.read_bytes())
        plan["search"]["base_url"] = search.url
        path.write_text(yaml.safe_dump(plan, sort_keys=False), "utf-8")
        for kind in KINDS:
            run_plan(folder / f"{kind}.yaml", folder / kind, use_ray=False)
    for kind in ("tournament", "audit"):
        arbitrate(folder / kind, folder / "arbiters.yaml", use_ray=False)
    (folder / "scores.csv").write_text(SCORES, "utf-8")
    import_files([folder / "scores.csv"], folder / "import")
    expected = {kind: lasting(folder / kind) for kind in (*KINDS, "import")}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", "utf-8")
    for cache in folder.glob("*/cache"):
        shutil.rmtree(cache)
    for lock in folder.glob("*/.*"):
        lock.unlink()


def lasting(run):
    """Return the figures that no better method would change."""
    report = peerjury.open_run(run).report().to_dict()
    return {
        **{key: report[key] for key in ("kind", "seq", "simulated", "scale", "stopped")},
        "cost": {key: report["cost"][key] for key in ("usd", "known_usd", "calls")},
        "coverage": {key: report["coverage"][key] for key in COUNTS},
    }


if __name__ == "__main__":
    make(HERE / str(FORMAT))

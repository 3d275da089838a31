"""Write the current format's fixtures: `python -m tests.formats.make`.

Run it once the format is final, just before its release. The plans are those of format 1, and
those in `plans/`. Between them, the runs hold every kind of event.
"""

import json
import shutil
from itertools import cycle
from pathlib import Path

import yaml

import peerjury
from peerjury.actors.simulator.server import SimulatedServer
from peerjury.app.importing import import_files
from peerjury.app.labelling.session import labelling
from peerjury.app.running import arbitrate, run_plan
from peerjury.events.packed import FEWEST_PACKED
from peerjury.events.schema import FORMAT
from tests.support import ROOT
from tests.support.attachments import picture
from tests.support.imports import SCORES

HERE = Path(__file__).parent
KINDS = ("tournament", "audit", "jury", "agent")
COUNTS = ("questions", "scores", "matches", "failed_answers", "failed_ballots", "invalid_scores")


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for source in (*(HERE / "1").glob("*.yaml"), HERE / "1" / "traces.jsonl"):
        shutil.copy(source, folder)
    shutil.copytree(HERE / "plans", folder, dirs_exist_ok=True)
    (folder / "kettle.png").write_bytes(picture())
    once = yaml.safe_load((folder / "agent.yaml").read_bytes())
    once["tournament"]["trials"] = 1  # The plan itself then resumes this run.
    (draft := folder / "draft.yaml").write_text(yaml.safe_dump(once), "utf-8")
    run_plan(draft, folder / "agent", use_ray=False)
    draft.unlink()
    with SimulatedServer({}) as search:
        path = folder / "tournament.yaml"
        plan = yaml.safe_load(path.read_bytes())
        plan["search"]["base_url"] = search.url
        path.write_text(yaml.safe_dump(plan, sort_keys=False), "utf-8")
        for kind in KINDS:
            run_plan(folder / f"{kind}.yaml", folder / kind, use_ray=False)
    for kind in ("tournament", "audit"):
        arbitrate(folder / kind, folder / "arbiters.yaml", use_ray=False)
    arbitrate(folder / "jury", folder / "debate.yaml", use_ray=False)
    label(folder / "tournament")
    (folder / "scores.csv").write_text(SCORES, "utf-8")
    import_files([folder / "scores.csv"], folder / "import")
    import_files([ROOT / "examples" / "battles.csv"], folder / "import-battles")
    import_packed(folder / "import-battles")
    runs = (*KINDS, "import", "import-battles")
    expected = {kind: lasting(folder / kind) for kind in runs}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", "utf-8")
    for cache in (*folder.glob("*/cache"), *folder.glob("__pycache__")):
        shutil.rmtree(cache)
    for lock in folder.glob("*/.*"):
        lock.unlink()


def import_packed(run):
    """Add enough made-up battles, each on its own question, to be stored in packed lines."""
    winners = cycle(("model_a", "model_b", "tie"))
    rows = [f"p{n},voter-1,alder,birch,{next(winners)},true" for n in range(FEWEST_PACKED)]
    header = "question,judge,model_a,model_b,winner,simulated"
    (table := run.with_name("packed.csv")).write_text("\n".join([header, *rows]), "utf-8")
    import_files([table], run)
    table.unlink()


def label(run):
    """Store two made-up labels, and withdraw the second."""
    with labelling(run, 2, None, "simulated", print) as session:
        for item in session.left():
            session.give(item.id, 7, None)
        session.undo(session.last)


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

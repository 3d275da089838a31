"""Ten checks on stored answers, beside promptfoo's same assertions on the same answers.

    python -m benchmarks.checks --answers 100000 --promptfoo PATH/TO/promptfoo --peer-answers 2000

Each side is one whole command, start-up included. Ours is the entire JSON report. Each check must
fail as many answers on both. Run it with no route out, since promptfoo may contact its makers.
"""

import argparse
import csv
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SCHEMA = {
    "type": "object",
    "required": ["order", "status", "reply"],
    "properties": {"status": {"enum": ["shipped", "held"]}, "reply": {"type": "string"}},
}
CHECKS = {
    "json": ({"is_json": True}, "is-json", None),
    "schema": ({"json_schema": SCHEMA}, "is-json", SCHEMA),
    "cites": ({"contains": {"column": "depot"}}, "contains", "{{depot}}"),
    "thanks": ({"contains": "Thank you"}, "contains", "Thank you"),
    "fields": ({"contains": ["order", "status"]}, "contains-all", ["order", "status"]),
    "no_apology": ({"not_contains": "sorry"}, "not-contains", "sorry"),
    "no_promise": ({"not_contains": "guarantee"}, "not-contains", "guarantee"),
    "has_date": ({"regex": r"\d{4}-\d\d-\d\d"}, "regex", r"\d{4}-\d\d-\d\d"),
    "no_secret": ({"not_regex": r"hunter\d"}, "not-regex", r"hunter\d"),
    "no_email": ({"not_regex": r"\w+@\w+\.com"}, "not-regex", r"\w+@\w+\.com"),
}
FAULTS = (
    ("{", "Sure! {"),
    ("shipped", "lost"),
    ("DEP-", "depot "),
    ("Thank you", "Bye"),
    ("status", "state"),
    ("parcel", "sorry parcel"),
    ("parcel", "guarantee"),
    ("2026-", "March "),
    ("parcel", "hunter2"),
    ("parcel", "ann@example.com"),
)
WORDS = [
    "the",
    "a",
    "depot",
    "courier",
    "left",
    "today",
    "and",
    "will",
    "reach",
    "your",
    "door",
    "soon",
    "with",
    "tracking",
]


def answers(count):
    """Yield each depot and an answer of about 400 characters. One in ten has a fault."""
    rng = random.Random(0)
    for number in range(count):
        depot, filler = f"DEP-{number % 50:02d}", " ".join(rng.choices(WORDS, k=55))
        reply = f"Your parcel is due from {depot} on 2026-03-14: {filler}. Thank you."
        text = json.dumps({"order": number, "status": "shipped", "reply": reply})
        yield depot, text.replace(*rng.choice(FAULTS)) if rng.random() < 0.1 else text


def timed(command, **more):
    """Return a command's output, its seconds and its CPU seconds."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, 100):  # With 100, promptfoo says that an assertion failed.
        raise SystemExit(done.stdout[-2000:] + done.stderr[-2000:])
    return done.stdout, seconds, sum(after[:2]) - sum(before[:2])


def ours(folder, count):
    table, run, rules = (folder / name for name in (f"{count}.csv", f"run{count}", "rules.json"))
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["question", "model", "answer", "depot"])
        writer.writerows([n, "app", text, depot] for n, (depot, text) in enumerate(answers(count)))
    checks = {name: each[0] for name, each in CHECKS.items()}
    rules.write_text(json.dumps({"checks": checks, "rank_by": "json"}))
    command = [sys.executable, "-m", "peerjury"]
    _, *imported = timed([*command, "import", table, "--out", run])
    report, *spent = timed([*command, "report", run, "--rules", rules, "--format", "json"])
    show("peerjury import", count, *imported)
    show("peerjury report", count, *spent)
    return {row["check"]: row["failed"] for row in json.loads(report)["checks"]}, spent


def theirs(folder, count, program):
    assertions = [
        {"type": kind, "metric": name} | ({} if value is None else {"value": value})
        for name, (_, kind, value) in CHECKS.items()
    ]
    tests = [{"vars": {"depot": depot}, "providerOutput": text} for depot, text in answers(count)]
    config = {"prompts": ["-"], "providers": ["echo"], "defaultTest": {"assert": assertions}}
    (folder / "config.json").write_text(json.dumps(config | {"tests": tests}))
    quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING")}
    env = os.environ | quiet | {"PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo")}
    flags = ["--no-write", "--no-cache", "--no-table", "--no-progress-bar", "-o", "out.json"]
    _, *spent = timed([program, "eval", "-c", "config.json", *flags], cwd=folder, env=env)
    show("promptfoo eval", count, *spent)
    results = json.loads((folder / "out.json").read_text())["results"]["results"]
    each = (part for row in results for part in row["gradingResult"]["componentResults"])
    return Counter(part["assertion"]["metric"] for part in each if not part["pass"]), spent


def show(what, count, seconds, cpu):
    print(f"{what}: {count:,} answers, {seconds:.1f} s, {cpu:.1f} CPU s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=100_000)
    parser.add_argument("--promptfoo", help="Its program. Without it, only our side runs.")
    parser.add_argument("--peer-answers", type=int, default=2000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, few = Path(name), given.peer_answers
        failed, (_, cpu) = ours(folder, given.answers)
        if not given.promptfoo:
            return
        _, (_, start_up) = theirs(folder, 1, given.promptfoo)
        peer_failed, (_, peer_cpu) = theirs(folder, few, given.promptfoo)
        if few != given.answers:
            failed, _ = ours(folder, few)
        if Counter(failed) != peer_failed:
            raise SystemExit(f"The failures differ: {failed} and {dict(peer_failed)}")
        scaled = start_up + (peer_cpu - start_up) * given.answers / few
        print(f"Both count the same {sum(failed.values()):,} failures in {few:,} answers.")
        print(f"Scaled to {given.answers:,}: {scaled:.0f} CPU s, {scaled / cpu:.0f} times ours.")


if __name__ == "__main__":
    main()

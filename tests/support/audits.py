"""Claims tables made in a few words, imported by the real importer."""

import csv

import yaml
from click.testing import CliRunner

from peerjury.cli import cli
from peerjury.events.plan.rules import Rules
from peerjury.projections.audit.report import audit_report
from peerjury.projections.cache import open_tables

MIMO, PRO, KIMI = "xiaomi/mimo-v2.5", "xiaomi/mimo-v2.5-pro", "moonshotai/kimi-k2.6"
EVALUATORS = ("e1", "e2", "e3", "e4", "e5")
FIGURES = {
    "hle": "36.4%",
    "mmlu_pro": "80",
    "arc_agi": "33.6",
    "aime": "90",
    "gpqa": "80",
    "swe_bench_pro": "40",
    "openness": "0",
    "ecosystem": "60",
    "context": "1M",
    "speed": "100",
    "price": "$0.60/M",
}
TOTAL = 0.25 * 50 + 0.2 * 70 + 0.1 * (60 + 50 + 50 + 50)
COLUMNS = ("evaluator", "target", "cited", "metric", "value")
OPTIONAL = ("denominator", "source", "source_type", "label", "as_of")
CATALOGUE = [
    {"id": MIMO, "name": "MiMo-V2.5", "context": "1048576", "release_date": "2024-04"},
    {"id": PRO, "name": "MiMo-V2.5-Pro", "context": "1048576"},
    {"id": "xiaomi/mimo-v2-flash", "name": "MiMo-V2-Flash", "context": "262144"},
    {"id": KIMI, "name": "Kimi K2.6", "open_weights": "False"},
]
PLAN = {"targets": [{"id": MIMO, "aliases": ["Mi"]}, KIMI], "catalogue": CATALOGUE}


def panel(evaluators=EVALUATORS, targets=(MIMO, KIMI)):
    sourced = {"source": "model card", "source_type": "primary", "label": "verified"}
    return [
        dict(zip(COLUMNS, (evaluator, target, target, metric, value), strict=True)) | sourced
        for evaluator in evaluators
        for target in targets
        for metric, value in FIGURES.items()
    ]


def change(rows, evaluator=None, target=MIMO, metric=None, **cells):
    wanted = {"evaluator": evaluator, "target": target, "metric": metric}
    return [
        row | cells if all(value in (None, row[key]) for key, value in wanted.items()) else row
        for row in rows
    ]


def imported(folder, rows, plan=PLAN):
    folder.mkdir(exist_ok=True)
    with (folder / "claims.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS + OPTIONAL)
        writer.writeheader()
        writer.writerows(rows)
    options = []
    if plan is not None:
        (folder / "plan.yaml").write_text(yaml.safe_dump({"audit": plan}), "utf-8")
        options = ["--plan", folder / "plan.yaml"]
    command("import", folder / "claims.csv", "--out", folder / "run", *options)
    return open_tables(folder / "run")


def command(*arguments, status=0):
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def audited(folder, rows, plan=PLAN, **rules):
    return audit_report(imported(folder, rows, plan), Rules(**rules))


def raised(report):
    return {(flag.kind, flag.evaluator, flag.target, flag.metric) for flag in report.flags}


def placing(report, target=MIMO):
    return next(each for each in report.ranking if each.target == target)

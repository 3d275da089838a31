"""Small logs, written as events, and the commands run in this process."""

import json

import numpy as np
from click.testing import CliRunner

from peerjury.cli import cli
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import JudgmentCast, Mark, QuestionAsked, to_record
from peerjury.projections.report import build_report
from peerjury.projections.tables import tabulate


def ballot(question, judge, scores, *, mode="blind", role="peer", anchors=()):
    marks = [Mark(model=m, score=score, anchor=m in anchors) for m, score in scores.items()]
    return JudgmentCast(question=str(question), judge=judge, role=role, mode=mode, marks=marks)


def battle(first, second, winner="first", question=None, judge=None):
    marks = [Mark(model=first), Mark(model=second)]
    name = None if question is None else str(question)
    return JudgmentCast(
        question=name, judge=judge, role="peer", mode="blind", marks=marks, winner=winner
    )


def tournament(quality, questions=30, *, seed=0, leniency=None, noise=0.6, strengths=None):
    """Everyone scores everyone. Questions alternate between the categories `even` and `odd`."""
    chance, events = np.random.default_rng(seed), []
    for question in range(questions):
        category, asker = ("even", "odd")[question % 2], list(quality)[question % len(quality)]
        events.append(
            QuestionAsked(question=str(question), text="Why?", category=category, asker=asker)
        )
        answers = {
            model: level + (strengths or {}).get((model, category), 0) + chance.normal(0, noise)
            for model, level in quality.items()
        }
        for judge in quality:
            shift = (leniency or {}).get(judge, 0)
            given = {m: round(a + shift + chance.normal(0, noise)) for m, a in answers.items()}
            events.append(
                ballot(question, judge, {m: min(max(s, 1), 10) for m, s in given.items()})
            )
    return events


def tables_of(events, *, kind="import", plan=None, scale=(1, 10)):
    start = {"type": "RunStarted", "kind": kind, "date": "2026-01-15", "scale": scale}
    records = [start | {"plan": plan or {}}, *map(to_record, events)]
    return tabulate({**each, "seq": seq, "hash": "-"} for seq, each in enumerate(records, 1))


def report(events, *, kind="import", plan=None, **rules):
    return build_report(tables_of(events, kind=kind, plan=plan), Rules(**rules))


def rows(result):
    return {row.model: row for row in result.standings}


def values(result, figure):
    return {row.model: getattr(row, figure).value for row in result.standings}


def command(*arguments, status=0, columns=80):
    done = CliRunner().invoke(
        cli, list(map(str, arguments)), env={"COLUMNS": str(columns)}, catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return done


def printed(*arguments):
    return json.loads(command(*arguments, "--format", "json").stdout)


def rules_file(folder, **rules):
    path = folder / "rules.json"
    path.write_text(json.dumps(rules), "utf-8")
    return path

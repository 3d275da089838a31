"""A small run of every kind, and their pages."""

import random
from itertools import permutations

from peerjury.app.importing import import_files
from peerjury.app.running import run_plan
from peerjury.events.plan.rules import Rules
from peerjury.events.schema import (
    AnswerGiven,
    EvidenceGathered,
    IdentityResolved,
    JudgmentCast,
    Mark,
    QuestionAsked,
    RunStopped,
    Source,
    WorkFailed,
)
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from peerjury.report.render.html import as_html
from tests.support import ROOT, audits, write_log

ANSWER = "Use List<T></script><b>now</b>"
REASON = 'x" data-probe="1'
AWKWARD = "\n<!-- <script>\r\n  {{ 7 * 7 }} &amp; \u2028 </textarea></details>' data-probe='1 🙂"
NAMES = ["<img src=x onerror=alert(1)>", "a' data-probe='1 & \"b\"", "__proto__", "</script><!--"]
SCRIPT = "javascript:alert(1)"


def ballot(question, judge, scores, reason=None, role="peer", **more):
    marks = tuple(
        Mark(model=model, score=score, reason=reason, position=at)
        for at, (model, score) in enumerate(scores.items(), 1)
    )
    return JudgmentCast(
        question=question, judge=judge, role=role, mode="blind", marks=marks, **more
    )


def contest(models, questions, *, prefix="q", text=None, reason=None, categories=("art", "law")):
    """Each model is a point worse than the last, and everyone judges everyone."""
    chance = random.Random(0)
    for number in range(questions):
        name, category = f"{prefix}{number}", categories[number % len(categories)]
        yield QuestionAsked(
            question=name,
            text=text or f"Question {name}?",
            category=category,
            asker=models[number % len(models)],
            reference="4",
        )
        for at, model in enumerate(models):
            said = text or f"Answer of {model} to {name}.\nFinal answer: {4 + (at > number % 4)}"
            facts = {"latency_s": 9 - at, "cost_usd": 0.1**at}
            yield AnswerGiven(question=name, model=model, text=said, **facts)
        for judge in models:
            scores = {model: 8 - at + chance.randint(-1, 1) for at, model in enumerate(models)}
            yield ballot(name, judge, scores, reason or f"Reason of {judge} on {name}.")


def battles(folder):
    events = [
        JudgmentCast(
            question=f"q{number}" if number else None,
            judge=judge,
            role="person" if judge == "someone" else "peer",
            mode="blind",
            marks=(Mark(model=first), Mark(model=second)),
            winner="tie" if number == 1 else "first" if first < second else "second",
            reason=f"Between {first} and {second}.",
        )
        for number in range(5)
        for judge in ("j1", "j2", "someone")
        for first, second in permutations("abc", 2)
    ]
    write_log(folder, events)


def hostile(folder):
    found = (Source(title=ANSWER, url=SCRIPT, text=AWKWARD),)
    events = [
        *contest(NAMES, 4, prefix=REASON, text=ANSWER, reason=REASON, categories=NAMES[:2]),
        *contest(NAMES, 2, text=AWKWARD, reason=AWKWARD, categories=NAMES[:2]),
        EvidenceGathered(question="q0", service="s", query="q", date="2026", sources=found),
        *(
            ballot("q1", name, {NAMES[0]: 1 + 3 * at}, REASON, "juror")
            for at, name in enumerate("jk")
        ),
    ]
    write_log(folder, events)


def hostile_audit(folder):
    rows = audits.panel(evaluators=NAMES)
    for row in rows:
        row["source"] = (
            SCRIPT if row["evaluator"] == NAMES[0] else f"https://example.org/{REASON[:2]}"
        )
    rows[0] |= {"value": ANSWER, "cited": ANSWER}
    scratch = folder.with_suffix(".tables")
    audits.imported(scratch, rows)
    (scratch / "run").rename(folder)


def stopped(folder):
    failure = {"reason": "unavailable", "message": "It never answered.", "retry": True}
    events = [
        QuestionAsked(question="q", text="Why?"),
        IdentityResolved(model="a", requested="big", reported="small", status="substituted"),
        AnswerGiven(question="q", model="a", text="Because."),
        WorkFailed(question="q", model="b", step="answer", **failure),
        RunStopped(reason="budget"),
    ]
    write_log(folder, events, kind="tournament")


def _simulated(**tournament):
    models = [
        {"name": name, "model": f"simulated/{name}", "simulated": {"quality": quality}}
        for name, quality in (("ada", 9), ("bo", 6), ("cy", 3))
    ]
    return {"models": models, "tournament": {"questions_per_model": 2, **tournament}}


def _running(plan):
    return lambda folder: run_plan(plan, folder, use_ray=False)


KINDS = {
    "tournament": _running(_simulated()),
    "adaptive": _running(_simulated(goal={"top": 1})),
    "audit": _running(ROOT / "examples/audit.yaml"),
    "jury": _running(ROOT / "examples/jury.yaml"),
    "scores": lambda folder: write_log(folder, contest(["ada", "bo", "cy", "di"], 20)),
    "groups": lambda folder: write_log(
        folder, [*contest("abc", 4), *contest("xyz", 4, prefix="r")]
    ),
    "claims": lambda folder: import_files([ROOT / "examples/audit-claims.csv"], folder),
    "battles": battles,
    "stopped": stopped,
    "empty": lambda folder: write_log(folder, [], kind="tournament"),
    "hostile": hostile,
    "hostile_audit": hostile_audit,
}


def report_of(folder, **rules):
    return build_report(open_tables(folder), Rules.model_validate(rules))


def html_of(folder, **rules):
    return as_html(open_tables(folder), report_of(folder, **rules))


def file_of(folder):
    (folder / "report.html").write_bytes(html_of(folder).encode())
    return (folder / "report.html").as_uri()

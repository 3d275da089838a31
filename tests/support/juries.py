"""Logs of what jurors said, and plans of simulated jurors."""

from peerjury.events.plan.rules import Rules
from peerjury.events.schema import JudgmentCast, Mark
from peerjury.projections.cache import open_tables
from peerjury.projections.report import build_report
from tests.support import write_log

RUBRIC = "Judge the agent's work."


def said(juror, score, *flags, reason=None, question="q", model="agent", role="juror", **more):
    mark = Mark(model=model, score=score, reason=reason, flags=flags)
    return JudgmentCast(
        question=question, judge=juror, role=role, mode="blind", marks=(mark,), **more
    )


def logged(folder, events, scale=(0, 100), **jury):
    return write_log(folder, events, plan={"jury": {"rubric": RUBRIC, **jury}}, scale=scale)


def report(folder, **rules):
    return build_report(open_tables(folder), Rules.model_validate(rules))


def verdict(folder, **rules):
    (only,) = report(folder, **rules).verdicts
    return only


def juror(name, sees=None, **more):
    persona = {"noise": 0, "habits": [f"sees:{sees}"] if sees else [], **more.pop("simulated", {})}
    return {"name": name, "model": f"simulated/{name}", "simulated": persona, **more}


def plan(*more_models, **jury):
    jurors = [juror("a", "documentation"), juror("b", "sequencing"), juror("c", "tool_calls")]
    return {"models": [*jurors, *more_models], "jury": {"rubric": RUBRIC, **jury}}

"""Small logs made in memory, and every section that reports on their judges."""

from dataclasses import asdict

from peerjury.events.plan.rules import Rules
from peerjury.projections.bias.report import bias_report
from peerjury.projections.judging.agreement import agreement_report
from peerjury.projections.judging.judges import judges_report
from peerjury.projections.judging.panel import Panel
from peerjury.projections.scores.coded import Scores
from peerjury.projections.scores.reading import read_scores
from peerjury.projections.tables import tabulate
from peerjury.projections.truth.report import truth_report
from peerjury.projections.truth.weights import judge_weights


def scored(question, judge, given, **head):
    """One ballot from `{model: score}`, shown in that order."""
    marks = [
        {"model": model, "score": score, "position": place}
        for place, (model, score) in enumerate(given.items(), 1)
    ]
    return ballot(str(question), judge, marks, **head)


def battle(question, judge, first, second, winner, **head):
    question = None if question is None else str(question)
    return ballot(question, judge, [{"model": first}, {"model": second}], winner=winner, **head)


def answered(question, model, text):
    return {"type": "AnswerGiven", "question": str(question), "model": model, "text": text}


def asked(question, **fields):
    return {"type": "QuestionAsked", "question": str(question), **fields}


def labs(**lab_of):
    return {
        "models": [{"name": n, "model": f"simulated/{n}", "lab": at} for n, at in lab_of.items()]
    }


def sections(scores):
    panel, weights = Panel(scores), judge_weights(scores)
    return (
        judges_report(panel, weights),
        agreement_report(panel),
        bias_report(panel),
        truth_report(panel, weights),
    )


def as_plain(result):
    if isinstance(result, list | tuple):
        return [as_plain(each) for each in result]
    return result and asdict(result)


def scores_of(events, plan=None, rules=None, scale=(1, 10)) -> Scores:
    """Read plain event records as a run, without a file."""
    start = {"type": "RunStarted", "kind": "import", "scale": scale, "plan": plan or {}}
    records = ({**event, "seq": seq, "hash": "-"} for seq, event in enumerate([start, *events], 1))
    return read_scores(tabulate(records), rules or Rules())


def ballot(question, judge, marks, mode="blind", role="peer", **more):
    head = {"type": "JudgmentCast", "question": question, "judge": judge}
    return {**head, "role": role, "mode": mode, "marks": marks, **more}

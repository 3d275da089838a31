"""A run's result in words, for a reader who knows no statistics."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from peerjury.projections.ranking.cost import Tradeoff
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.ranking.standings import Standing
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.truth.report import headline
from peerjury.report.wording import SPECS, dollars, fault_name, number, sentences

_WORTH_NAMING = 0.8
"""A rival is called cheaper or faster at this share of the winner's price or time, or less."""
_NOTICEABLE_S = 0.1


def result_sentences(report: Report) -> list[str]:
    """Return the headline and what supports it, or nothing where the findings must open."""
    rated = (row for row in report.standings if row.group)
    groups = [list(rows) for _, rows in groupby(rated, lambda row: row.group)]
    if report.audit or report.shadow or headline(report.truth) or not groups:
        return []
    rows = groups[0]
    if len(groups) > 1:
        return list(filter(None, [*_apart(report, groups), _scale(report)])) if rows[1:] else []
    if len(rows) == 1:
        said = [_alone(report, rows[0]), _price(report, rows[0]), _fault(report, rows[0])]
    else:
        said = [_best(report, rows), _figures(report, rows), _price(report, rows[0])]
        said += [*_alternatives(report, rows), *_upsets(report, rows)]
    return list(filter(None, said))


def _best(report: Report, rows: Sequence[Standing]) -> str:
    decision = report.decision
    if decision.winner is None:
        return _level(report, [row.model for row in rows if row.rank == 1])
    if decision.clear:
        return f"{decision.winner} is the best of the {len(rows)}, and that is settled."
    others = [row for row in rows if row.model != decision.winner]
    rivals = [row.model for row in others if _could_be_first(row)] or [others[0].model]
    outlook = "More questions alone may not settle it."
    if decision.more_questions:
        more = counted(decision.more_questions, "more question")
        outlook = f"About {more} would probably settle it."
    return (
        f"{decision.winner} is ahead, but that is not settled: {listed(rivals, 3, 'or')} could "
        f"still be the best. {outlook}"
    )


def _level(report: Report, models: Sequence[str]) -> str:
    """Equal figures are no tie where the missing scores could part them."""
    lost = [
        f"{row.sought - row.judged:,} of {row.sought:,} for {row.model}"
        for row in report.coverage.models
        if row.model in models and row.judged < row.sought
    ]
    if not lost:
        return f"No model is ahead: {listed(models)} are tied."
    return (
        f"No model is shown to be ahead: {listed(models)} are level on the scores that were "
        f"given, but judgments are missing ({listed(lost, 3)})."
    )


def _could_be_first(row: Standing) -> bool:
    return row.rank_interval is not None and row.rank_interval[0] == 1


def _apart(report: Report, groups: Sequence[Sequence[Standing]]) -> Iterator[str]:
    yield f"There is no single best: the models are in {len(groups)} groups that never met."
    for rows in (rows for rows in groups[:3] if len(rows) > 1):
        first = listed([row.model for row in rows if row.rank == 1])
        settled = (
            "and that is settled" if rows[0].rank_interval == (1, 1) else "but that is not settled"
        )
        yield (
            f"Of the {len(rows)} in group {rows[0].group}, first place goes to {first}, with "
            f"{_shown(report, rows[0])} on {counted(rows[0].questions, 'question')}, {settled}."
        )


def _estimate(report: Report, row: Standing) -> Estimate:
    found: Estimate = getattr(row, report.ranked_by)
    return found


def _shown(report: Report, row: Standing) -> str:
    return number(_estimate(report, row).value, SPECS[report.ranked_by])


def _achieves(report: Report, figure: str) -> str:
    """Word a ranking figure with its scale, to follow a model's name."""
    (low, high), check = report.scale, report.rules["rank_by"]
    checks = "every check" if check in SPECS else f"the check {check}"
    return {
        "elo": f"has an Elo rating of {figure}",
        "win_rate": f"wins {figure} of its comparisons",
        "accuracy": f"gets {figure} of the answers right",
        "pass_rate": f"passes {checks} on {figure} of its answers",
    }.get(report.ranked_by, f"scores {figure} on a scale of {low:g} to {high:g}")


def _scale(report: Report) -> str:
    if report.ranked_by == "elo":
        return "The average rating is 1500, and a lead of 100 wins about 64% of comparisons."
    low, high = report.scale
    return f"Scores run from {low:g} to {high:g}." if report.ranked_by.endswith("score") else ""


def _figures(report: Report, rows: Sequence[Standing]) -> str:
    first, second = rows[:2]
    return sentences(
        f"On {counted(first.questions, 'question')}, {first.model} "
        f"{_achieves(report, _shown(report, first))}, against {_shown(report, second)} for "
        f"{second.model}.",
        _scale(report) if report.ranked_by == "elo" else "",
    )


def _alone(report: Report, row: Standing) -> str:
    if (jury := report.jury) and jury.mean_score is not None:
        # The jury's own weights and people's decisions are in this mean, as in its verdicts.
        scored = counted(sum(each.score is not None for each in report.verdicts), "item")
        return f"{row.model} {_achieves(report, f'{jury.mean_score:.1f}')}, over {scored}."
    found, spec = _estimate(report, row), SPECS[report.ranked_by]
    said = f"{row.model} {_achieves(report, _shown(report, row))}"
    said += f", over {counted(row.questions, 'question')}."
    if found.low is None or found.high is None:
        return f"{said} That is too few to say how it does on others."
    ends = f"{number(found.low, spec)} to {number(found.high, spec)}"
    return f"{said} Over many more like them, expect {ends}."


def _costs(report: Report, row: Standing) -> Tradeoff | None:
    return next((each for each in report.tradeoffs if each.model == row.model), None)


def _price(report: Report, row: Standing) -> str:
    facts, costs = [], _costs(report, row)
    if costs and costs.usd_per_answer is not None:
        facts.append(f"costs {dollars(1000 * costs.usd_per_answer)} for 1,000 answers")
    if costs and costs.latency_s is not None:
        facts.append(f"takes {costs.latency_s:.2f} s an answer on average")
    return f"{row.model} {listed(facts)}." if facts else ""


def _fault(report: Report, row: Standing) -> str:
    if not (own := [each for each in report.weaknesses if each.model == row.model]):
        return ""
    name, answers = fault_name(own[0].kind, own[0].source), counted(own[0].answers, "answer")
    return f"Most common fault: {name}, in {own[0].count:,} of {answers}."


def _alternatives(report: Report, rows: Sequence[Standing]) -> Iterator[str]:
    """Name the best rival that is much cheaper, and the best that is much faster."""
    gains: dict[str, list[str]] = {}
    if found := _lighter(report, rows, lambda each: each.usd_per_answer, 0):
        model, own, first = found
        saved = min(1 - own / first, 0.99)
        cheaper = f"costs {saved:.0%} less ({dollars(1000 * own)} for 1,000 answers)"
        gains[model] = [cheaper if own else "costs nothing"]
    if found := _lighter(report, rows, lambda each: each.latency_s, _NOTICEABLE_S):
        gains.setdefault(found[0], []).append(f"answers faster ({found[1]:.2f} s)")
    for row in (row for row in rows if row.model in gains):
        figures = f"{_shown(report, row)} against {_shown(report, rows[0])}"
        verdict = "and may be just as good" if _could_be_first(row) else "but does worse"
        yield f"{row.model} {listed(gains[row.model])}, {verdict}: {figures}."


def _lighter(
    report: Report,
    rows: Sequence[Standing],
    burden: Callable[[Tradeoff], float | None],
    least_gain: float,
) -> tuple[str, float, float] | None:
    """Return the best rival with much less of a burden, its burden, and the first model's."""
    known = {each.model: burden(each) for each in report.tradeoffs}
    if first := known.get(rows[0].model):
        for row in rows[1:]:
            own = known.get(row.model)
            if own is not None and own <= min(_WORTH_NAMING * first, first - least_gain):
                return row.model, own, first
    return None


def _upsets(report: Report, rows: Sequence[Standing]) -> Iterator[str]:
    """Name the rivals that surely win a criterion."""
    first = rows[0].model
    won: dict[str, list[str]] = {}
    for each in report.criteria:
        score = {row.model: row.score.value for row in each.standings}
        for leader in each.leaders:
            if leader.real and leader.model != first and first in score:
                figures = f"{number(score[leader.model])} against {number(score[first])}"
                won.setdefault(leader.model, []).append(f"{each.criterion} ({figures})")
    for model, criteria in list(won.items())[:2]:
        yield f"{model} beats {first} on {listed(criteria, 3)}."

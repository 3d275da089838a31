"""A run's result in words, for a reader who knows no statistics."""

from collections.abc import Callable, Iterator, Sequence

from peerjury.projections.extras.trials import trials
from peerjury.projections.ranking.cost import Tradeoff
from peerjury.projections.ranking.findings import counted, listed
from peerjury.projections.report import Report
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.report.ranking import Entry, Ranking, leading_ranking
from peerjury.report.wording import SPECS, dollars, fault_name, number, sentences

_WORTH_NAMING = 0.8
"""A rival is called cheaper or faster at this share of the winner's price or time, or less."""
_NOTICEABLE_S = 0.1


def result_sentences(report: Report) -> list[str]:
    """Return the headline and what supports it, or nothing where the findings must open."""
    ranking = leading_ranking(report)
    if report.audit or report.shadow or not ranking.groups:
        return []
    rows, *others = ranking.groups
    if others and len(rows) == 1:
        return []
    if others:
        said = [*_apart(ranking), _scale(ranking)]
    elif len(rows) == 1:
        said = [_alone(report, ranking), _price(report, rows[0]), _fault(report, rows[0])]
        said.append(_reliability(report, rows))
    else:
        said = [_best(report, ranking), _figures(report, ranking), _reliability(report, rows)]
        said += [_price(report, rows[0]), *_alternatives(report, ranking), *_upsets(report, rows)]
    if ranking.by_people:
        said[1:1] = _labels_beside_judges(report)
    return list(filter(None, said))


def _basis(ranking: Ranking) -> str:
    return " by people's labels" if ranking.by_people else ""


def _best(report: Report, ranking: Ranking) -> str:
    first, *others = rows = ranking.groups[0]
    if others[0].rank == 1:
        return _level(report, [row.model for row in rows if row.rank == 1], _basis(ranking))
    if first.places == (1, 1):
        best = f"the best of the {len(rows)}" if others[1:] else f"better than {others[0].model}"
        return f"{first.model} is {best}{_basis(ranking)}, and that is settled."
    rivals = [row.model for row in others if row.could_be_first] or [others[0].model]
    basis = " by the labels so far" if ranking.by_people else ""
    return (
        f"{first.model} is ahead{basis}, but that is not settled: {listed(rivals, 3, 'or')} could "
        f"still be the best. {_outlook(report)}"
    )


def _outlook(report: Report) -> str:
    if (truth := report.truth) and truth.correction and truth.leads:
        more = "labels" if truth.correction.further_labels else "questions"
        return f"More {more} may settle it."
    if count := report.decision.more_questions:
        more = counted(count, "more question")
        return f"About {more} would probably settle it, if the gap stays as it is."
    return "More questions alone may not settle it."


def _labels_beside_judges(report: Report) -> Iterator[str]:
    """Say whether the judges agree with people, and what the labels cannot speak for."""
    if not (report.truth and (correction := report.truth.correction)):
        return
    rows = report.truth.standings
    top = [row for row in rows if row.rank == 1]
    judges_top = [row for row in rows if row.panel_rank == 1]
    if judges_top and judges_top != top:
        yield f"The judges alone prefer {listed([row.model for row in judges_top])}."
    elif judges_top and rows[1:] and all(row.rank_interval == (1, 1) for row in top):
        # Labels that settle nothing borrow the judges' order, so they do not confirm it.
        yield "The judges put it first too."
    for row in top:
        if not row.labelled_questions:
            yield f"No label is of {row.model}, so its place is only predicted from the judges."
        if row.own_failures and not correction.failures_counted:
            yield f"That leaves out {counted(row.own_failures, 'answer')} that {row.model} failed."


def _level(report: Report, models: Sequence[str], basis: str) -> str:
    """Equal figures are no tie where the missing scores could part them."""
    lost = [
        f"{row.sought - row.judged:,} of {row.sought:,} for {row.model}"
        for row in report.coverage.models
        if row.model in models and row.judged < row.sought
    ]
    if basis or not lost:
        return f"No model is ahead{basis}: {listed(models)} are tied."
    return (
        f"No model is shown to be ahead: {listed(models)} are level on the scores that were "
        f"given, but judgments are missing ({listed(lost, 3)})."
    )


def _apart(ranking: Ranking) -> Iterator[str]:
    groups = ranking.groups
    yield f"There is no single best: the models are in {len(groups)} groups that never met."
    for rows in (rows for rows in groups[:3] if len(rows) > 1):
        members = f"the {len(rows)} in group {rows[0].group}"
        if (most := max(row.questions for row in rows)) < FEWEST_QUESTIONS:
            few = counted(most, "labelled question" if ranking.by_people else "question")
            yield f"None of {members} has more than {few}, which is too few to name a best."
            continue
        first = listed([row.model for row in rows if row.rank == 1])
        settled = "and that is settled" if rows[0].places == (1, 1) else "but that is not settled"
        yield (
            f"Of {members}, first place{_basis(ranking)} goes to {first}, with "
            f"{ranking.shown(rows[0])} on {counted(rows[0].questions, 'question')}, {settled}."
        )


def _achieves(report: Report, ranking: Ranking, figure: str) -> str:
    """Word a ranking figure with its scale, to follow a model's name."""
    (low, high), check = ranking.scale, report.rules["rank_by"]
    checks = "every check" if check in SPECS else f"the check {check}"
    return {
        "elo": f"has an Elo rating of {figure}",
        "win_rate": f"wins {figure} of its comparisons",
        "accuracy": f"gets {figure} of the answers right",
        "pass_rate": f"passes {checks} on {figure} of its answers",
    }.get(ranking.figure, f"scores {figure} on a scale of {low:g} to {high:g}")


def _scale(ranking: Ranking) -> str:
    if ranking.figure == "elo":
        return "The average rating is 1500, and a lead of 100 wins about 64% of comparisons."
    low, high = ranking.scale
    return f"Scores run from {low:g} to {high:g}." if ranking.figure.endswith("score") else ""


def _figures(report: Report, ranking: Ranking) -> str:
    first, second = ranking.groups[0][:2]
    return sentences(
        f"{_labels(report) or 'On ' + counted(first.questions, 'question')}, {first.model} "
        f"{_achieves(report, ranking, ranking.shown(first))}, against {ranking.shown(second)} for "
        f"{second.model}.",
        _scale(ranking) if ranking.figure == "elo" else "",
    )


def _labels(report: Report) -> str:
    """Open a sentence with what people's figures rest on, if the result is theirs."""
    if not ((truth := report.truth) and truth.correction and truth.leads):
        return ""
    helped = truth.correction.further_labels and any(row.panel_rank for row in truth.standings)
    labels = f"By people's {counted(truth.correction.labels, 'label')}"
    return f"{labels}, with the judges filling the gaps" if helped else labels


def _alone(report: Report, ranking: Ranking) -> str:
    row, jury = ranking.groups[0][0], report.jury
    by_score = ranking.figure.endswith("score") and not ranking.by_people
    if jury and jury.mean_score is not None and by_score:
        # The jury's own weights and people's decisions are in this mean, as in its verdicts.
        scored = counted(sum(each.score is not None for each in report.verdicts), "item")
        said = f"{row.model} {_achieves(report, ranking, f'{jury.mean_score:.1f}')}, over {scored}."
        return f"{said} {_expected(_around(jury.mean_score, row.estimate, ranking.scale), '.1f')}"
    said = f"{row.model} {_achieves(report, ranking, ranking.shown(row))}"
    if ranking.by_people:
        said = f"{_labels(report)}, {said}."
    else:
        said += f", over {counted(row.questions, 'question')}."
    return f"{said} {_expected(row.estimate, SPECS[ranking.figure])}"


def _around(mean: float, found: Estimate, scale: tuple[float, float]) -> Estimate:
    """Move the interval of the jurors' scores to the jury's mean, which weighs them otherwise."""
    if found.value is None or found.low is None or found.high is None:
        return Estimate(mean)
    shift = mean - found.value
    return Estimate(mean, max(found.low + shift, scale[0]), min(found.high + shift, scale[1]))


def _expected(found: Estimate, spec: str) -> str:
    if found.low is None or found.high is None:
        return "That is too few to say how it does on others."
    ends = f"{number(found.low, spec)} to {number(found.high, spec)}"
    return f"Over many more like them, expect {ends}."


def _reliability(report: Report, rows: Sequence[Entry]) -> str:
    """Give pass^k of the first two models, for the most trials that both have."""
    rates = {(each.model, each.k): each.pass_all.value for each in report.extra(trials)}
    names = [row.model for row in rows[:2]]
    k = max((k for _, k in rates if all((name, k) in rates for name in names)), default=0)
    if k < 2:
        return ""
    shares = [number(rates[name, k], ".0%") for name in names]
    against = f", against {shares[1]} for {names[1]}" if names[1:] else ""
    return f"{names[0]} passes a question {k} times out of {k} in {shares[0]} of cases{against}."


def _price(report: Report, row: Entry) -> str:
    facts, costs = [], next((each for each in report.tradeoffs if each.model == row.model), None)
    if costs and (usd := costs.usd_per_answer) is not None:
        facts.append(f"costs {dollars(1000 * usd)} for 1,000 answers" if usd else "costs nothing")
    if costs and costs.latency_s is not None:
        facts.append(f"takes {_seconds(costs.latency_s)} an answer on average")
    return f"{row.model} {listed(facts)}." if facts else ""


def _seconds(latency: float) -> str:
    return f"{latency:.2f} s" if latency >= 0.005 else "under 0.01 s"


def _fault(report: Report, row: Entry) -> str:
    if not (own := [each for each in report.weaknesses if each.model == row.model]):
        return ""
    count, answers = own[0].count, own[0].answers
    names = [fault_name(e.kind, e.source) for e in own if (e.count, e.answers) == (count, answers)]
    said = f"faults: {listed(names, 3)}, each" if names[1:] else f"fault: {names[0]},"
    return f"Most common {said} in {count:,} of {counted(answers, 'answer')}."


def _alternatives(report: Report, ranking: Ranking) -> Iterator[str]:
    """Name the best rival that is much cheaper, and the best that is much faster."""
    rows = ranking.groups[0]
    gains: dict[str, list[str]] = {}
    if found := _lighter(report, rows, lambda each: each.usd_per_answer, 0):
        model, own, first = found
        saved = min(1 - own / first, 0.99)
        cheaper = f"costs {saved:.0%} less ({dollars(1000 * own)} for 1,000 answers)"
        gains[model] = [cheaper if own else "costs nothing"]
    if found := _lighter(report, rows, lambda each: each.latency_s, _NOTICEABLE_S):
        gains.setdefault(found[0], []).append(f"answers faster ({_seconds(found[1])})")
    for row in (row for row in rows if row.model in gains):
        figures = f"{ranking.shown(row)} against {ranking.shown(rows[0])}"
        if 2 * row.questions < rows[0].questions:
            figures += f", though on only {counted(row.questions, 'question')}"
        verdict = "and may be just as good" if row.could_be_first else "but does worse"
        yield f"{row.model} {listed(gains[row.model])}, {verdict}: {figures}."


def _lighter(
    report: Report,
    rows: Sequence[Entry],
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


def _upsets(report: Report, rows: Sequence[Entry]) -> Iterator[str]:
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

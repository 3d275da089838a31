"""What the standings say, and what a reader must know before believing them, in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from peerjury.events.plan.rules import Figure
from peerjury.projections.common.counting import counted as counted
from peerjury.projections.ranking.across_judges import dissents
from peerjury.projections.ranking.categories import Category
from peerjury.projections.ranking.coverage import Coverage
from peerjury.projections.ranking.standings import Fits, Standing
from peerjury.projections.statistics.estimate import Estimate
from peerjury.projections.statistics.fits import FEWEST_QUESTIONS
from peerjury.projections.statistics.uncertainty import ALPHA
from peerjury.projections.warnings.served import ServedIdentity

FIGURE_NAMES: dict[Figure, str] = {
    "adjusted_score": "adjusted score",
    "peer_score": "peer score",
    "elo": "Elo",
    "win_rate": "win rate",
    "accuracy": "accuracy",
    "pass_rate": "pass rate",
}


class Headline(str):
    """A finding that a report's result also gives, in plainer words."""

    rest = ""
    """What it says beyond the result."""

    @classmethod
    def of(cls, said: str, rest: str = "") -> "Headline":
        headline = cls(said)
        headline.rest = rest
        return headline


def listed(names: Sequence[str], most: int = 4, last: str = "and") -> str:
    """Join names as in a sentence: `a, b and c`, or `a, b, c and 9 others`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_of(names: Sequence[str], most: int) -> str:
    """Name the first few: `a, b, c and 9 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def bounded(size: Estimate, spec: str = "z.2f") -> str:
    """Write a figure with its interval, where it has one: `0.52 [0.31, 0.73]`."""
    known = size.low is not None and size.high is not None
    return f"{size.value:{spec}}" + (f" [{size.low:{spec}}, {size.high:{spec}}]" if known else "")


def largest_first(sized: Iterable[tuple[float | None, str]], most: int = 4) -> str:
    """Name the largest few of some effects, of either sign, and say how many more there are."""
    return first_of([text for _, text in sorted(sized, key=lambda each: -abs(each[0] or 0))], most)


def identity_warnings(identities: Sequence[ServedIdentity]) -> Iterator[str]:
    for (model, requested), alike in groupby(identities, lambda each: (each.model, each.requested)):
        rows = [row for row in alike if row.reported]
        served = listed([row.reported or "" for row in rows])
        if any(row.status == "substituted" for row in rows):
            yield (
                f"{model} was substituted: {requested} was requested, but the provider served "
                f"{served}. Its figures may belong to another model."
            )
        elif len(rows) > 1:
            yield f"{model} changed during the run: the provider served {served}."


def standing_findings(
    fits: Fits, table: Sequence[Standing], *, overruled: bool = False
) -> Iterator[str]:
    """Name no winner where the panel is `overruled` by people's labels."""
    groups = [list(rows) for group, rows in groupby(table, lambda row: row.group) if group]
    if fits.judge_each_other:
        yield no_order([rows[0].model for rows in groups])
    elif len(groups) > 1:
        sizes = listed([str(len(rows)) for rows in groups], 6)
        yield Headline(
            f"The models fall into {len(groups)} groups that never met, of {sizes}. "
            "Each is ranked by itself, and figures cannot be compared between them."
        )
    for rows in (rows for rows in groups[:3] if len(rows) > 1 and not overruled):
        where = f"In group {rows[0].group}, " if len(groups) > 1 else ""
        first, lead = _winner(fits, rows), _lead(fits, rows)
        rest = lead and f"{where}{rows[0].model} {lead}"
        yield Headline.of(where + first + (lead and f" It {lead}"), rest)
        yield from _dissent(fits, rows[0].model)
        if tangles := _tangles(fits, rows):
            sentence = where + _unseparated(tangles, len(rows))
            yield sentence[0].upper() + sentence[1:]
    if unrated := [row.model for row in table if row.group is None]:
        if groups:
            verb = "is" if len(unrated) == 1 else "are"
            name = FIGURE_NAMES[fits.ranked_by]
            yield f"{listed(unrated)} {verb} unrated: no judgment that counts gives the {name}."
        else:
            yield "No judgment counts yet, so every model is unrated."
    yield from _method_notes(fits)


def no_order(names: Sequence[str]) -> str:
    return (
        f"{listed(sorted(names))} have no order: no judge scored two of them, so a harsh judge "
        "cannot be told from a better model. Add a judge who scores them all."
    )


def _winner(fits: Fits, rows: Sequence[Standing]) -> str:
    name, by = rows[0].model, FIGURE_NAMES[fits.ranked_by]
    if len(top := [row.model for row in rows if row.rank == 1]) > 1:
        return f"{listed(top)} share first place by {by}."
    if rows[0].questions < 2:
        return f"{name} is first by {by}, on one question, which says nothing of the next."
    if rows[0].rank_interval == (1, 1):
        return f"{name} is first by {by}, clearly ahead of {rows[1].model}."
    rivals = [row.model for row in rows[1:] if row.rank_interval and row.rank_interval[0] == 1]
    others = listed(rivals or [rows[1].model])
    return f"{name} is first by {by}, but the data leaves that place open to {others}."


def _lead(fits: Fits, rows: Sequence[Standing]) -> str:
    """Word the first model's lead over the second, to follow its name."""
    first, second = (fits.counted.scores.models.index(row.model) for row in rows[:2])
    if rows[1].rank == 1 or rows[0].questions < 2:
        return ""
    if (lead := fits.ranking.lead(first, second)).low is None:
        return ""
    doubt = "" if rows[0].rank_interval == (1, 1) else _uncertainty(fits, first, rows)
    return f"leads {rows[1].model} by {_gap(lead, fits.ranked_by)}.{doubt}"


def _gap(lead: Estimate, by: Figure) -> str:
    return bounded(lead, "z.0f" if by == "elo" else "z.2f" if by.endswith("score") else "z.1%")


def _uncertainty(fits: Fits, first: int, rows: Sequence[Standing]) -> str:
    """Say why a lead whose interval lies above zero is not called clear."""
    second, models = rows[1].model, fits.counted.scores.models
    if (fits.ranking.lead(first, models.index(second)).low or 0) <= 0:
        return ""
    if min(row.questions for row in rows[:2]) < FEWEST_QUESTIONS:
        return f" On fewer than {FEWEST_QUESTIONS} questions, any lead could be chance."
    if fits.has_copies:
        return " Most of the questions are copies of others."
    if (fits.certainty.p_ahead(first) >= ALPHA).any():
        return " A clear winner must be surely ahead of every rival."
    if fits.p_first(first) < ALPHA:
        return " A run with a goal looks several times, so a clear lead must pass a stricter test."
    if (fits.p_with_failures(first) >= ALPHA).any():
        return " Its lead does not hold once its own failures are counted."
    if (fits.p_with_unscored(first) >= ALPHA).any():
        return (
            " Its lead does not hold with its unscored answers at the bottom of the scale. "
            + fits.counted.unscored.of(first).advice(fits.counted.scores.models[first])
        )
    return f" Its lead does not hold without the ballots that it and {second} cast."


def _dissent(fits: Fits, winner: str) -> Iterator[str]:
    scores = fits.counted.scores
    found = dissents(fits.rows, scores.models.index(winner), fits.ranked_by)
    scored = fits.ranked_by.endswith("score") or not len(fits.counted.battles)
    said: dict[int, str] = {}
    for each in found:
        size = _gap(each.lead, "peer_score" if scored else "win_rate")
        judge, rival = scores.judges[each.judge], scores.models[each.rival]
        said.setdefault(each.judge, f"{judge} puts {rival} above {winner} by {size}")
    if said:
        yield f"The winner depends on who judges: {first_of(list(said.values()), 3)}."


def _tangles(fits: Fits, rows: Sequence[Standing]) -> list[tuple[int, int]]:
    """Return the longest stretches of places in which no model surely beats another."""
    code = {name: model for model, name in enumerate(fits.counted.scores.models)}
    order = [code[row.model] for row in rows]
    sure = fits.surely_better[order][:, order]
    spans, start = [], 0
    for end in range(1, len(rows) + 1):
        above = np.flatnonzero(sure[start:end, end]) if end < len(rows) else [0]
        if len(above):
            if end - start > 1:
                spans.append((start + 1, end))
            start += int(above[-1]) + 1
    return spans


def _unseparated(tangles: Sequence[tuple[int, int]], places: int) -> str:
    tied_to_next = {place for first, last in tangles for place in range(first, last)}
    if len(tangles) > 3 and len(tied_to_next) == places - 1:
        return "no place is separated from the next, though places further apart are."
    spans = [f"{first} to {last}" for first, last in tangles]
    return f"places {listed(spans, 6)} are not separated, so their order may be chance."


def _method_notes(fits: Fits) -> Iterator[str]:
    if fits.graded_by:
        return
    wanted = fits.wanted
    if fits.ranked_by != wanted:
        why = "This run has scores but no matches"
        if fits.ranked_by == "elo":
            why = "This run has battles but no scores"
            if fits.of(wanted).rated.any():
                why = "Battles link models that the scores do not"
        by, instead = FIGURE_NAMES[fits.ranked_by], FIGURE_NAMES[wanted]
        yield f"{why}, so the ranking is by {by} instead of {instead}."
    linked: tuple[Figure, ...] = ("elo", "adjusted_score")
    for name in linked:
        fit = fits.of(name)
        if (fits.ranking.rivals & np.outer(fit.rated, fit.rated) & ~fit.rivals).any():
            yield (
                f"The {FIGURE_NAMES[name]} cannot be compared across a whole group, since no "
                f"{'matches' if name == 'elo' else 'scores'} link some of its models."
            )
    if (confounded := fits.adjusted_score.confounded) is not None and confounded.any():
        yield (
            "Some judges scored no model in common with the others, so their leniency cannot be "
            "told from quality and stays in the adjusted score. Add a judge who scores them all."
        )


def category_findings(categories: Sequence[Category], table: Sequence[Standing]) -> Iterator[str]:
    """Name the real leads of models that are not first overall."""
    first = {row.model for row in table if row.rank == 1}
    upsets = [
        (
            leader.lead.value,
            f"{leader.model} in {category.category} by {_gap(leader.lead, category.ranked_by)}",
        )
        for category in categories
        for leader in category.leaders
        if leader.real and leader.model not in first
    ]
    if upsets:
        yield f"Not first overall, but with a real lead in a category: {largest_first(upsets)}."


def coverage_findings(coverage: Coverage) -> Iterator[str]:
    gaps = {
        "failed answer": coverage.failed_answers - coverage.scored_lowest,
        "failed ballot": coverage.failed_ballots,
        "empty or invalid score": coverage.invalid_scores,
        "unweighed score": coverage.unweighed_scores,
    }
    if missing := [counted(count, noun) for noun, count in gaps.items() if count]:
        yield f"Left out, and never counted as zero: {listed(missing)}."
    if coverage.ungrounded_questions:
        yield (
            f"Ungrounded: {counted(coverage.ungrounded_questions, 'question')} on current events "
            "had no search evidence, so models answered and judged from memory."
        )

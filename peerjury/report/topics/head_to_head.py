"""Each model against each other."""

from collections.abc import Iterator

from peerjury.projections.report import Report
from peerjury.report.cells import behind
from peerjury.report.charts import MOST_HEAT_ROWS, Heat, Patch, has_blanks
from peerjury.report.model import OnPage, Section
from peerjury.report.topics import Sources, topic
from peerjury.report.topics.standings import drawn_groups
from peerjury.report.wording import left_out, sentences


@topic
def head_to_head(sources: Sources) -> Iterator[Section]:
    lead = "How often one model's answer was put above another's, with a tie as half."
    yield Section("head-to-head", "Head to head", lead, [OnPage(_heats(sources.report))])


def _heats(report: Report) -> Iterator[Heat]:
    met = {(pair.model, pair.opponent): pair for pair in report.head_to_head}

    def patch(model: str, opponent: str) -> Patch | None:
        pair = met.get((model, opponent)) or met.get((opponent, model))
        if pair is None or pair.win_rate is None:
            return None
        rate, wins, losses = pair.win_rate, pair.wins, pair.losses
        if pair.model != model:
            rate, wins, losses = 1 - rate, losses, wins
        record = f"{wins:,} won, {losses:,} lost, {pair.ties:,} tied"
        href = behind(model=model, opponent=opponent)
        return Patch(f"{rate:.0%}", 2 * rate - 1, f"{model} against {opponent}", record, href)

    for suffix, models in drawn_groups(report):
        shown = models[:MOST_HEAT_ROWS]
        patches = [[patch(model, opponent) for opponent in shown] for model in shown]
        if any(map(any, patches)):
            blanks = "A blank pair never met." if has_blanks(patches) else ""
            note = sentences(blanks, left_out(len(models) - len(shown), "models"))
            title = f"Win rate of the row against the column{suffix}"
            yield Heat(title, shown, shown, patches, ("Row loses", "Row wins"), note)

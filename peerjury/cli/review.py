import sys
from functools import partial
from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, format_option, say, show, warn
from peerjury.events.errors import BadInput


@click.command("review")
@click.argument("run", type=RUN)
@click.option("--question", metavar="ID", help="Show this item in full, or decide it with --score.")
@click.option("--model", metavar="NAME", help="Whose answer, if the question has several.")
@click.option("--trial", type=int, help="Which trial, if the model has several.")
@click.option("--score", type=float, help="Your score, which overrides the verdict.")
@click.option("--reason", help="Why you gave it.")
@click.option("--person", metavar="NAME", help="Who decides.  [default: reviewer]")
@click.option("--min-score", type=float, help="Exit 1 if any item is unjudged or scores less.")
@click.option("--rules", type=PATH, metavar="FILE", help="Other weights and thresholds.")
@click.option("--limit", type=click.IntRange(0), default=20, help="The most items listed in text.")
@format_option()
def command(
    run: str,
    question: str | None,
    model: str | None,
    trial: int | None,
    score: float | None,
    reason: str | None,
    person: str | None,
    min_score: float | None,
    rules: Path | None,
    limit: int,
    form: str,
) -> None:
    """List what a jury could not settle, most disputed first, and decide it.

    A decision is added to the log. It overrides the verdict, and each juror is measured
    against it from then on.
    """
    if question is None and (score is not None or model is not None or trial is not None):
        raise BadInput("--score, --model and --trial are about one item. Name it with --question.")
    if score is None and (reason is not None or person is not None):
        raise BadInput("--reason and --person belong to a decision. Give its --score.")
    if question is not None and min_score is not None:
        raise BadInput("--min-score is about the whole run. Use it without --question.")

    from peerjury.app import reviewing
    from peerjury.cli.summaries.review import gate_line, item_parts, review_parts
    from peerjury.plans.loading import load_rules

    chosen = load_rules(rules) if rules else None
    if question is not None:
        if score is not None:
            person = person or reviewing.ANYONE
            decide = partial(
                reviewing.decide, run, question, model, score, reason, person, trial=trial
            )
            try:
                decide(seen=0)
            except reviewing.AlreadyDecided as clash:
                warn(f"{clash} Yours replaces that.")
                if sys.stdin.isatty() and clash.standing.by != person:
                    click.confirm("Go on?", abort=True, err=True)
                decide(seen=clash.standing.seq)
            say("The decision is recorded.")
        item = reviewing.item(run, question, model, chosen, trial)
        show(form, item, lambda: item_parts(item, texts=score is None))
        return
    review = reviewing.review(run, chosen, min_score)
    show(form, review, lambda: review_parts(review, limit))
    if review.gate and not review.gate.passed:
        say(gate_line(review.gate))
        click.get_current_context().exit(1)

"""What a watch has seen."""

from datetime import timedelta

from peerjury.app.watch.rounds import Look
from peerjury.report.model import Paragraph, Part
from peerjury.report.wording import dollars


def look_parts(look: Look) -> list[Part]:
    done = f"Round {look.rounds} is in {look.run}." if look.ran else "No round was due."
    said = [f"A round is due but unfinished ({look.stopped})." if look.stopped else done]
    if look.spent_usd is not None:
        cap = f" of {dollars(look.budget_usd)}" if look.budget_usd else ""
        said.append(f"Spent so far: {dollars(look.spent_usd)}{cap}.")
    if look.due_in_s:
        said.append(f"The next is due in {timedelta(seconds=round(look.due_in_s))}.")
    return [Paragraph(" ".join(said)), *(Paragraph(a.text, warning=True) for a in look.alerts)]

"""`peerjury verify`"""

from typing import TYPE_CHECKING

import click

from peerjury.cli.output import RUN, format_option, show, warn

if TYPE_CHECKING:
    from peerjury.app.verification import Verification
    from peerjury.report.model import Part


@click.command("verify")
@click.argument("run", type=RUN)
@format_option()
@click.pass_context
def command(context: click.Context, run: str, form: str) -> None:
    """Check a run's log, or a package and every figure in it.

    Needs no keys and changes nothing. Exits with 1 if anything is wrong, and with 4 if a
    package's figures cannot be confirmed here.
    """
    from peerjury.app.verifying import verify

    result = verify(run)
    # On stderr each problem stays on one line, for logs and for grep.
    for problem in result.problems:
        warn(problem.message, "Error")
    show(form, result, lambda: _parts(result))
    context.exit(1 if result.problems else 4 if result.unconfirmed else 0)


def _parts(result: "Verification") -> list["Part"]:
    from peerjury.report.model import Paragraph

    if result.problems:
        first = result.problems[0]
        place = f"{first.file} line {first.line}" if first.line else first.file
        verdict = f"Failed: the {result.kind} is not as it was written. See first {place}."
    elif result.unconfirmed:
        verdict = "Not confirmed: the log is intact, but some figures could not be confirmed."
    else:
        verdict = f"OK: {result.events:,} events are intact and valid, ending in {result.head}."
    if result.ok and result.kind == "package":
        verdict += (
            f" {result.files:,} files match their checksums, and {result.figures:,} figures were "
            f"recomputed from the log and agree to {result.tolerance:g}."
        )
    notes = [Paragraph(f"Not checked: {note}", warning=True) for note in result.unchecked]
    unconfirmed = [Paragraph(note, warning=True) for note in result.unconfirmed]
    return [Paragraph(verdict), *unconfirmed, *notes]

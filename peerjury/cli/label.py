"""`peerjury label`"""

import shlex
import signal
from pathlib import Path

import click

from peerjury.cli.output import PATH, RUN, say, warn


@click.command("label")
@click.argument("run", type=RUN)
@click.option(
    "-n",
    "size",
    type=click.IntRange(1, 10_000),
    help="The size of the sample. A higher one extends it.  [default: as before, or 100]",
)
@click.option("--out", type=PATH, metavar="FILE", help="Write a .csv or .xlsx sheet instead.")
@click.option(
    "--ballot",
    type=click.Choice(["scores", "pairwise"]),
    help="Score answers, or choose between two.  [default: as before, or as the judges did]",
)
@click.option("--person", metavar="NAME", help="Who labels.  [default: labeller]")
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need PEERJURY_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), default=8751, show_default=True)
def command(
    run: str,
    size: int | None,
    out: Path | None,
    ballot: str | None,
    person: str | None,
    host: str,
    port: int,
) -> None:
    """Label a random sample of answers blind, so that people correct the standings.

    No author and no judge's score is shown. Each label is saved at once, and the same command
    carries on where you stopped.
    """
    from peerjury.app.labelling.session import labelling

    opened = labelling(run, size, ballot == "pairwise" if ballot else None, person, warn)
    if out:
        from peerjury.app.labelling.sheet import check_place, write_sheet

        check_place(out)
        with opened as session:
            count = write_sheet(session, out, person)
        back = shlex.join(["peerjury", "import", str(out), "--role", "person", "--out", run])
        say(f"Wrote {count:,} of the sample's items to {out}. Fill it in, and then run:\n  {back}")
        return

    from peerjury.server.pages.labelling import labelling_app
    from peerjury.server.serving import serve, token_for

    token = token_for(host)
    # uvicorn stops on Ctrl-C even where that is ignored, and would then exit as if it were done.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with opened as session:
        try:
            app = labelling_app(session, token)
            say(f"{session.done:,} of {session.size:,} items have a label.")
            serve(app, host, port, lambda url: say(f"Label them at {url} and stop with Ctrl-C."))
        except KeyboardInterrupt:
            say(f"{session.done:,} of {session.size:,} items have a label, and all are saved.")

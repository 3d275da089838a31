import signal
from pathlib import Path

import click

from peerjury.cli.output import RUN, say, warn
from peerjury.cli.route import benchmarks_option, plan_option


@click.command("serve")
@click.argument("runs", type=RUN, nargs=-1, required=True, metavar="RUN...")
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need PEERJURY_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True)
@click.option("--by", multiple=True, metavar="COLUMN", help="Add standings for each of its values.")
@plan_option
@benchmarks_option
@click.option(
    "--out",
    type=RUN,
    metavar="RUN",
    default="runs/shadow",
    show_default=True,
    help="Where a shadow trial is recorded.",
)
@click.option("--max-request-mb", type=click.IntRange(1), default=4, show_default=True)
def command(
    runs: tuple[str, ...],
    host: str,
    port: int,
    by: tuple[str, ...],
    plan: Path | None,
    benchmarks: Path | None,
    out: str,
    max_request_mb: int,
) -> None:
    """Serve live pages, and the routes as an OpenAI-compatible endpoint.

    Under /v1, a request's model is TASK, TASK:cheap or TASK:capped.
    """
    from peerjury.app.routing.policy import RouteSources
    from peerjury.server.pages.app import front_address
    from peerjury.server.serving import application, open_router, serve, token_for

    sources = RouteSources.from_files(runs, plan, benchmarks, warn)
    sources.load_keys()
    token = token_for(host)
    app = application(runs, open_router(sources, out, warn), token, max_request_mb * 2**20, by)
    # uvicorn stops on Ctrl-C even where that is ignored, and would then exit as if it were done.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    front = front_address(runs)
    serve(
        app,
        host,
        port,
        lambda url: say(f"Serving on {url} (the router is at /v1)\nOpen {url}{front}"),
    )

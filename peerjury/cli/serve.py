from pathlib import Path

import click

from peerjury.cli.output import PATH, say


@click.command("serve")
@click.argument("runs", type=PATH, nargs=-1, required=True, metavar="RUN...")
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need PEERJURY_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True)
@click.option("--max-request-mb", type=click.IntRange(1), default=4, show_default=True)
def command(runs: tuple[Path, ...], host: str, port: int, max_request_mb: int) -> None:
    """Serve live pages, and the routes as an OpenAI-compatible endpoint."""
    from peerjury.events.log import log_path
    from peerjury.router.app import Router
    from peerjury.serving import application, serve, token_for

    token = token_for(host)
    for run in runs:
        log_path(run)
    app = application(runs, Router(), token, max_request_mb * 2**20)
    serve(app, host, port, lambda url: say(f"Serving on {url}"))

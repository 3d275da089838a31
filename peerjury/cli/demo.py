import click

from peerjury.cli.engine import conclude, ray_option, watched
from peerjury.cli.init import PLANS
from peerjury.cli.output import RUN, deliver, format_option, say


@click.command("demo")
@click.option("--out", type=RUN, default="runs/demo", show_default=True, metavar="RUN")
@ray_option
@format_option()
def command(out: str, use_ray: bool, form: str) -> None:
    """Run a whole tournament on simulated models, with no keys."""
    from peerjury.app.running import run_plan

    say("Eight simulated models ask, answer and judge. No provider is called and nothing is paid.")
    stop = watched(run_plan, PLANS / "demo.yaml", out, use_ray=use_ray, address="local")
    conclude(out, stop, form)

    from peerjury.events.store import open_store
    from peerjury.projections.cache import open_tables
    from peerjury.projections.report import build_report
    from peerjury.report.render.html import as_html

    tables, page = open_tables(out), open_store(out).folder / "report.html"
    deliver(as_html(tables, build_report(tables)), page)
    say(f"\nThe full report, to open in a browser: {page}")

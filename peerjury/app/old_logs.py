"""What releases up to 0.2.0 did not record, and what they did not keep out of a log."""

from peerjury.events.log import LogReader, has_log
from peerjury.events.redaction import Redactor
from peerjury.events.store import Location


def is_old(run: Location) -> bool:
    first = next(iter(LogReader(run)), {}) if has_log(run) else {}
    return str(first.get("version")).startswith(("0.1.", "0.2."))


def logged_secrets(run: Location) -> str | None:
    """Say where an old log holds secrets, without quoting them."""
    redactor = Redactor()
    records = LogReader(run) if is_old(run) else ()
    if not (found := [each for each in records if redactor.record(each) != each]):
        return None
    return (
        f"An earlier release logged what looks like a secret in {len(found):,} of the run's "
        f"events, first in event {found[0]['seq']} ({found[0]['type']}). To share the results "
        "without it, export the tables, import them into a new run, and export that."
    )

"""Getting each alert out once: a log line, and a post to the webhook."""

from collections.abc import Callable
from pathlib import Path

import httpx

from peerjury.actors.providers.connections import proxy_for, trusted_certificates
from peerjury.app.watch.state import Alert, State
from peerjury.report.render.plain import harmless

LOG_FILE = "alerts.log"
_WEBHOOK_S = 10


def deliver(state: State, folder: Path, webhook: str | None, tell: Callable[[str], None]) -> None:
    """Log and post the pending alerts. What the webhook does not take waits for the next time."""
    by_id = {alert.id: alert for alert in state.alerts}
    while state.unlogged:
        alert = by_id[state.unlogged.pop(0)]
        line = " ".join(harmless(f"ALERT {alert.kind}: {alert.text}").split())
        with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
            log.write(f"{alert.at.isoformat(timespec='seconds')} {line}\n")
        tell(line)
        state.save(folder)
    while webhook and state.unsent:
        if problem := _post(webhook, by_id[state.unsent[0]]):
            return tell(f"The webhook {problem}. It will be tried again.")
        state.unsent.pop(0)
        state.save(folder)
    return None


def _post(webhook: str, alert: Alert) -> str | None:
    """Return what went wrong, without the address, which is often a secret."""
    try:
        with httpx.stream(
            "POST",
            webhook,
            json=alert.model_dump(mode="json"),
            headers={"idempotency-key": alert.id},
            proxy=proxy_for(httpx.URL(webhook)),
            verify=trusted_certificates(),
            trust_env=False,
            timeout=_WEBHOOK_S,
        ) as response:
            return None if response.is_success else f"answered {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"could not be reached ({type(error).__name__})"

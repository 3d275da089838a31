"""Asking each model which version it is. The calls are paid for, so they have a log."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from uuid import uuid4

from peerjury.actors.engine.job import ModelConfig
from peerjury.actors.engine.recording import call_record
from peerjury.actors.protocols.outcomes import fingerprint
from peerjury.actors.protocols.probe import PROBE, PROBE_STEP
from peerjury.app.probing import at_once, probe
from peerjury.events.schema import DEFAULT_SCALES, FORMAT, CallRecorded, RunStarted, RunStopped
from peerjury.events.writer import LogWriter
from peerjury.version import VERSION


def logged_probes(
    configs: Mapping[str, ModelConfig], most_usd: Mapping[str, float | None], folder: Path
) -> list[CallRecorded]:
    request = {"step": PROBE_STEP, "attempt": 1, "prompt_sha256": fingerprint(PROBE)}
    with LogWriter(folder) as log:
        if log.head.seq == 0:
            start = RunStarted(
                format=FORMAT,
                version=VERSION,
                kind="import",
                date=date.today().isoformat(),
                seed=0,
                scale=DEFAULT_SCALES["import"],
                plan={},
                templates={},
            )
            log.append([start])
        calls = [
            call_record(reply, configs[name], most_usd[name], work_id=uuid4().hex, **request)
            for name, reply in at_once(configs, probe).items()
        ]
        log.append([*calls, RunStopped(reason="complete")])
    return calls

"""Waiting out an outage of the store, while the replies that are paid for stay in memory."""

import asyncio
from collections.abc import Callable, Sequence

from peerjury.actors.engine.failures import AGAIN
from peerjury.actors.engine.runtime import Runtime
from peerjury.events.schema import Record
from peerjury.events.store.base import StoreUnavailable

RETRY_S = 2.0


class PatientWriter:
    def __init__(self, runtime: Runtime, notify: Callable[[str], None]) -> None:
        self._runtime, self._notify = runtime, notify
        self.given_up = False

    async def append(self, records: Sequence[Record]) -> None:
        """Return once the records are stored, however long that takes, unless it is given up."""
        paused = False
        while True:
            try:
                await self._runtime.append(records)
                break
            except StoreUnavailable as error:
                if self.given_up:
                    raise StoreUnavailable(
                        f"{error} The replies that it did not get are given up. To go on, {AGAIN}."
                    ) from None
                if not paused:
                    self._notify(f"The run is paused until its log can be written. {error}")
                paused = True
                await asyncio.sleep(RETRY_S)
        if paused:
            self._notify("The log can be written again, so the run goes on.")

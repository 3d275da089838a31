"""Telling a live run on another machine from a dead one, without comparing clocks.

This only spares a live run its calls in flight. The log is kept safe by its segments' numbers.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from peerjury.events.store.base import StoreUnavailable
from peerjury.events.store.locks import RunLocked
from peerjury.events.store.s3 import Objects, Stored, Taken

_KEY = "lease"
RENEW_S = 2.0
_MISSED_RENEWALS = 3


def check_free(objects: Objects, writer: str) -> Stored | None:
    """Return the lease, or refuse if another machine is still renewing it."""
    first = lease = objects.get(_KEY)
    deadline = time.monotonic() + RENEW_S * _MISSED_RENEWALS
    while lease and lease.data and lease.writer != writer and time.monotonic() < deadline:
        if lease != first:
            raise _locked(objects)
        time.sleep(RENEW_S / 4)
        lease = objects.get(_KEY)
    return lease


@contextmanager
def leased(objects: Objects, writer: str) -> Iterator[None]:
    """Take the lease, and renew it until the block ends."""
    old, done = check_free(objects, writer), threading.Event()
    try:
        objects.put(_KEY, _fresh(), {"e_tag": old.etag} if old else "create", writer)
    except Taken:
        raise _locked(objects) from None

    def renew() -> None:
        last = False
        while not last:
            last = done.wait(RENEW_S)
            with suppress(StoreUnavailable, Taken):
                if (now := objects.get(_KEY)) and now.writer == writer:
                    objects.put(_KEY, b"" if last else _fresh(), {"e_tag": now.etag}, writer)

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join(RENEW_S * _MISSED_RENEWALS)


def _fresh() -> bytes:
    return secrets.token_hex(16).encode()


def _locked(objects: Objects) -> RunLocked:
    return RunLocked(
        f"{objects.url} is locked: another peerjury is already writing to it from another "
        "machine. Wait for that one to finish, or stop it. Reports can be read meanwhile."
    )

"""Requests to an S3 bucket, with errors that name the cause and the remedy."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

from peerjury.events.errors import BadInput
from peerjury.events.store.base import StoreUnavailable

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutMode
    from obstore.store import S3Store

_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)
"""With none of these, obstore would probe a cloud metadata address unasked."""
_WRITER = "peerjury-writer"


class Taken(Exception):
    """A conditional write found another object in its place."""


@dataclass(frozen=True)
class Stored:
    data: bytes
    etag: str
    writer: str | None


@dataclass(frozen=True)
class Objects:
    """The objects under `s3://bucket/prefix`."""

    url: str

    def listed(self, folder: str, after: str | None = None) -> list["ObjectMeta"]:
        with self._client() as client:
            return sorted(client.list(folder, offset=after).collect(), key=lambda o: o["path"])

    def get(self, key: str) -> Stored | None:
        with self._client() as client:
            try:
                got = client.get(key)
            except FileNotFoundError:
                return None
            etag, writer = got.meta["e_tag"] or "", got.attributes.get(_WRITER)
            return Stored(bytes(got.bytes()), etag, writer)

    def has(self, key: str) -> bool:
        with self._client() as client, suppress(FileNotFoundError):
            return bool(client.head(key))
        return False

    def put(self, key: str, data: bytes, mode: "PutMode" = "overwrite", writer: str = "") -> str:
        """Write an object whole or not at all, and return its ETag.

        A write whose reply was lost finds itself in place when it is sent again, and succeeds.
        """
        try:
            with self._client() as client:
                attributes = {_WRITER: writer} if writer else None
                put = client.put(key, data, mode=mode, attributes=attributes, use_multipart=False)
                return put["e_tag"] or ""
        except Taken:
            # S3 also refuses a write that overlaps another, though that one may then fail.
            if (found := self.get(key)) is None:
                raise self._unavailable(f"Two writes to {key} overlapped") from None
            if (found.data, found.writer) != (data, writer):
                raise
            return found.etag

    @contextmanager
    def _client(self) -> Iterator["S3Store"]:
        try:
            from obstore import exceptions
        except ImportError:
            raise BadInput(f"{self.url} needs an extra: pip install 'peerjury[s3]'") from None
        settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        if not any(all(map(settings.get, names)) for names in _CREDENTIALS):
            raise BadInput(
                f"There are no credentials for {self.url}. Export AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, on a cluster before `ray start`. For an EC2 instance's "
                "role, export AWS_METADATA_ENDPOINT=http://169.254.169.254 instead."
            )
        try:
            yield _connect(self.url, frozenset(settings.items()))
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise Taken from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            raise self._unavailable(_cause(str(error))) from None

    def _unavailable(self, cause: str) -> StoreUnavailable:
        return StoreUnavailable(
            f"Cannot use {self.url}: {cause}. Check that the bucket exists and can be reached, "
            "and check the keys, their permissions, AWS_REGION and AWS_ENDPOINT_URL."
        )


def _cause(error: str) -> str:
    """S3's full reply may repeat the request, with its session token."""
    if said := re.search(r"<Code>(\w+)</Code>", error):
        return f"it answered {said[1]}"
    return re.sub(r" in [\d.]+\S*s\b|, after \d+ retries.*? - ", " ", error.partition("\n")[0])


@lru_cache(maxsize=16)
def _connect(url: str, settings: frozenset[tuple[str, str]]) -> "S3Store":
    """obstore reads the settings itself. They are an argument so that a change takes effect."""
    from obstore.store import S3Store

    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    return S3Store(
        bucket,
        prefix=prefix or None,
        # Plain HTTP is used only where AWS_ENDPOINT_URL asks for it. A large import is one request.
        client_options={"allow_http": True, "timeout": "15m", "read_timeout": "60s"},
        # Only enough for a blip: a command should fail soon, and a supervisor waits by itself.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=15)},
    )

"""Errors in the shape that OpenAI's clients read."""

from collections.abc import Mapping

import orjson
from starlette.responses import Response

from peerjury.events.base import storable


class Refused(Exception):
    """A request that cannot be served, and what the caller is told."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.headers = status, code, param, dict(headers or {})

    def body(self) -> bytes:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(self.status, kind)
        error = {"message": storable(str(self)), "type": kind, "param": self.param}
        return orjson.dumps({"error": {**error, "code": self.code}})

    def response(self) -> Response:
        return Response(self.body(), self.status, self.headers, "application/json")

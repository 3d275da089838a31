"""Access tokens from Google's application default credentials, renewed before they expire."""

import asyncio
from typing import Any

from peerjury.actors.calls import Fault

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SIGN_IN = (
    "Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file, or run "
    "`gcloud auth application-default login`."
)


class GoogleTokens:
    def __init__(self) -> None:
        self._credentials: Any = None
        self._renewal: asyncio.Task[Fault | None] | None = None

    async def renew(self) -> Fault | None:
        """Make sure of a valid token, or say why there is none. Calls share one renewal."""
        if self._credentials is not None and self._credentials.valid:
            return None
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(asyncio.to_thread(self._refresh))
        return await asyncio.shield(self._renewal)

    def _refresh(self) -> Fault | None:
        import google.auth
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.auth.transport.requests import Request

        try:
            self._credentials = self._credentials or google.auth.default(_SCOPES)[0]
            self._credentials.refresh(Request())
        except GoogleAuthError as error:
            why = f"Google gave no access token: {str(error.args[0]).rstrip('.')}."
            if isinstance(error, TransportError) or error.retryable:
                return Fault("server", why)
            return Fault("denied", f"{_SIGN_IN} {why}")
        return None

    @property
    def token(self) -> str:
        return str(self._credentials.token)

    @property
    def headers(self) -> dict[str, str]:
        """A person's own login names the project whose quota it uses."""
        project = self._credentials.quota_project_id
        return {"x-goog-user-project": project} if project else {}

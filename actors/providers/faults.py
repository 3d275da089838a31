"""What a provider's error means: wait, stop, try again or give up on the prompt."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from peerjury.actors.bodies import at, count_at, list_at, text_at
from peerjury.actors.calls import Fault, FaultKind

_NO_MONEY = {
    "billing_error",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
}
_TOO_FAST = {"rate_limit_exceeded", "slow_down", "openrouter_in_flight_budget"}
_WRONG_SETUP = {
    "API_KEY_INVALID",
    "FAILED_PRECONDITION",
    "authentication_error",
    "invalid_api_key",
    "invalid_model",
    "model_decommissioned",
    "model_not_found",
}
_STATUS_OF_CODE = {
    "content_filter": 400,
    "context_length_exceeded": 400,
    "invalid_request_error": 400,
    "rate_limit_error": 429,
    **dict.fromkeys(_TOO_FAST, 429),
}

# Gemini's per-minute error speaks of "quota" and "billing" too, so neither word is evidence.
_SAYS_NO_MONEY = re.compile(
    r"credit balance|credits are depleted|(all available|any|purchase more|out of) credits"
    r"|reached your (specified )?(\w+ )?API usage limits|spend(ing)? (limit|cap)"
    r"|insufficient (credit|balance)",
    re.IGNORECASE,
)
_SAYS_WRONG_SETUP = re.compile(
    r"(incorrect|invalid) api key|api key not valid|not a valid model|invalid model"
    r"|model (does )?not (exist|found)",
    re.IGNORECASE,
)
_NAMES_NOTHING = "Request contains an invalid argument"
"""All that Gemini says of a schema that is too large, or of an effort that the model lacks."""
_ECHOED_REQUEST = re.compile(r"""['"]input['"]: |input_value=""")
_MARKUP = re.compile(r"<(style|script)\b[^<]*|<[^<>]*>")
_PAGE_BYTES = 20_000


@dataclass(frozen=True)
class ProviderError:
    """An error body, whichever provider's shape it had."""

    status: int
    message: str
    codes: frozenset[str] = frozenset()
    param: str = ""
    details: tuple[Any, ...] = ()
    """Google's typed details."""

    @property
    def names_nothing(self) -> bool:
        return _NAMES_NOTHING in self.message

    def names(self, fields: str) -> bool:
        """Say whether it blames a field that this pattern matches, rather than echoing one."""
        blamed = self.param or _ECHOED_REQUEST.split(self.message)[0]
        return re.search(rf"(?<![a-z_])({fields})(?![a-z_])", blamed, re.IGNORECASE) is not None

    def says(self, pattern: str) -> bool:
        said = " ".join((self.message, *self.codes))
        return re.search(pattern, said, re.IGNORECASE) is not None


def error_in(status: int, document: Any) -> ProviderError:
    """Read an error. One that came with status 200 takes the status that its body implies."""
    document = at(document, 0) or document
    error = at(document, "error") or at(document, "detail") or document
    labels = [
        *(text_at(error, key) for key in ("type", "code", "status")),
        text_at(document, "code"),
        text_at(error, "details", "error_code"),
        text_at(error, "metadata", "limit_source"),
        *(text_at(detail, "reason") for detail in list_at(error, "details")),
        "moderation" if at(error, "metadata", "reasons") else "",
    ]
    codes = frozenset(filter(None, labels))
    if status < 300:
        stated = text_at(error, "code")
        implied = (_STATUS_OF_CODE[code] for code in sorted(codes) if code in _STATUS_OF_CODE)
        number = int(stated) if re.fullmatch("[0-9]{3}", stated) else count_at(error, "code") or 0
        status = number if 400 <= number < 600 else next(implied, status)
    # OpenRouter keeps the words of the provider behind it apart from its own.
    message = f"{_words(error)} {text_at(error, 'metadata', 'raw')}".strip()
    details = tuple(list_at(error, "details"))
    param = "json_schema, schema" if _NAMES_NOTHING in message else text_at(error, "param")
    return ProviderError(status, message, codes, param, details)


def _words(error: Any) -> str:
    if isinstance(error, list):
        return "; ".join(map(_words, error[:10]))
    if not isinstance(error, dict):
        return error if isinstance(error, str) else ""
    if "msg" in error:  # A validation error, whose "input" would repeat the whole request.
        return f"{'.'.join(map(str, list_at(error, 'loc')))}: {text_at(error, 'msg')}"
    return _words(error.get("message") or error.get("detail") or error.get("error"))


def page_text(body: bytes) -> str:
    """Return the words of a body that is not JSON, such as a gateway's error page."""
    # A word that is cut in two might be a key, which could then not be recognised and hidden.
    start = body if len(body) <= _PAGE_BYTES else body[:_PAGE_BYTES].rpartition(b" ")[0]
    return _MARKUP.sub(" ", start.decode("utf-8", "replace"))


def fault_of(error: ProviderError, headers: Mapping[str, str], provider: str) -> Fault:
    kind = _kind(error, provider)
    if kind == "rejected" and headers.get("x-should-retry") == "true":
        kind = "server"
    # The model may have run behind a gateway that gave up, or before an error in mid-reply.
    ran = error.status in (504, 524) or error.status < 300
    return Fault(
        kind,
        f"HTTP {error.status}: {error.message or 'no message'}",
        retry_after_s=_wait(error, headers) if kind in ("rate_limit", "server") else None,
        maybe_billed=kind == "server" and (ran or "json_validate_failed" in error.codes),
    )


def _kind(error: ProviderError, provider: str) -> FaultKind:
    status, codes = error.status, error.codes
    if _is_out_of_money(error, provider):
        return "credit"
    if status in (402, 429):
        # More tokens than a whole minute allows: no wait is long enough.
        return "rejected" if error.message.startswith("Request too large") else "rate_limit"
    if codes & _WRONG_SETUP or (status == 400 and _SAYS_WRONG_SETUP.search(error.message)):
        return "denied"
    if status == 403 and error.says("moderation|flagged"):
        return "rejected"
    if 300 <= status < 400 or status in (401, 403, 404, 405, 407, 410):
        return "denied"
    if status in (408, 409, 425, 498, 499) or "json_validate_failed" in codes:
        return "server"
    return "rejected" if 400 <= status < 500 else "server"


def _is_out_of_money(error: ProviderError, provider: str) -> bool:
    quotas = [
        text_at(violation, "quotaId")
        for detail in error.details
        for violation in list_at(detail, "violations")
    ]
    if error.codes & _NO_MONEY or any("PerDay" in quota for quota in quotas):
        return True
    if error.codes & _TOO_FAST or any(quotas):
        return False
    if error.status == 402 or (provider == "tavily" and error.status in (432, 433)):
        return True
    if provider == "xai" and error.status in (403, 429) and error.says("credits"):
        return True
    return error.status in (400, 403, 429) and bool(_SAYS_NO_MONEY.search(error.message))


def _wait(error: ProviderError, headers: Mapping[str, str]) -> float | None:
    after = headers.get("retry-after", "")
    hints = (
        _seconds(headers.get("retry-after-ms", ""), per_second=1000),
        _seconds(after),
        _seconds_until(after, headers.get("date", "")),
        *(_seconds(text_at(each, "retryDelay").removesuffix("s")) for each in error.details),
    )
    return next((hint for hint in hints if hint is not None), None)


def _seconds(text: str, per_second: int = 1) -> float | None:
    try:
        seconds = float(text) / per_second
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _seconds_until(moment: str, server_now: str) -> float | None:
    """Measure by the server's clock where it shows it, since the two may disagree."""
    if (then := _moment(moment)) is None:
        return None
    return max((then - (_moment(server_now) or datetime.now(UTC))).total_seconds(), 0.0)


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

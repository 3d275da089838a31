"""The models that their providers have retired, or have set a date to.

The dates are those in the deprecation lists of OpenAI's and Anthropic's SDKs, and in the notes of
genai-prices, in December 2026.
"""

from dataclasses import dataclass

_ENDS = {
    "openai": {
        "2024-09-13": "gpt-3.5-turbo-16k gpt-3.5-turbo-0301 gpt-3.5-turbo-0613 "
        "gpt-3.5-turbo-16k-0613",
        "2024-12-06": "gpt-4-vision-preview",
        "2025-06-06": "gpt-4-32k gpt-4-32k-0314 gpt-4-32k-0613",
        "2025-07-28": "o1-preview o1-preview-2024-09-12",
        "2025-10-27": "o1-mini o1-mini-2024-09-12",
        "2026-02-12": "codex-mini-latest",
        "2026-02-17": "chatgpt-4o-latest",
        "2026-03-26": "gpt-4-0125-preview gpt-4-turbo-preview gpt-4-0314",
        "2026-07-23": "gpt-5.1-codex gpt-5.1-chat-latest gpt-5-chat-latest gpt-4o-search-preview "
        "gpt-4o-mini-search-preview gpt-4o-search-preview-2025-03-11 "
        "gpt-4o-mini-search-preview-2025-03-11",
        "2026-08-10": "gpt-5.3-chat-latest gpt-5.2-chat-latest",
        "2026-09-28": "gpt-3.5-turbo-1106",
        "2026-10-23": "gpt-4.1-nano gpt-4.1-nano-2025-04-14 o4-mini o4-mini-2025-04-16 o3-mini "
        "o3-mini-2025-01-31 o1 o1-2024-12-17 gpt-4o-2024-05-13 gpt-4-turbo gpt-4-turbo-2024-04-09 "
        "gpt-4-1106-preview gpt-4 gpt-4-0613 gpt-3.5-turbo gpt-3.5-turbo-0125",
        "2026-12-11": "gpt-5 gpt-5-mini gpt-5-nano gpt-5-2025-08-07 gpt-5-mini-2025-08-07 "
        "gpt-5-nano-2025-08-07 o3 o3-2025-04-16",
        "2027-01-14": "gpt-4.1 gpt-4.1-mini gpt-4.1-2025-04-14 gpt-4.1-mini-2025-04-14 gpt-4o "
        "gpt-4o-2024-11-20 gpt-4o-2024-08-06 gpt-4o-mini gpt-4o-mini-2024-07-18",
        "2027-04-01": "gpt-5.4-nano gpt-5.4-nano-2026-03-17 gpt-5.1 gpt-5.1-2025-11-13",
    },
    "anthropic": {
        "2025-07-21": "claude-2.0 claude-2.1 claude-3-sonnet-20240229",
        "2025-10-28": "claude-3-5-sonnet-latest claude-3-5-sonnet-20240620 "
        "claude-3-5-sonnet-20241022",
        "2026-01-05": "claude-3-opus-latest claude-3-opus-20240229",
        "2026-02-19": "claude-3-7-sonnet-latest claude-3-7-sonnet-20250219 "
        "claude-3-5-haiku-latest claude-3-5-haiku-20241022",
        "2026-06-15": "claude-opus-4-0 claude-opus-4-20250514 claude-sonnet-4-0 "
        "claude-sonnet-4-20250514",
        "2026-11-30": "claude-sonnet-4-5 claude-sonnet-4-5-20250929",
        "2027-01-22": "claude-opus-4-5 claude-opus-4-5-20251101",
    },
    "gemini": {
        # Listed as shut down on that day; they may have ended earlier.
        "2026-10-13": "gemini-2.0-flash gemini-2.0-flash-lite gemini-3-pro-preview",
        "2026-12-01": "gemini-2.5-flash gemini-2.5-pro",
    },
}
KEEP_ITS_WORK = "To carry on a run without it and keep its work, give it `retired: true`."
_REROUTED = ("gemini-2.5-flash", "gemini-2.5-pro")
_CURRENT = {
    "openai": "gpt-6-luna or gpt-6-sol",
    "anthropic": "claude-haiku-5-5 or claude-opus-5-5",
    "gemini": "gemini-3.8-flash",
}


@dataclass(frozen=True)
class Retirement:
    message: str
    gone: bool
    """The provider no longer answers to the id at all."""


def retirement(provider: str, model_id: str, today: str) -> Retirement | None:
    """Say what has become of a model by an ISO date, or will, if an end was announced."""
    model_id = model_id.removeprefix("models/")
    ends = (day for day, ids in _ENDS.get(provider, {}).items() if model_id in ids.split())
    if (end := next(ends, None)) is None:
        return None
    model = f"{provider}/{model_id}"
    remedy = f"For a new run, name a current model, such as {_CURRENT[provider]}. {KEEP_ITS_WORK}"
    if today < end:
        return Retirement(f"{model} will be retired on {end}. {remedy}", gone=False)
    if model_id in _REROUTED:
        fate = f"was retired on {end}, and another model now answers in its name"
        return Retirement(f"{model} {fate}. {remedy}", gone=False)
    return Retirement(f"{model} is retired, as of {end}. {remedy}", gone=True)

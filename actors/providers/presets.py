"""The providers that a plan can name, and the address and key that each model resolves to."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qs, quote, urlsplit

from peerjury.actors.calls import SEARCH, Endpoint
from peerjury.actors.providers.bodies import at
from peerjury.events.errors import BadInput, suggest

if TYPE_CHECKING:
    from peerjury.events.plan.models import ModelSpec, SearchSpec

SIMULATED = "simulated"


@dataclass(frozen=True)
class Preset:
    """A provider's format and its own address. The first key variable that is set wins."""

    wire: Literal["openai", "anthropic", "gemini", "tavily", "searxng"]
    base_url: str | None
    keys: tuple[str, ...] = ()
    cap_field: str = "max_tokens"
    other_hosts: tuple[str, ...] = ()


PRESETS = {
    "openai": Preset(
        "openai", "https://api.openai.com/v1", ("OPENAI_API_KEY",), "max_completion_tokens"
    ),
    "azure": Preset("openai", None, ("AZURE_OPENAI_API_KEY",), "max_completion_tokens"),
    "openrouter": Preset("openai", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "deepseek": Preset("openai", "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "xai": Preset("openai", "https://api.x.ai/v1", ("XAI_API_KEY",)),
    "mistral": Preset("openai", "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "groq": Preset("openai", "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "together": Preset(
        "openai",
        "https://api-inference.together.ai/v1",
        ("TOGETHER_API_KEY",),
        other_hosts=("api.together.xyz",),
    ),
    "ollama": Preset("openai", "http://localhost:11434/v1"),
    "vllm": Preset("openai", "http://localhost:8000/v1"),
    "llamacpp": Preset("openai", "http://localhost:9931/v1"),
    "anthropic": Preset("anthropic", "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",)),
    "gemini": Preset(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "tavily": Preset("tavily", "https://api.tavily.com", ("TAVILY_API_KEY",)),
    "searxng": Preset("searxng", None),
}

ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
}
"""Where the providers' own SDKs look for a gateway."""

_SPELLINGS = {"google": "gemini", "llama.cpp": "llamacpp", "x-ai": "xai"}
_MODEL_PROVIDERS = {*PRESETS, SIMULATED} - {"tavily", "searxng"}
_CALL_PATH = re.compile(
    r"(/chat/completions|/responses|/messages|/models/[^/]+:generateContent|/search)$"
)
_VERTEX_PATH = re.compile(r".*/publishers/google(?=/models|$)")

_CAP = "set max_tokens on the model, which the budget relies on"
_RESERVED_PARAMS = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "maxOutputTokens"), _CAP),
    **dict.fromkeys(("n", "candidateCount"), "only one reply is read from a call"),
    **dict.fromkeys(("messages", "contents"), "change a prompt under `prompts`"),
    "model": "the id belongs in `model`",
    "stream": "replies are not streamed",
}
_NEAREST_EFFORT = {("anthropic", "minimal"): "low", ("gemini", "max"): "xhigh"}
_EFFORT_PARAMS = (
    ("reasoning_effort",),
    ("reasoning", "effort"),
    ("output_config", "effort"),
    ("generationConfig", "thinkingConfig", "thinkingLevel"),
    ("generationConfig", "thinkingConfig", "thinkingBudget"),
)


def endpoint_of(model: "ModelSpec") -> Endpoint:
    """Resolve a plan's model, or say what is wrong with it."""
    provider, where = provider_of(model), f"Model {model.name!r}"
    _check_params(where, model)
    _check_effort(where, provider, model)
    persona = None
    if provider == SIMULATED:
        # With an address, the persona is the one that the server there was given.
        base_url = model.base_url and model.base_url.strip().rstrip("/")
        persona = model.simulated.model_dump(mode="json") if model.simulated else {}
        key_env = None
    elif model.simulated is not None:
        raise BadInput(
            f"{where} has `simulated` settings but is a real model. "
            f"Remove them, or write model: simulated/{model.model_id}."
        )
    else:
        base_url = _base_url(where, provider, model.base_url or gateway_of(model), model.model_id)
        # A gateway in the environment stands in for the provider, and so gets its key.
        key_env = _key_env(provider, model.base_url and base_url, model.api_key_env)
    return Endpoint(
        name=model.name,
        provider=provider,
        model_id=model.model_id,
        base_url=base_url,
        key_env=key_env,
        concurrency=model.concurrency,
        max_tokens=model.max_tokens,
        cap_is_default="max_tokens" not in model.model_fields_set,
        temperature=model.temperature,
        timeout_s=model.timeout_s,
        params=dict(model.params),
        persona=persona,
        effort=model.effort,
        headers=dict(model.headers),
    )


def search_endpoint(search: "SearchSpec") -> Endpoint:
    """Resolve a plan's search service, or say what is wrong with it."""
    base_url = _base_url("The search service", search.service, search.base_url, search.service)
    return Endpoint(
        name=SEARCH,
        provider=search.service,
        model_id=search.service,
        base_url=base_url,
        key_env=_key_env(search.service, base_url, search.api_key_env),
        concurrency=search.concurrency,
        timeout_s=60,
        params={"max_results": search.results},
    )


def provider_of(model: "ModelSpec") -> str:
    """Return the provider's name in its one spelling."""
    provider = _SPELLINGS.get(model.provider.lower(), model.provider.lower())
    if provider not in _MODEL_PROVIDERS:
        raise BadInput(
            f"Model {model.name!r} names the unknown provider {model.provider!r}. "
            f"{suggest(provider, _MODEL_PROVIDERS)} For any other OpenAI-compatible server, "
            f"write openai/{model.model} and give its base_url."
        )
    return provider


def gateway_of(model: "ModelSpec") -> str | None:
    """Return the address that the environment gives a model for which the plan gives none."""
    from pydantic import TypeAdapter

    from peerjury.events.plan.models import Address

    variable = ADDRESS_VARIABLES.get(provider_of(model))
    if model.base_url or not variable or not (url := os.environ.get(variable, "").strip()):
        return None
    try:
        return TypeAdapter(Address).validate_python(url)
    except ValueError:
        raise BadInput(
            f"{variable} must be a whole address with no password or key in it, such as "
            "https://gateway.example.com/v1. Mend it, unset it, or give the model a base_url."
        ) from None


def is_own_address(provider: str, base_url: str | None) -> bool:
    """Say whether calls go to the provider itself, rather than to a server in its format."""
    preset = PRESETS[provider]
    if base_url is None or preset.base_url is None:
        return True
    given, own = urlsplit(base_url), urlsplit(preset.base_url)
    return given.scheme == own.scheme and given.netloc.lower() in (own.netloc, *preset.other_hosts)


def _base_url(where: str, provider: str, given: str | None, model_id: str) -> str:
    """Complete an address in whichever of the usual ways it was written."""
    preset = PRESETS[provider]
    if given is None:
        if preset.base_url is None:
            usual = "https://NAME.openai.azure.com" if provider == "azure" else "http://HOST:8888"
            raise BadInput(f"{where} needs a base_url for {provider}, such as {usual}.")
        return preset.base_url
    url = urlsplit(given.strip())
    path = _CALL_PATH.sub("", url.path.rstrip("/"))
    own_path = urlsplit(preset.base_url or "").path
    if provider == "azure":
        if path in ("", "/openai"):
            versioned = "api-version" in parse_qs(url.query)
            path = f"/openai/deployments/{quote(model_id, safe='')}" if versioned else "/openai/v1"
    elif preset.wire == "openai":
        if is_own_address(provider, given) and own_path.startswith(path):
            path = own_path
        path = path or "/v1"
    elif vertex := _VERTEX_PATH.match(path):
        path = vertex[0]
    elif not re.search(r"/v\d+(alpha|beta)?\d*$", path):
        path += own_path
    return url._replace(path=path, fragment="").geturl()


def _key_env(provider: str, base_url: str | None, given: str | None) -> str | None:
    """Name the key's variable. A provider's key goes to another address only when named."""
    if given is not None:
        return given
    keys = PRESETS[provider].keys
    if not keys or not is_own_address(provider, base_url):
        return None
    return next((name for name in keys if os.environ.get(name, "").strip()), keys[-1])


def _check_params(where: str, model: "ModelSpec") -> None:
    generation = model.params.get("generationConfig")
    for name in (*model.params, *(generation if isinstance(generation, dict) else ())):
        if remedy := _RESERVED_PARAMS.get(name):
            raise BadInput(f"{where} has {name!r} in its params. Remove it: {remedy}.")


def _check_effort(where: str, provider: str, model: "ModelSpec") -> None:
    if model.effort is None:
        return
    if nearest := _NEAREST_EFFORT.get((provider, model.effort)):
        raise BadInput(f"{where}: {provider} has no effort {model.effort!r}. Write {nearest}.")
    for path in _EFFORT_PARAMS:
        if at(model.params, *path) is not None:
            raise BadInput(f"{where} sets both effort and params.{'.'.join(path)}. Keep one.")

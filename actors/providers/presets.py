"""The provider, address and key that each model of a plan resolves to."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import parse_qs, quote, urlsplit

from pydantic import TypeAdapter

from peerjury.actors.bodies import at
from peerjury.actors.calls import FUNCTION, SEARCH, Endpoint
from peerjury.actors.providers.env_files import proxy_that_reads_keys, with_keys_for_its_address
from peerjury.actors.providers.registry import PROVIDERS, SIMULATED
from peerjury.actors.providers.search import Search
from peerjury.events.base import digest
from peerjury.events.errors import BadInput, suggest
from peerjury.events.plan.models import IMPORTED, Address, ModelSpec, SearchSpec
from peerjury.events.redaction import Redactor

_SPELLINGS = {"google": "gemini", "llama.cpp": "llamacpp", "x-ai": "xai", "vertex_ai": "vertex"}
_CALL_PATH = re.compile(
    r"(/chat/completions|/responses|/messages|/models/[^/]+:generateContent|/search)$"
)
_VERTEX_PATH = re.compile(r".*/publishers/google(?=/models|$)")

_CAP = "set max_tokens on the model, which the budget relies on"
_TOOL_PARAMS = ("tools", "functions")
_RESERVED_PARAMS = {
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "maxOutputTokens"), _CAP),
    **dict.fromkeys(("n", "candidateCount"), "only one reply is read from a call"),
    **dict.fromkeys(("messages", "contents"), "change a prompt under `prompts`"),
    **dict.fromkeys(_TOOL_PARAMS, "no tool is run. Enter an agent as a Python function"),
    "model": "the id belongs in `model`",
    "stream": "replies are not streamed",
}
_EFFORT_PARAMS = (
    ("reasoning_effort",),
    ("reasoning", "effort"),
    ("output_config", "effort"),
    ("generationConfig", "thinkingConfig", "thinkingLevel"),
    ("generationConfig", "thinkingConfig", "thinkingBudget"),
)


def endpoint_of(model: ModelSpec, *, old_run: bool = False) -> Endpoint:
    """Resolve a plan's model, or say what is wrong with it."""
    provider, where = provider_of(model), f"Model {model.name!r}"
    if provider == FUNCTION:
        raise BadInput(
            f"{where} is a Python function, which only a run calls. To route to it, serve it over "
            "HTTP, and give a --plan that lists it at that address."
        )
    _check_params(where, model, _TOOL_PARAMS if old_run else ())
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
        base_url = _base_url(where, provider, model.base_url or _gateway_of(model), model.model_id)
        # A gateway in the environment stands in for the provider, and so gets its key.
        key_env = _key_env(provider, model.base_url and base_url, model.api_key_env)
    endpoint = Endpoint(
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
    if provider != SIMULATED and PROVIDERS[provider].gets_google_token(endpoint):
        _check_google_auth(where, endpoint)
    return with_keys_for_its_address(endpoint, _gateway_variable(model))


def _check_google_auth(where: str, endpoint: Endpoint) -> None:
    if not (find_spec("google") and find_spec("google.auth") and find_spec("requests")):
        raise BadInput(f"{where} needs google-auth. Install peerjury's extra `vertex`.")
    if proxy := proxy_that_reads_keys(endpoint):
        raise BadInput(
            f"{where}: a .env file sets {proxy}, and that proxy could read your Google token. "
            f"If you trust it, export {proxy} in the shell."
        )


def search_endpoint(search: SearchSpec) -> Endpoint:
    """Resolve a plan's search service, or say what is wrong with it."""
    base_url = _base_url("The search service", search.service, search.base_url, search.service)
    endpoint = Endpoint(
        name=SEARCH,
        provider=search.service,
        model_id=search.service,
        base_url=base_url,
        key_env=_key_env(search.service, base_url, search.api_key_env),
        concurrency=search.concurrency,
        timeout_s=60,
        params={"max_results": search.results},
    )
    return with_keys_for_its_address(endpoint, None)


def chosen_cap(endpoint: Endpoint) -> int | None:
    """Return the plan's cap, unless it is the default, which may be over the server's limit.

    A stored plan spells out its defaults, so only the value tells.
    """
    default = ModelSpec.model_fields["max_tokens"].default
    return None if endpoint.max_tokens == default else endpoint.max_tokens


def provider_of(model: ModelSpec) -> str:
    """Return the provider's name in its one spelling."""
    provider = _SPELLINGS.get(model.provider.lower(), model.provider.lower())
    if model.provider == FUNCTION:
        return FUNCTION
    real = (name for name, spec in PROVIDERS.items() if not issubclass(spec.wire, Search))
    if provider not in (known := {*real, SIMULATED}):
        raise BadInput(
            f"Model {model.name!r} names the unknown provider {model.provider!r}. "
            f"{suggest(provider, {*known, FUNCTION})} For any other OpenAI-compatible server, "
            f"write openai/{model.model} and give its base_url."
        )
    return provider


def _gateway_of(model: ModelSpec) -> str | None:
    """Return the address that the environment gives a model for which the plan gives none."""
    spec = PROVIDERS.get(provider_of(model))
    variable = spec.address_variable if spec else None
    if model.base_url or not variable or not (url := os.environ.get(variable, "").strip()):
        return None
    try:
        return TypeAdapter(Address).validate_python(url)
    except ValueError:
        raise BadInput(
            f"{variable} must be a whole address with no password or key in it, such as "
            "https://gateway.example.com/v1. Fix it, unset it, or give the model a base_url."
        ) from None


def _gateway_variable(model: ModelSpec) -> str | None:
    """Name the variable that sends a model's calls anywhere but to its provider's one address."""
    if (url := _gateway_of(model)) is None:
        return None
    spec = PROVIDERS[provider_of(model)]
    return None if spec.base_url and spec.is_own_address(url) else spec.address_variable


def with_gateway(model: ModelSpec) -> ModelSpec:
    """Record which gateway a contestant answers through, since another may serve another model."""
    name = None
    # `endpoint_of` refuses a bad provider or address later, where the plan's line is known.
    with suppress(BadInput):
        if "answer" in model.roles and model.provider != IMPORTED and _gateway_variable(model):
            url = _base_url(model.name, provider_of(model), _gateway_of(model), model.model_id)
            name = f"gateway-{digest(url.partition('?')[0])[:12]}"
    return model if name == model.gateway else model.model_copy(update={"gateway": name})


def gateway_notices(models: Iterable[ModelSpec]) -> list[str]:
    """Say where calls and keys go, when the plan does not show it."""
    called = (model for model in models if model.provider != IMPORTED)
    gateways = {provider_of(model): url for model in called if (url := _gateway_of(model))}
    return [
        f"{PROVIDERS[name].address_variable} sends the {name} key and calls to "
        f"{Redactor().error(url)}."
        for name, url in gateways.items()
        if not PROVIDERS[name].is_own_address(url)
    ]


def _base_url(where: str, provider: str, written: str | None, model_id: str) -> str:
    """Complete an address in whichever of the usual ways it was written."""
    spec = PROVIDERS[provider]
    if spec.address:
        return spec.address(where, written and _CALL_PATH.sub("", written.rstrip("/ ")), model_id)
    if written is None:
        if spec.base_url is None:
            usual = "https://NAME.openai.azure.com" if provider == "azure" else "http://HOST:8888"
            raise BadInput(f"{where} needs a base_url for {provider}, such as {usual}.")
        return spec.base_url
    url = urlsplit(written.strip())
    path = _CALL_PATH.sub("", url.path.rstrip("/"))
    own_path = urlsplit(spec.base_url or "").path
    if provider == "azure":
        if path in ("", "/openai"):
            versioned = "api-version" in parse_qs(url.query)
            path = f"/openai/deployments/{quote(model_id, safe='')}" if versioned else "/openai/v1"
    elif spec.wire.name == "openai":
        if spec.is_own_address(written) and own_path.startswith(path):
            path = own_path
        path = path or "/v1"
    elif vertex := _VERTEX_PATH.match(path):
        path = vertex[0]
    elif not re.search(r"/v\d+(alpha|beta)?\d*$", path):
        path += own_path
    return url._replace(path=path, fragment="").geturl()


def _key_env(provider: str, base_url: str | None, written: str | None) -> str | None:
    """Name the key's variable. A provider's key goes to another address only when named."""
    if written is not None:
        return written
    keys = PROVIDERS[provider].keys
    if not keys or not PROVIDERS[provider].is_own_address(base_url):
        return None
    return next((name for name in keys if os.environ.get(name, "").strip()), keys[-1])


def _check_params(where: str, model: ModelSpec, allowed: tuple[str, ...]) -> None:
    generation = model.params.get("generationConfig")
    for name in (*model.params, *(generation if isinstance(generation, dict) else ())):
        if name not in allowed and (remedy := _RESERVED_PARAMS.get(name)):
            raise BadInput(f"{where} has {name!r} in its params. Remove it: {remedy}.")


def _check_effort(where: str, provider: str, model: ModelSpec) -> None:
    if model.effort is None:
        return
    spec = PROVIDERS.get(provider)
    if spec and (nearest := spec.wire_of(model.model_id).nearest_effort.get(model.effort)):
        raise BadInput(f"{where}: {provider} has no effort {model.effort!r}. Write {nearest}.")
    for path in _EFFORT_PARAMS:
        if at(model.params, *path) is not None:
            raise BadInput(f"{where} sets both effort and params.{'.'.join(path)}. Keep one.")

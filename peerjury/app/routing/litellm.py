"""The routes as a configuration for LiteLLM's proxy. It names key variables, never keys."""

import re
from collections.abc import Mapping
from string import Template
from typing import Any
from urllib.parse import parse_qs, urlsplit

import yaml

from peerjury.actors.calls import Endpoint
from peerjury.actors.providers.presets import chosen_cap, endpoint_of
from peerjury.actors.providers.registry import PROVIDERS, SIMULATED, wire_for
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec
from peerjury.projections.routing.routes import Routes

_PREFIXES = {
    **{name: name for name in ("anthropic", "deepseek", "gemini", "groq", "mistral", "openai")},
    **{"openrouter": "openrouter", "xai": "xai", "together": "together_ai"},
}
# LiteLLM lets a caller override these. It would read many other names as its own settings.
_OPENAI_FIELDS = {
    *("temperature", "top_p", "seed", "stop", "presence_penalty", "frequency_penalty"),
    *("reasoning_effort", "response_format", "service_tier"),
}


def as_litellm(routes: Routes, models: Mapping[str, ModelSpec]) -> str:
    """Give each route a model name, as `serve` does, and a second one for its fallback."""
    entries, fallbacks, to_set = [], [], dict[str, str]()
    for route in routes.routes:
        fallback_name = f"{route.name}:fallback"
        for name, chosen in ((route.name, route.primary), (fallback_name, route.fallback)):
            if chosen is not None:
                params = _params(chosen.model, models.get(chosen.model), to_set)
                entries.append({"model_name": name, "litellm_params": params})
        if route.fallback is not None:
            fallbacks.append({route.name: [fallback_name]})
    document = {"model_list": entries, "router_settings": {"fallbacks": fallbacks}}
    label = "# Simulated models: LiteLLM cannot call them.\n" if routes.simulated else ""
    label += "".join(f"# Set the variable {name} to: {value}\n" for name, value in to_set.items())
    return label + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _params(name: str, spec: ModelSpec | None, to_set: dict[str, str]) -> dict[str, Any]:
    if spec is None or spec.provider == "imported":
        raise BadInput(
            f"LiteLLM needs a provider for {name}, and the runs do not give one. "
            f"Add --plan with `models: [{{name: {name}, model: PROVIDER/ID}}]`."
        )
    endpoint = endpoint_of(spec)
    provider, base = endpoint.provider, endpoint.base_url
    prefix, address = _PREFIXES.get(provider), dict[str, str | None]()
    if provider == SIMULATED:
        return {"model": f"openai/{endpoint.model_id}", "mock_response": "A simulated answer."}
    if PROVIDERS[provider].claude_wire and wire_for(endpoint).chat_path is None:
        raise BadInput(
            f"{name} is on {provider}, for which no LiteLLM entry can be written. Use "
            "`peerjury serve`, or add --plan that lists it behind a gateway."
        )
    url = urlsplit(base or "")
    if version := parse_qs(url.query).get("api-version"):
        prefix = "azure"
        address = {"api_base": f"{url.scheme}://{url.netloc}", "api_version": version[0]}
    elif prefix is None or not PROVIDERS[provider].is_own_address(base):
        prefix = PROVIDERS[provider].wire.name
        # LiteLLM adds Anthropic's /v1 itself.
        address = {"api_base": re.sub("/v1$", "", base or "") if prefix == "anthropic" else base}
    # Without a key of its own, LiteLLM would send the provider's to this other address.
    key = f"os.environ/{endpoint.key_env}" if endpoint.key_env else "none"
    params: dict[str, Any] = {"model": f"{prefix}/{endpoint.model_id}", **address, "api_key": key}
    if endpoint.headers:
        params["extra_headers"] = {
            header: _header(text, to_set) for header, text in endpoint.headers.items()
        }
    if spec.system:
        params["litellm_system_prompt"] = spec.system
    return params | _settings(endpoint)


def _settings(endpoint: Endpoint) -> dict[str, Any]:
    """Return the settings that the model was ranked with, where LiteLLM passes them on."""
    settings: dict[str, Any] = {}
    if cap := chosen_cap(endpoint):
        settings["max_tokens"] = cap
    if endpoint.temperature is not None and "temperature" not in endpoint.params:
        settings["temperature"] = endpoint.temperature
    wire = wire_for(endpoint)
    fields, is_chat = wire.settings(), wire.name == "openai"
    if named := sorted(fields.keys() & _OPENAI_FIELDS if is_chat else ()):
        settings |= {name: fields.pop(name) for name in named}
        # Or LiteLLM refuses them for a model that it does not know.
        settings["allowed_openai_params"] = named
    return settings | ({"extra_body": fields} if fields else {})


def _header(text: str, to_set: dict[str, str]) -> str:
    """Refer to a header's variable. LiteLLM fills in only a whole value, as it does a key."""
    template = Template(text)
    if not (variables := template.get_identifiers()):
        return template.substitute()
    name = variables[0]
    if text not in (f"${name}", f"${{{name}}}"):
        name += "_HEADER"
        while to_set.setdefault(name, text) != text:
            name += "_"
    return f"os.environ/{name}"

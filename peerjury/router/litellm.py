"""The routes as a configuration for LiteLLM's proxy. It names key variables, never keys."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs, urlsplit

import yaml

from peerjury.actors.providers.presets import PRESETS, SIMULATED, endpoint_of, is_own_address
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec
from peerjury.projections.routing.routes import Routes

_PREFIXES = {
    **{name: name for name in ("anthropic", "deepseek", "gemini", "groq", "mistral", "openai")},
    **{"openrouter": "openrouter", "xai": "xai", "together": "together_ai"},
}


def as_litellm(routes: Routes, models: Mapping[str, ModelSpec]) -> str:
    """Give each route a model name, as `serve` does, and a second one for its fallback."""
    entries, fallbacks = [], []
    for route in routes.routes:
        spare = f"{route.name}:fallback"
        for name, chosen in ((route.name, route.primary), (spare, route.fallback)):
            if chosen is not None:
                params = _params(chosen.model, models.get(chosen.model))
                entries.append({"model_name": name, "litellm_params": params})
        if route.fallback is not None:
            fallbacks.append({route.name: [spare]})
    document = {"model_list": entries, "router_settings": {"fallbacks": fallbacks}}
    label = "# Simulated models: LiteLLM cannot call them.\n" * routes.simulated
    return label + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _params(name: str, spec: ModelSpec | None) -> dict[str, Any]:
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
    url = urlsplit(base or "")
    if version := parse_qs(url.query).get("api-version"):
        prefix = "azure"
        address = {"api_base": f"{url.scheme}://{url.netloc}", "api_version": version[0]}
    elif prefix is None or not is_own_address(provider, base):
        prefix = PRESETS[provider].wire
        # LiteLLM adds Anthropic's /v1 itself.
        address = {"api_base": re.sub("/v1$", "", base or "") if prefix == "anthropic" else base}
    # Without a key of its own, LiteLLM would send the provider's to this other address.
    key = f"os.environ/{endpoint.key_env}" if endpoint.key_env else "none"
    tuned = {} if endpoint.temperature is None else {"temperature": endpoint.temperature}
    return {"model": f"{prefix}/{endpoint.model_id}", **address, "api_key": key, **tuned}

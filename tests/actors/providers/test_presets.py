"""Where calls go, which key they take, and what they cost. Nothing here connects."""

import pytest

from peerjury.actors.calls import Prompt
from peerjury.actors.providers.clients import open_client
from peerjury.actors.providers.presets import search_endpoint
from peerjury.actors.providers.prices import price_of
from peerjury.actors.providers.registry import wire_for
from peerjury.events.errors import BadInput
from peerjury.events.plan.models import ModelSpec, SearchSpec
from tests.support.mock import endpoint

CHAT = "/chat/completions"
DAY = "2026-11-01"


def request_of(resolved):
    return wire_for(resolved).request(Prompt("Hello"))


@pytest.mark.parametrize(
    ("provider", "base", "key", "cap"),
    [
        ("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "max_completion_tokens"),
        ("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "max_tokens"),
        ("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "max_tokens"),
        ("xai", "https://api.x.ai/v1", "XAI_API_KEY", "max_tokens"),
        ("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "max_tokens"),
        ("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "max_tokens"),
        ("together", "https://api.together.ai/v1", "TOGETHER_API_KEY", "max_tokens"),
        ("ollama", "http://localhost:11434/v1", None, "max_tokens"),
        ("vllm", "http://localhost:8000/v1", None, "max_tokens"),
        ("llama.cpp", "http://localhost:9931/v1", None, "max_tokens"),
    ],
)
def test_a_preset_gives_the_address_the_key_and_the_cap(provider, base, key, cap):
    resolved = endpoint(f"{provider}/lab/id")
    request = request_of(resolved)
    assert (str(request.url), resolved.key_env) == (base + CHAT, key)
    messages = [{"role": "user", "content": "Hello"}]
    unstored = {"store": False} if provider == "openai" else {}
    assert request.body == {"model": "lab/id", "messages": messages, cap: 16384, **unstored}


@pytest.mark.parametrize(
    ("provider", "given", "url"),
    [
        ("openai", "http://h:1", "http://h:1/v1" + CHAT),
        ("openai", "http://h:1/v1/", "http://h:1/v1" + CHAT),
        ("openai", "http://h/v1/chat/completions", "http://h/v1" + CHAT),
        ("openai", "http://h/v1beta/openai", "http://h/v1beta/openai" + CHAT),
        ("groq", "https://api.groq.com", "https://api.groq.com/openai/v1" + CHAT),
        ("anthropic", None, "https://api.anthropic.com/v1/messages"),
        ("anthropic", "http://h", "http://h/v1/messages"),
        ("anthropic", "http://h/v1", "http://h/v1/messages"),
        ("anthropic", "http://h/anthropic/", "http://h/anthropic/v1/messages"),
        ("google", "http://h", "http://h/v1beta/models/m:generateContent"),
        ("gemini", "http://h/v1beta", "http://h/v1beta/models/m:generateContent"),
        ("gemini", "http://h/v1", "http://h/v1/models/m:generateContent"),
        ("azure", "https://h", "https://h/openai/v1" + CHAT),
        ("azure", "https://h/openai/v1/", "https://h/openai/v1" + CHAT),
        ("azure", "https://h?api-version=1", f"https://h/openai/deployments/m{CHAT}?api-version=1"),
    ],
)
def test_an_address_works_however_it_is_written(provider, given, url):
    assert str(request_of(endpoint(f"{provider}/m", base_url=given)).url) == url


@pytest.mark.parametrize(
    "base_url",
    ["http://127.0.0.1:1", "https://api.openai.com.example/v1", "http://api.openai.com/v1"],
)
@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "openrouter"])
def test_another_address_gets_no_key_unless_one_is_named(provider, base_url):
    assert endpoint(f"{provider}/m", base_url=base_url).key_env is None
    assert endpoint(f"{provider}/m", base_url=base_url, api_key_env="MINE").key_env == "MINE"


def test_models_of_one_provider_share_an_account():
    spelled_out = endpoint("openai/b", base_url="https://api.openai.com")
    assert endpoint("openai/a").account == spelled_out.account != endpoint("groq/a").account


def test_googles_key_wins_over_geminis(monkeypatch):
    monkeypatch.delenv("GOOGLE_API_KEY", raising=False)
    assert endpoint("gemini/m").key_env == "GEMINI_API_KEY"
    monkeypatch.setenv("GOOGLE_API_KEY", "set")
    assert endpoint("google/m").key_env == "GOOGLE_API_KEY"


@pytest.mark.parametrize(
    ("model", "settings", "remedy"),
    [
        ("antropic/m", {}, "Did you mean 'anthropic'"),
        ("tavily/m", {}, "unknown provider"),
        ("azure/m", {}, "needs a base_url"),
        ("openai/m", {"params": {"max_completion_tokens": 9}}, "set max_tokens"),
        ("gemini/m", {"params": {"generationConfig": {"candidateCount": 2}}}, "only one reply"),
        ("openai/m", {"simulated": {}}, "simulated/m"),
    ],
)
def test_a_bad_model_is_refused_with_its_remedy(model, settings, remedy):
    with pytest.raises(BadInput, match=remedy):
        endpoint(model, **settings)


@pytest.mark.parametrize("host", ["999.1.1.1", "xn--a", "é" * 99])
def test_an_impossible_host_is_refused(host):
    with pytest.raises(BadInput, match="Check base_url"):
        open_client(endpoint("openai/m", base_url=f"http://{host}"))


def test_search_services_resolve_like_models():
    assert search_endpoint(SearchSpec(service="tavily")).key_env == "TAVILY_API_KEY"
    assert search_endpoint(SearchSpec(service="tavily", base_url="http://h")).key_env is None
    with pytest.raises(BadInput, match="needs a base_url"):
        search_endpoint(SearchSpec(service="searxng"))


def price(model, **settings):
    return price_of(ModelSpec(name="m", model=model, **settings), DAY)


def test_the_plans_price_wins_even_when_it_is_free():
    free = price("openai/gpt-4o", price={"input": 0, "output": 0})
    assert (free.input, free.output, free.source, free.date) == (0, 0, "plan", DAY)


@pytest.mark.parametrize(
    ("model", "rates"),
    [
        ("openai/gpt-4o-mini", (0.15, 0.6)),
        ("openai/gpt-4o-mini-2024-07-18", (0.15, 0.6)),
        ("anthropic/claude-sonnet-4-5-20250929", (3, 15)),
        ("google/gemini-2.5-pro", (1.25, 10)),
        ("deepseek/deepseek-chat", (0.27, 1.1)),  # Its peak hours.
    ],
)
def test_a_listed_model_has_its_price_with_the_source(model, rates):
    # A day long past, since the list goes on correcting recent ones.
    listed = price_of(ModelSpec(name="m", model=model), "2025-09-01")
    assert (listed.input, listed.output) == rates
    assert listed.source.startswith("genai-prices ")


def test_the_price_is_that_of_the_day():
    later = price_of(ModelSpec(name="m", model="deepseek/deepseek-chat"), "2025-09-10")
    assert (later.input, later.output, later.date) == (0.56, 1.68, "2025-09-10")


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("anthropic/claude-sonnet-4-5-ultra", {}),
        ("gemini/my-gemini-1.5-flash-tune", {}),
        ("openai/gpt-4o", {"base_url": "http://127.0.0.1:1"}),
        ("openai/tts-1", {}),
        ("azure/gpt-4o", {"base_url": "https://h"}),
        ("ollama/gpt-4o", {}),
        ("simulated/gpt-4o", {}),
    ],
)
def test_any_other_price_is_unknown(model, settings):
    assert price(model, **settings) is None

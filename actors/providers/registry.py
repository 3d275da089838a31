"""The providers that a plan can name. A new format is a `Wire` and a line here."""

from dataclasses import replace

from peerjury.actors.calls import Endpoint
from peerjury.actors.providers.anthropic import Anthropic
from peerjury.actors.providers.clouds import BEDROCK, VERTEX
from peerjury.actors.providers.gemini import Gemini
from peerjury.actors.providers.responses import ChatOrResponses
from peerjury.actors.providers.search import SearXNG, Tavily
from peerjury.actors.providers.wire import Provider, Wire

SIMULATED = "simulated"
"""No format of its own: each simulated model is served in one of the others."""

PROVIDERS = {
    "openai": Provider(
        ChatOrResponses,
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "max_completion_tokens",
    ),
    "azure": Provider(
        ChatOrResponses,
        None,
        ("AZURE_OPENAI_API_KEY",),
        "AZURE_OPENAI_ENDPOINT",
        "max_completion_tokens",
    ),
    "openrouter": Provider(
        ChatOrResponses, "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)
    ),
    "deepseek": Provider(ChatOrResponses, "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "xai": Provider(ChatOrResponses, "https://api.x.ai/v1", ("XAI_API_KEY",)),
    "mistral": Provider(ChatOrResponses, "https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "groq": Provider(ChatOrResponses, "https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "together": Provider(
        ChatOrResponses,
        "https://api.together.ai/v1",
        ("TOGETHER_API_KEY",),
        other_hosts=("api-inference.together.ai", "api.together.xyz"),
    ),
    "ollama": Provider(ChatOrResponses, "http://localhost:11434/v1"),
    "vllm": Provider(ChatOrResponses, "http://localhost:8000/v1"),
    "llamacpp": Provider(ChatOrResponses, "http://localhost:9931/v1"),
    "anthropic": Provider(
        Anthropic, "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"
    ),
    "gemini": Provider(
        Gemini,
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
    ),
    "bedrock": BEDROCK,
    "vertex": VERTEX,
    "tavily": Provider(Tavily, "https://api.tavily.com", ("TAVILY_API_KEY",)),
    "searxng": Provider(SearXNG, None),
}


def wire_for(endpoint: Endpoint) -> Wire:
    provider = PROVIDERS[endpoint.provider]
    endpoint = replace(endpoint, base_url=endpoint.base_url or provider.base_url)
    return provider.wire_of(endpoint.model_id)(endpoint, provider)

import csv

import pytest

from peerjury.projections.common.identity import Directory, served_status
from tests.support import data


@pytest.mark.parametrize(
    ("requested", "served", "status"),
    [
        ("gpt-5", "gpt-5-2026-01-15", "matched"),
        ("claude-opus-4-5", "claude-opus-4-5-20251101", "matched"),
        ("claude-opus-4-0", "claude-opus-4-20250514", "matched"),
        ("claude-opus-4-5", "claude-opus-4-5@20251101", "matched"),
        ("claude-opus-4-5", "us.anthropic.claude-opus-4-5-20251101-v1:0", "matched"),
        ("jp.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5-20251101", "matched"),
        ("us-gov.anthropic.claude-haiku-5-5-v1", "claude-haiku-5-5", "matched"),
        ("au.anthropic.claude-opus-4-6-v1", "claude-opus-4-5", "substituted"),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929", "matched"),
        ("gpt-4", "gpt-4-0613", "matched"),
        ("gpt-4-0613", "gpt-4", "matched"),
        ("gemini-2.0-flash", "models/gemini-2.0-flash-001", "matched"),
        ("gemini-2.5-pro-preview", "gemini-2.5-pro-preview-05-06", "matched"),
        ("mistral-large-latest", "mistral-large-2512", "matched"),
        ("llama3", "llama3:latest", "matched"),
        ("xiaomi/mimo-v2.5:free", "MiMo-V2.5", "matched"),
        ("smollm2-135m", "/srv/SmolLM2-135M-Q4_K_M.gguf", "matched"),
        ("/srv/model.gguf", "/srv/model.gguf", "matched"),
        ("gpt-5.6", "gpt-5.6-sol", "matched"),
        ("openai/gpt-5.6", "openai/gpt-5.6-sol-2026-07-09", "matched"),
        ("gemini-flash-latest", "gemini-3.8-flash", "matched"),
        ("models/gemini-pro-latest", "gemini-3.1-pro-preview", "matched"),
        ("gemini-flash-lite-latest", "gemini-2.5-flash-lite-preview-09-2025", "matched"),
        ("deepseek-reasoner", "deepseek-v4-flash", "matched"),
        ("deepseek-chat", "deepseek-flash", "matched"),
        ("gpt-5.6", "gpt-5.6-luna", "substituted"),
        ("gpt-5.6-sol", "gpt-5.6-terra", "substituted"),
        ("gemini-flash-latest", "gemini-3.5-flash-lite", "substituted"),
        ("gemini-pro-latest", "gemini-3.8-flash", "substituted"),
        ("gemini-2.5-flash", "gemini-3.8-flash", "substituted"),
        ("grok-4-latest", "grok-3", "substituted"),
        ("deepseek-reasoner", "deepseek-chat", "substituted"),
        ("deepseek-reasoner", "deepseek-r1-distill-qwen-7b", "substituted"),
        ("deepseek-chat-v3-0324", "deepseek-v4-flash", "substituted"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", "substituted"),
        ("gemini-1.5-pro-001", "gemini-1.5-pro-002", "substituted"),
        ("gpt-5", "gpt-5-mini-2026-01-15", "substituted"),
        ("gpt-5", "gpt-5.1", "substituted"),
        ("gpt-4.1", "gpt-41", "substituted"),
        ("command-r", "command-r+", "substituted"),
        ("model-1", "model-2", "substituted"),
        ("model-10-11", "model-10", "substituted"),
        ("gpt-5", None, "unresolved"),
        ("gpt-5", " ", "unresolved"),
        ("local", "/srv/model.gguf", "unresolved"),
        ("local", "model.gguf", "unresolved"),
    ],
)
def test_a_served_id_is_compared_with_the_requested_one(requested, served, status):
    assert served_status(requested, served) == status


@pytest.fixture(scope="module")
def catalogue():
    with data("catalogue/models.csv").open(encoding="utf-8") as file:
        return [(row["id"], [row["name"]]) for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("target", "cited", "status", "model"),
    [
        ("xiaomi/mimo-v2.5", "MiMo V2.5", "matched", None),
        ("xiaomi/mimo-v2.5", "mimo_v2_5", "matched", None),
        ("xiaomi/mimo-v2.5", "openrouter/xiaomi/mimo-v2.5", "matched", None),
        ("xiaomi/mimo-v2.5", "Xiaomi MiMo‑V2.5", "matched", None),
        ("xiaomi/mimo-v2.5", "Xiaomi: MiMo-V2.5", "matched", None),
        ("xiaomi/mimo-v2.5", "MiMo-V2.5 (xiaomi/mimo-v2.5)", "matched", None),
        ("xiaomi/mimo-v2.5", "MiMo-V2.5 (Xiaomi)", "matched", None),
        ("xiaomi/mimo-v2.5", "mimo-v2.5-20260422", "matched", None),
        ("xiaomi/mimo-v2.5", "MiMo-V2-Flash", "substituted", "xiaomi/mimo-v2-flash"),
        ("xiaomi/mimo-v2.5", "MiMo-V2.5-Pro", "substituted", "xiaomi/mimo-v2.5-pro"),
        ("xiaomi/mimo-v2.5", "MiMo-V2.5 (Pro)", "substituted", "xiaomi/mimo-v2.5-pro"),
        ("xiaomi/mimo-v2.5", "mimo-v2.5-pro-0422", "substituted", "xiaomi/mimo-v2.5-pro"),
        ("xiaomi/mimo-v2.5", "MiMo", "unresolved", None),
        ("xiaomi/mimo-v2.5", "MiMo-V25", "unresolved", None),
        ("xiaomi/mimo-v2.5", "MiMo-V2.5 (Turbo)", "unresolved", None),
        ("xiaomi/mimo-v2.5", "", "unresolved", None),
        ("cohere/command-r-08-2024", "Command R+", "substituted", "cohere/command-r-plus-08-2024"),
        ("cohere/command-r-plus-08-2024", "Command R", "substituted", "cohere/command-r-08-2024"),
        ("cohere/command-r-plus-08-2024", "command r+", "matched", None),
        ("openai/gpt-4o", "openai/gpt-4o-2024-08-06", "matched", None),
        ("openai/gpt-4o-2024-08-06", "GPT-4o", "matched", None),
        (
            "openai/gpt-4o-2024-05-13",
            "gpt-4o-2024-08-06",
            "substituted",
            "openai/gpt-4o-2024-08-06",
        ),
        ("openai/gpt-4o-2024-05-13", "gpt-4o-2025-01-01", "substituted", "gpt-4o-2025-01-01"),
        ("anthropic/claude-haiku-4-5", "Claude Haiku 4.5", "matched", None),
        (
            "mistral/mistral-large-2512",
            "Mistral Large 2.1",
            "substituted",
            "mistral/mistral-large-2411",
        ),
    ],
)
def test_a_cited_name_resolves_exactly_or_not_at_all(catalogue, target, cited, status, model):
    found = Directory([(target, [])], catalogue).resolve(cited, target)
    assert (found.status, found.model) == (status, target if status == "matched" else model)


def test_every_catalogue_id_resolves_to_itself_and_to_no_other(catalogue):
    ids = [model for model, _ in catalogue]
    known, as_targets = Directory([], catalogue), Directory(catalogue)
    assert len(ids) == 231
    for model in ids:
        for written in (model, model.upper(), model.partition("/")[2].replace("-", " ")):
            assert known.find(written) == model
        assert [t for t in ids if as_targets.resolve(model, t).status == "matched"] == [model]


def test_every_catalogue_name_matches_its_own_model(catalogue):
    directory = Directory(catalogue)
    assert {directory.resolve(name, model).status for model, (name,) in catalogue} == {"matched"}


def test_a_name_that_fits_two_targets_is_unresolved():
    directory = Directory([("acme/chat", []), ("apex/chat", [])])
    assert directory.resolve("chat", "acme/chat").status == "unresolved"
    assert directory.resolve("apex/chat", "acme/chat").status == "substituted"
    assert directory.resolve("Acme Chat", "acme/chat").status == "matched"

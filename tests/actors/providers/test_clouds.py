"""Bedrock and Vertex, beside what their official SDKs send to the same mock."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from peerjury.actors.providers.registry import PROVIDERS, wire_for
from peerjury.events.errors import BadInput
from tests.support.mock import GOOD, endpoint, error, send

KEY = "ABSKQmVkcm9ja0FQSUtleS1tYWRlLXVw"
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "my-project")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "global")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture
def own(mock, monkeypatch):
    """The mock, as both providers' own address."""
    for name in ("bedrock", "vertex"):
        monkeypatch.setitem(PROVIDERS, name, replace(PROVIDERS[name], own_origins=mock.url))
    return mock


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.issued += 1
        token = {"access_token": f"ya29.made-up-{self.server.issued}", "expires_in": 3600}
        body = json.dumps(token | self.server.fields).encode()
        self.send_response_only(self.server.status)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def google(tmp_path, monkeypatch):
    """A made-up service account, whose tokens come from loopback."""
    from cryptography.hazmat.primitives import serialization as formats
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    )
    with HTTPServer(("127.0.0.1", 0), _TokenHandler) as server:
        server.issued, server.status, server.fields = 0, 200, {}
        account = {
            "type": "service_account",
            "project_id": "my-project",
            "client_email": "judge@my-project.example",
            "private_key": key.decode(),
            "token_uri": f"http://127.0.0.1:{server.server_port}/token",
        }
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
        threading.Thread(target=server.serve_forever, args=(0.002,), daemon=True).start()
        yield server
        server.shutdown()


def alike(mock, model, form, sdk_call):
    mock.answer(200, GOOD[form], {"content-type": "application/json"})
    (reply,) = send(endpoint(model, base_url=mock.url, max_tokens=50), "Hello")
    sdk_call()
    ours, theirs = mock.sent
    assert (reply.text, reply.usage.output) == ("Hi", 5)
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in ("authorization", "anthropic-version", "x-api-key", "x-goog-api-key"):
        assert ours.headers.get(name) == theirs.headers.get(name)
    assert ours.headers["authorization"].startswith("Bearer ")


def test_bedrock_is_called_as_openais_sdk_calls_it(own):
    from openai import BedrockOpenAI

    assert endpoint("bedrock/openai.gpt").base_url == str(BedrockOpenAI().base_url).rstrip("/")
    create = BedrockOpenAI(base_url=f"{own.url}/openai/v1").chat.completions.create
    asked = {"model": "openai.gpt", "messages": HELLO, "max_completion_tokens": 50}
    alike(own, "bedrock/openai.gpt", "openai", lambda: create(**asked))


def test_claude_on_bedrock_is_called_as_anthropics_sdk_calls_it(own):
    from anthropic import AnthropicBedrockMantle as Client

    model = "anthropic.claude-haiku-5-5"
    assert endpoint(f"bedrock/{model}").base_url == str(Client().base_url).rstrip("/") + "/v1"
    create = Client(base_url=f"{own.url}/anthropic").messages.create
    asked = {"model": model, "messages": HELLO, "max_tokens": 50}
    alike(own, f"bedrock/{model}", "anthropic", lambda: create(**asked))


def test_claude_on_vertex_is_called_as_anthropics_sdk_calls_it(own, google):
    from anthropic import AnthropicVertex

    place = {"region": "global", "project_id": "my-project", "access_token": "ya29.made-up-1"}
    create = AnthropicVertex(**place, base_url=f"{own.url}/v1").messages.create
    model = "claude-haiku-5-5@20261001"
    asked = {"model": model, "messages": HELLO, "max_tokens": 50}
    alike(own, f"vertex/{model}", "anthropic", lambda: create(**asked))


def test_claude_on_vertex_falls_back_to_the_older_version(own, google):
    refusal, old = (400, error("anthropic_version is invalid")), "vertex-2023-10-16"
    own.respond = lambda s: (200, GOOD["anthropic"]) if old in s.body.values() else refusal
    first, second = send(endpoint("vertex/claude-x", base_url=own.url), "Hello", "Hello")
    assert (first.fault.kind, second.text) == ("adapted", "Hi")


def genai_client(location, **options):
    from google import genai
    from google.oauth2.credentials import Credentials

    place = {"project": "my-project", "location": location}
    return genai.Client(
        vertexai=True, **place, credentials=Credentials("ya29.made-up-1"), http_options=options
    )


def test_gemini_on_vertex_is_called_as_googles_sdk_calls_it(own, google):
    client = genai_client("global", base_url=own.url)
    asked = {"model": "gemini-3.8-flash", "contents": "Hello", "config": {"max_output_tokens": 50}}
    alike(own, "vertex/gemini-3.8-flash", "gemini", lambda: client.models.generate_content(**asked))


@pytest.mark.parametrize("location", ["global", "eu", "us-east5"])
def test_vertex_has_the_hosts_that_the_sdks_choose(location, monkeypatch):
    from anthropic import AnthropicVertex

    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", location)
    hosts = {
        "claude-x": str(AnthropicVertex(region=location, access_token="t").base_url),
        "gemini-x": genai_client(location)._api_client._http_options.base_url,
    }
    for model, start in hosts.items():
        found = endpoint(f"vertex/{model}")
        assert found.base_url.startswith(start) and f"/locations/{location}/" in found.base_url
        assert wire_for(found).provider.gets_google_token(found)


@pytest.mark.parametrize(("expires_in", "tokens"), [(3600, 1), (1, 2)])
def test_calls_share_a_token_until_it_nears_its_end(own, google, expires_in, tokens):
    google.fields = {"expires_in": expires_in}
    own.answer(200, GOOD["gemini"])
    send(endpoint("vertex/gemini-x", base_url=own.url), ["a", "b", "c"], "d")
    assert own.sent[-1].headers["authorization"] == f"Bearer ya29.made-up-{tokens}"
    assert google.issued == tokens


def test_an_echoed_token_is_hidden(own, google):
    own.respond = lambda sent: (403, error(f"Refused {sent.headers['authorization'][7:]}"))
    fault = own.call("vertex").fault
    assert "made-up" not in fault.message and "may use Vertex AI" in fault.message


def test_refused_or_missing_credentials_send_nothing_and_name_the_remedy(own, google, tmp_path):
    google.status, google.fields = 400, {"error": "invalid_grant"}
    faults = [own.call("vertex").fault]
    (tmp_path / "account.json").unlink()
    for fault in [*faults, own.call("vertex").fault]:
        assert (fault.kind, fault.maybe_billed) == ("denied", False)
        assert "GOOGLE_APPLICATION_CREDENTIALS" in fault.message
    assert not own.sent


@pytest.mark.parametrize("provider", ["bedrock", "vertex"])
def test_another_address_gets_no_key_or_token(mock, google, provider):
    mock.call(provider)
    assert "authorization" not in mock.sent[0].headers and not google.issued


@pytest.mark.parametrize(
    ("url", "is_own"),
    [
        ("https://bedrock-runtime.us-gov-west-1.amazonaws.com", True),
        ("http://bedrock-mantle.us-east-1.api.aws", False),
        ("https://bedrock-runtime.s3.amazonaws.com", False),
        ("https://bedrock-mantle.us-east-1.api.aws.example", False),
    ],
)
def test_bedrocks_key_is_for_its_own_hosts(url, is_own):
    assert bool(endpoint("bedrock/m", base_url=url).key_env) == is_own


@pytest.mark.parametrize("value", ["", "host.example/"])
@pytest.mark.parametrize(
    ("model", "variable"), [("bedrock/m", "AWS_REGION"), ("vertex/m", "GOOGLE_CLOUD_PROJECT")]
)
def test_a_missing_or_bad_place_is_refused(monkeypatch, model, variable, value):
    for other in ("AWS_DEFAULT_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"):
        monkeypatch.delenv(other, raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(BadInput, match=variable):
        endpoint(model)

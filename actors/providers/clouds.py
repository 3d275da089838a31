"""Amazon Bedrock and Google's Vertex AI, which serve the usual formats at their own addresses."""

import os
import re
from typing import ClassVar
from urllib.parse import quote, urlsplit

from peerjury.actors.calls import Endpoint, Prompt
from peerjury.actors.providers.anthropic import Anthropic
from peerjury.actors.providers.gemini import Gemini
from peerjury.actors.providers.responses import ChatOrResponses
from peerjury.actors.providers.wire import Provider, Request, Wire, is_claude
from peerjury.events.errors import BadInput

_VERTEX_VERSIONS = {"2023-06-01": "vertex-2023-10-16"}
"""Vertex has its own name for the older version, which a model with a temperature needs."""
_VERTEX_PLACE = re.compile(r".*/projects/[^/]+/locations/[^/]+")
_REGION = "[a-z0-9-]+"
_AWS_REGION = r"[a-z]{2}(-[a-z]+)+-\d"
"""Strict, since anyone can name a bucket under amazonaws.com."""


class _OnACloud(Wire):
    """It takes a bearer token, and has no Chat Completions beside it."""

    chat_path: ClassVar[str | None] = None
    authorization = Wire.authorization
    avoids_chat = Wire.avoids_chat


class BedrockClaude(_OnACloud, Anthropic):
    pass


class VertexClaude(_OnACloud, Anthropic):
    """The model is named in the address, and the version in the body."""

    def __init__(self, endpoint: Endpoint, provider: Provider) -> None:
        super().__init__(endpoint, provider)
        self._url = self.url(f"/models/{quote(endpoint.model_id, safe='@')}:rawPredict")

    def request(self, prompt: Prompt) -> Request:
        request = super().request(prompt)
        body = {name: value for name, value in (request.body or {}).items() if name != "model"}
        version = request.headers["anthropic-version"]
        body.setdefault("anthropic_version", _VERTEX_VERSIONS.get(version, version))
        return Request(request.url, body)


class VertexGemini(_OnACloud, Gemini):
    pass


def _setting(where: str, variables: tuple[str, ...], shape: str, default: str = "") -> str:
    """Read a part of an address from the environment. Its shape keeps it from naming a host."""
    for name in variables:
        if value := os.environ.get(name, "").strip():
            if not re.fullmatch(shape, value):
                raise BadInput(f"{where}: {name} is not a valid name. Fix it, or give a base_url.")
            return value
    if not default:
        raise BadInput(f"{where} needs {variables[0]}. Set it, or give the model a base_url.")
    return default


def _bedrock_address(where: str, written: str | None, model_id: str) -> str:
    if written is None:
        region = _setting(where, ("AWS_REGION", "AWS_DEFAULT_REGION"), _AWS_REGION)
        written = f"https://bedrock-mantle.{region}.api.aws"
    url = urlsplit(written)
    path = url.path or ("/anthropic" if is_claude(model_id) else "/openai")
    return url._replace(path=f"{path.removesuffix('/v1')}/v1").geturl()


def _vertex_address(where: str, written: str | None, model_id: str) -> str:
    publisher, version = ("anthropic", "v1") if is_claude(model_id) else ("google", "v1beta1")
    if place := _VERTEX_PLACE.match(written or ""):
        return f"{place[0]}/publishers/{publisher}"
    project = _setting(where, ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"), r"[\w.:-]+")
    location = _setting(where, ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"), _REGION, "global")
    root = written or f"https://{_vertex_host(location)}.googleapis.com"
    if not re.search(r"/v1(beta1)?$", root):
        root += f"/{version}"
    return f"{root}/projects/{project}/locations/{location}/publishers/{publisher}"


def _vertex_host(location: str) -> str:
    if location in ("us", "eu"):
        return f"aiplatform.{location}.rep"
    return "aiplatform" if location == "global" else f"{location}-aiplatform"


BEDROCK = Provider(
    ChatOrResponses,
    None,
    ("AWS_BEARER_TOKEN_BEDROCK",),
    cap_field="max_completion_tokens",
    claude_wire=BedrockClaude,
    address=_bedrock_address,
    own_origins=rf"https://bedrock-(mantle|runtime)\.{_AWS_REGION}\.(api\.aws|amazonaws\.com)",
)
VERTEX = Provider(
    VertexGemini,
    None,
    claude_wire=VertexClaude,
    address=_vertex_address,
    own_origins=rf"https://({_REGION}-)?aiplatform(\.(us|eu)\.rep)?\.googleapis\.com",
    google_auth=True,
)

"""A server that sends exactly the bytes it is told to, and a way to call it."""

import asyncio
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from peerjury.actors.calls import Prompt
from peerjury.actors.providers.clients import open_client
from peerjury.actors.providers.presets import endpoint_of
from peerjury.events.plan.models import ModelSpec

SCORE = {"type": "integer", "minimum": 1, "maximum": 10}
SCHEMA = {"type": "object", "properties": {"score": SCORE}, "required": ["score"]}
BALLOT = Prompt("Reply in JSON.", SCHEMA)


@dataclass
class Sent:
    method: str
    path: str
    headers: dict
    body: dict | None
    port: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(content) if content else None
        sent = Sent(self.command, self.path, headers, body, self.client_address[1])
        self.server.sent.append(sent)
        status, body, *headers = self.server.respond(sent)
        if callable(body):
            self.close_connection = True
            return body(self.wfile)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"content-length": len(content), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        return self.wfile.write(content)

    do_GET = do_POST


class Mock(ThreadingHTTPServer):
    """`respond(sent)` gives (status, body[, headers]); a callable body writes to the socket."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent = []
        self.answer(200, chat())
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def answer(self, *response):
        self.respond = lambda sent: response
        return self

    def endpoint(self, provider="openai", **settings):
        return endpoint(f"{provider}/m", **{"base_url": self.url, **settings})

    def call(self, provider="openai", prompt="Hello", **settings):
        return send(self.endpoint(provider, **settings), prompt)[0]


def endpoint(model, **settings):
    return endpoint_of(ModelSpec(name="m", model=model, **settings))


def send(endpoint, *steps):
    """Send prompts through one client, one after another; those in a list go at once."""

    async def run():
        client, replies = open_client(endpoint), []
        try:
            for step in steps:
                prompts = step if isinstance(step, list) else [step]
                prompts = [Prompt(each) if isinstance(each, str) else each for each in prompts]
                replies += await asyncio.gather(*map(client.send, prompts))
        finally:
            await client.aclose()
        return replies

    return asyncio.run(run())


def chat(content="Hi", finish="stop", **fields):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"model": "m-1", "choices": [choice], "usage": usage, **fields}


def message(stop_reason="end_turn", **fields):
    content, usage = [{"type": "text", "text": "Hi"}], {"input_tokens": 10, "output_tokens": 5}
    return {
        "model": "m-1",
        "content": content,
        "stop_reason": stop_reason,
        "usage": usage,
        **fields,
    }


def generated(text="Hi", reason="STOP", token=None, **fields):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": reason}
    candidate |= {"continuationToken": token} if token else {}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return {"modelVersion": "m-1", "candidates": [candidate], "usageMetadata": usage, **fields}


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


GOOD = {"openai": chat(), "anthropic": message(), "gemini": generated()}

"""Planted runs, a mock provider and a served router, for the routing tests."""

import asyncio
import json
import random
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from peerjury.actors.simulator.server import Listener
from peerjury.app.routing.policy import RouteSources
from peerjury.events.schema import AnswerGiven, JudgmentCast, Mark, QuestionAsked
from peerjury.plans.loading import load_plan
from peerjury.projections.cache import open_tables
from peerjury.server.serving import application, open_router
from tests.support import write_log


def planted(folder, quality, *, questions=40, seed=0, costs=None, waits=None, **options):
    """Write a run from `quality[task][model]`. Questions vary far more than answers do."""
    rng, events, luck = random.Random(seed), [], {}
    sd, noise = options.pop("sd", 0.3), options.pop("noise", 0.2)
    top, lenient = options.pop("top", 10), options.pop("lenient", 0)
    for task, models in quality.items():
        for number in range(questions):
            question, level = f"{task}-{number}", rng.gauss(lenient, 0.8)
            events.append(
                QuestionAsked(question=question, text=f"{seed} {question}", category=task)
            )
            # Each model's luck cancels over two questions, so the planted gaps are the ones seen.
            luck = {m: -luck[m] if number % 2 else rng.gauss(0, sd) for m in models}
            worth = {model: mean + level + luck[model] for model, mean in models.items()}
            for model in models:
                facts = {
                    "cost_usd": (costs or {}).get(model),
                    "latency_s": (waits or {}).get(model),
                }
                events.append(AnswerGiven(question=question, model=model, text="x", **facts))
            for judge in ("j1", "j2", "j3"):
                given = {m: min(max(w + rng.gauss(0, noise), 1), 10) for m, w in worth.items()}
                marks = [Mark(model=m, score=1 + (s - 1) * (top - 1) / 9) for m, s in given.items()]
                ballot = {"question": question, "judge": judge, "role": "peer", "mode": "blind"}
                events.append(JudgmentCast(**ballot, marks=tuple(marks)))
    return open_tables(write_log(folder, events, scale=(1, top), **options))


def chunk(text=None, finish=None, **more):
    choice = {"index": 0, "delta": {"content": text} if text else {}, "finish_reason": finish}
    data = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return f"data: {json.dumps({**data, 'choices': [choice], **more})}\n\n".encode()


USAGE = {"prompt_tokens": 100, "completion_tokens": 200, "total_tokens": 300}
STREAM = [("content-type", "text/event-stream")]


class Mock:
    """A server that records requests. `script` holds (status, headers, pieces) to give instead.

    Among the pieces, an event is waited for, and "hang" waits until the client has gone.
    """

    def __init__(self, words="hello"):
        self.words, self.script, self.seen = words, None, []
        self.hung_up = threading.Event()

    def __enter__(self):
        self._listener = Listener(self.__call__)
        self.url = self._listener.url
        return self

    def __exit__(self, *error):
        self._listener.close()

    async def __call__(self, scope, receive, send):
        content, more = b"", True
        while more:
            message = await receive()
            content, more = content + message["body"], message["more_body"]
        body = json.loads(content)
        self.seen.append(
            (scope["path"], {k.decode(): v.decode() for k, v in scope["headers"]}, body)
        )
        script = self.script(scope["path"]) if callable(self.script) else self.script
        status, headers, pieces = script or self._answer(body)
        headers = [(name.encode(), value.encode()) for name, value in headers]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for piece in pieces:
            if piece == "hang":
                await receive()
                return self.hung_up.set()
            if isinstance(piece, threading.Event):
                await asyncio.to_thread(piece.wait, 20)
                continue
            piece = piece if isinstance(piece, bytes) else json.dumps(piece).encode()
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        return await send({"type": "http.response.body"})

    def _answer(self, body):
        if body.get("stream"):
            usage = [chunk(choices=[], usage=USAGE)] if body.get("stream_options") else []
            halves = [chunk(self.words[:2]), chunk(self.words[2:]), chunk(finish="stop")]
            return 200, STREAM, [*halves, *usage, b"data: [DONE]\n\n"]
        message = {"role": "assistant", "content": self.words}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return 200, [], [{"model": body.get("model"), "choices": choices, "usage": USAGE}]


@contextmanager
def served(runs, plan=None, *, token=None, shadow=None, told=None, port=0, by=()):
    """Serve in a thread, on loopback, and yield the address."""
    sources = RouteSources(runs, plan and load_plan(plan))
    router = open_router(sources, shadow, ([] if told is None else told).append)
    config = uvicorn.Config(
        application(runs, router, token, 100_000, by), log_config=None, ws="none"
    )
    server = uvicorn.Server(config)
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found

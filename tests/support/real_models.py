"""A run of real models under llama.cpp that is killed, resumed and checked."""

import gzip
import json
import math
import re
import socket
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil

from peerjury.actors.calls import Prompt
from peerjury.actors.protocols.outcomes import asked_again
from peerjury.events.log import LogReader

_ANSWER = re.compile(r"<<<(Answer \w+ \w{8})>>>\n.*?\n<<<end \1>>>", re.DOTALL)
_MARKER = re.compile(r" \w{8}>>>")
_REMINDER = asked_again(Prompt("", schema={})).text
_PATIENCE_S = 600


@contextmanager
def llama(server, model, log, *options):
    """Yield the address of a llama-server, once it has loaded the model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fixed = f"--host 127.0.0.1 --port {port} -c 4096 -np 2 -t 1 --offline --no-ui".split()
    with log.open("wb") as output:
        process = subprocess.Popen([server, "-m", model, *fixed, *options], stderr=output)
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _PATIENCE_S
        while not _is_ready(address):
            assert process.poll() is None and time.monotonic() < deadline, log.read_bytes()[-2000:]
            time.sleep(0.2)
        yield address
    finally:
        process.kill()
        process.wait()


def _is_ready(address):
    try:
        return httpx.get(f"{address}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


class _Relay(BaseHTTPRequestHandler):
    """Passes /NAME/v1/... to that model's server, and keeps each request."""

    def do_POST(self):
        _, name, path = self.path.split("/", 2)
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.received.append(body)
        url = f"{self.server.addresses[name]}/{path}"
        # The caller is killed on purpose, and the servers are stopped after it.
        with suppress(OSError, httpx.TransportError):
            reply = self.server.client.post(url, json=body)
            self.send_response(reply.status_code)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(reply.content)

    def log_message(self, *_):
        pass


@contextmanager
def relay(addresses):
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as server,
        httpx.Client(timeout=None, trust_env=False) as server.client,
    ):
        server.addresses, server.received = addresses, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.received
        finally:
            server.shutdown()


def published(path):
    """Read MGSM or MMLU-Pro without the product's help, as (question, options, reference)."""
    if path.suffix == ".tsv":
        rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
        return [(question, [], reference) for question, reference in rows]
    rows = json.loads(gzip.decompress(path.read_bytes()))
    return [(row["question"], row["options"], row["answer"]) for row in rows]


def check_prompts(received, rows):
    """Fail unless each request is a whole question in a frame that says nothing of its reference.

    A search for `3` or `B` would prove nothing. So the question, its lettered options and the
    models' answers are cut out, and what is left must also be sent for a different reference.
    The questions sent must therefore not all have the same one.
    """
    references = defaultdict(set)
    for body in received:
        text = _ANSWER.sub("", "\n".join(message["content"] for message in body["messages"]))
        text = text.removesuffix(_REMINDER)
        for question, options, reference in rows:
            lettered = (
                rf"\W+{chr(65 + n)}\W+{re.escape(o.strip())}" for n, o in enumerate(options)
            )
            if question.strip() in text:
                frame, whole = re.subn(re.escape(question.strip()) + "".join(lettered), "", text)
                if whole:
                    rest = json.dumps(body | {"messages": None, "model": None}, sort_keys=True)
                    references[_MARKER.sub("", frame), rest].add(reference)
                    break
        else:
            raise AssertionError(f"No whole question is in this prompt:\n{text}")
    for frame, sent_for in references.items():
        assert len(sent_for) > 1, f"Sent only where the reference is {sent_for}:\n{frame}"


def _records(run, kind):
    return [record for record in LogReader(run) if record["type"] == kind]


def _kill_after(calls, command, run):
    log = run / "events.jsonl"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not log.exists() or log.read_bytes().count(b'"CallRecorded"') < calls:
            assert process.poll() is None, "The run ended before it could be killed."
            time.sleep(0.1)
        below = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    for each in below:
        deadline = time.monotonic() + _PATIENCE_S
        with suppress(psutil.NoSuchProcess):
            while each.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, f"{each} outlived the run."
                time.sleep(0.1)


def trial(peerjury, addresses, questions, folder, *, count, settings):
    """Run, kill, resume and check one file's first questions. Return the figures."""
    folder.mkdir(parents=True)
    plan, run = folder / "plan.json", folder / "run"
    command = [*peerjury, "run", plan, "--out", run]
    with relay(addresses) as (url, received):
        models = [
            {"name": name, "model": f"llamacpp/{name}", "base_url": f"{url}/{name}/v1"}
            | {"concurrency": 1, "temperature": 0, **settings}
            for name in addresses
        ]
        tournament = {"questions": str(questions.resolve()), "total_questions": count}
        tournament |= {"modes": ["blind"], "bias_sample": 0}
        plan.write_text(json.dumps({"models": models, "tournament": tournament}), "utf-8")
        # Each model answers each question and casts one ballot on it, so this is half.
        _kill_after(count * len(models), command, run)
        before = len(_records(run, "CallRecorded"))
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    (folder / "requests.json").write_text(json.dumps(received, indent=1), "utf-8")
    check_prompts(received, published(questions))

    calls = _records(run, "CallRecorded")
    assert len(calls) > before and not any(call.get("simulated") for call in calls)
    assert len(received) - len(calls) <= len(models), "More was lost than the calls in flight."
    answered = Counter(call["work_id"] for call in calls if call["step"] == "answer")
    assert list(answered.values()) == [1] * count * len(models), answered
    subprocess.run([*peerjury, "verify", run], stdout=subprocess.DEVNULL, check=True)
    report = json.loads(subprocess.check_output([*peerjury, "report", run, "--format", "json"]))
    graded = report["truth"]["references"]["models"]
    assert {row["model"]: row["answered"] for row in graded} == dict.fromkeys(addresses, count)
    assert all(math.isclose(row["accuracy"]["value"], row["correct"] / count) for row in graded)
    return {
        "status": status,
        "requests": len(received),
        "calls": len(calls),
        "calls_before_kill": before,
        "scores": report["coverage"]["scores"],
        "failed_ballots": report["coverage"]["failed_ballots"],
        "identities": sorted({row["status"] for row in report["identities"]}),
        "correct": {row["model"]: row["correct"] for row in graded},
        "ungraded": {row["model"]: row["ungraded"] for row in graded},
        "warnings": report["warnings"],
    }

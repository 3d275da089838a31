"""Keys, proxies and connections."""

import asyncio
import json
import shutil
import ssl
import subprocess
import sys
import threading

import httpx
import pytest

from peerjury.actors.calls import Prompt
from peerjury.actors.providers import connections
from peerjury.actors.providers.clients import open_client
from peerjury.actors.providers.connections import proxy_for
from tests.support.mock import chat, endpoint, error, send

KEY = "sk-Zq7/Xw9+Vr5Tn3"


@pytest.fixture
def proxy_variables(mock, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, mock.url)
    monkeypatch.setenv("no_proxy", "inside.invalid")


@pytest.mark.parametrize(
    "response",
    [
        (401, error(f"Incorrect API key: {KEY}")),
        (500, f"<p>Bearer {KEY}</p>".encode()),
        (500, b"key=sk-Zq7%2FXw9%2BVr5Tn3"),
        (500, error("x" * 580 + KEY)),
        (500, b"<" + b"x" * 19_990 + b">" + KEY.encode()),
        (200, chat(f"Your key is {KEY}", model=KEY)),
        (200, json.dumps(chat(KEY)).replace("sk-", r"\u0073k-").encode()),
        (200, lambda wire: wire.write(f"{KEY}\r\n\r\n".encode())),
    ],
    ids=lambda value: "",
)
def test_an_echoed_key_goes_no_further(mock, monkeypatch, response):
    monkeypatch.setenv("MINE", KEY)
    assert "Zq7" not in repr(mock.answer(*response).call(api_key_env="MINE"))


def test_a_placeholder_key_does_not_eat_words(mock, monkeypatch):
    monkeypatch.setenv("MINE", "none")
    assert mock.answer(200, chat("There are none.")).call(api_key_env="MINE").text.endswith("none.")


@pytest.mark.parametrize("value", ["", "  ", "sk-Zq7\nXw9", "sk-Zq7é", "sk-Zq7\udcff"])
def test_a_key_that_cannot_be_sent_is_named_and_not_shown(mock, monkeypatch, value):
    monkeypatch.setenv("MINE", value)
    fault = mock.call(api_key_env="MINE").fault
    assert (fault.kind, mock.sent) == ("denied", [])
    assert "MINE" in fault.message and "Zq7" not in fault.message


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_a_providers_key_does_not_reach_another_server(mock, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    mock.call(provider)
    assert KEY not in repr(mock.sent[0])


@pytest.mark.usefixtures("proxy_variables")
def test_only_other_machines_are_reached_through_the_proxy(mock):
    mock.call()
    send(endpoint("openai/m", base_url="http://models.invalid"), "Hello")
    paths = [sent.path for sent in mock.sent]
    assert paths == ["/v1/chat/completions", "http://models.invalid/v1/chat/completions"]
    for host in ("localhost:1", "[::1]", "127.9.9.9", "inside.invalid"):
        assert proxy_for(httpx.URL(f"https://{host}")) is None


@pytest.mark.usefixtures("proxy_variables")
def test_a_proxy_that_cannot_be_used_is_reported_without_its_password(monkeypatch):
    monkeypatch.setenv("http_proxy", "ftp://me:Zq7@127.0.0.1")
    (reply,) = send(endpoint("openai/m", base_url="http://models.invalid"), "Hello")
    assert (reply.fault.kind, reply.fault.maybe_billed) == ("denied", False)
    assert "proxy" in reply.fault.message and "Zq7" not in reply.fault.message


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
@pytest.mark.parametrize("trusted", ["by name", "by the system", None])
def test_a_servers_certificate_is_checked(mock, monkeypatch, tmp_path, trusted):
    pem = tmp_path / "server.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    where = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*make.split(), *where], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    mock.socket = context.wrap_socket(mock.socket, server_side=True)
    monkeypatch.setattr(connections, "_tls", connections._tls.__wrapped__)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    if trusted == "by name":
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    elif trusted:  # A test cannot add to the system's store, so it moves the store.
        paths = "set_default_verify_paths"
        monkeypatch.setattr(ssl.SSLContext, paths, lambda self: self.load_verify_locations(pem))
    reply = mock.call(base_url=mock.url.replace("http", "https"))
    if trusted:
        assert reply.text == "Hi"
    else:
        assert "CERTIFICATE_VERIFY_FAILED" in reply.fault.message and not reply.fault.maybe_billed


def test_calls_fly_together_and_then_reuse_their_connections(mock):
    together = threading.Barrier(40, timeout=30)
    mock.respond = lambda sent: (200, chat(str(together.wait())))
    replies = send(mock.endpoint(), ["Hello"] * 40, ["Hello"] * 40)
    assert len({reply.text for reply in replies}) == 40
    assert len({sent.port for sent in mock.sent}) == 40


def test_a_cancelled_call_is_cancelled_and_leaves_the_client_usable(mock):
    arrived, done = threading.Event(), threading.Event()

    def respond(sent):
        if not arrived.is_set():
            arrived.set()
            done.wait(30)
        return 200, chat()

    async def run():
        client = open_client(mock.endpoint())
        call = asyncio.create_task(client.send(Prompt("Hello")))
        await asyncio.to_thread(arrived.wait)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        reply = await client.send(Prompt("Hello"))
        await client.aclose()
        return reply

    mock.respond = respond
    assert asyncio.run(run()).text == "Hi"
    done.set()


def test_a_real_providers_client_imports_nothing_heavy(mock):
    program = f"""
import asyncio, sys
from peerjury.actors.calls import Endpoint, Prompt
from peerjury.actors.providers.clients import open_client
client = open_client(Endpoint("m", "openai", "m", {mock.url!r}))
print(asyncio.run(client.send(Prompt("Hello"))).text, *sys.modules)
"""
    text, *modules = subprocess.check_output([sys.executable, "-c", program]).decode().split()
    assert text == "Hi"
    assert not {"pydantic", "numpy", "pyarrow", "uvicorn"} & set(modules)


def _raw(text):
    body = json.dumps(chat(text)).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@pytest.mark.parametrize("first", ["hangs up", "says goodbye", "grows stale"])
def test_a_connection_that_is_unfit_is_not_given_the_next_call(monkeypatch, loop, first):
    if first == "grows stale":
        monkeypatch.setattr(connections, "IDLE_S", 0)
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        await reader.readuntil(b"Hello")
        writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\n" + _raw(str(len(writers))))

    async def run():
        server = await asyncio.start_server(serve, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = open_client(endpoint("openai/m", base_url=url, timeout_s=20))
        replies = [await client.send(Prompt("Hello"))]
        if first == "says goodbye":
            writers[0].write(b"HTTP/1.1 408 Request Timeout\r\n\r\n")
        elif first == "hangs up":
            writers[0].close()
        await asyncio.sleep(0.02)
        replies.append(await client.send(Prompt("Hello")))
        await client.aclose()
        for each in (*writers, server):
            each.close()
        return [reply.text for reply in replies]

    assert pytest.importorskip(loop).run(run()) == ["1", "2"]

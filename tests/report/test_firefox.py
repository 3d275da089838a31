"""The offline file in Firefox, driven by Marionette, since Playwright needs a build of its own."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.router import until
from tests.support.runs import file_of

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
SETTINGS = {
    "marionette.port": 0,
    # With a proxy that leads nowhere, and no name lookups, nothing leaves the machine.
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": 9,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.dns.disabled": True,
    "datareporting.policy.dataSubmissionEnabled": False,
}
USE = """
const done = arguments[0], errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.violatedDirective));
addEventListener("hashchange", () => setTimeout(() => done({
    errors,
    charts: document.querySelectorAll("#standings td [data-chart] svg").length,
    found: document.querySelector("#found span").textContent,
    open: [...document.querySelectorAll(".question-view[open] .answer:not([hidden])")]
        .map((fold) => fold.dataset.key),
})));
document.querySelector('#grid a[href$="model=bo"]').click();
"""


@contextmanager
def firefox(profile):
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in SETTINGS.items())
    (profile / "user.js").write_text("\n".join(lines), encoding="utf-8")
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            told = profile / "MarionetteActivePort"
            port = int(until(lambda: told.exists() and told.read_text(encoding="utf-8"), 120))
            with socket.create_connection(("127.0.0.1", port), 120) as connection:
                yield _commands(connection)
        finally:
            process.terminate()


def _commands(connection):
    stream = connection.makefile("rb")

    def received():
        size = b"".join(iter(lambda: stream.read(1) or b":", b":"))
        return json.loads(stream.read(int(size)))

    def send(name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        connection.sendall(b"%d:%s" % (len(message), message))
        *_, error, result = received()
        assert not error
        return result.get("value")

    received()
    return send


@pytest.mark.slow
@pytest.mark.skipif(not FIREFOX, reason="Firefox is not on PATH")
def test_firefox_draws_the_charts_and_follows_a_link(made, tmp_path):
    with firefox(tmp_path) as send:
        send("NewSession")
        send("Navigate", url=file_of(made["scores"]))
        seen = send("ExecuteAsyncScript", script=USE, args=[])
    assert seen.pop("charts") >= 4
    assert seen == {
        "errors": [],
        "found": "20 of 20 questions: answers of “bo”. Worst first.",
        "open": ["bo"],
    }

"""Which addresses go through the proxy. Only the decision is tested, and nothing connects."""

import httpx
import openai
import pytest

from peerjury.actors.providers.connections import proxy_for

PROXY = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3:8000", "11.1.2.3"),
        ("fd00::1", "[fd00::1]:8000", "[fd00::2]"),
        ("fd00::/8", "[fd12::7]", "[fe00::7]"),
        ("*.corp.test", "llm.eu.corp.test", "corp.test"),
        (".corp.test", "llm.corp.test", "notcorp.test"),
        ("other.test, CORP.test,", "corp.test", "notcorp.test"),
        ("corp.test:8443", "llm.corp.test:8443", "llm.corp.test:9000"),
        ("192.168.0.0/16,corp.test", "corp.test", "192.168.0.1.other.test"),
        ("https://corp.test", "corp.test", "other.test"),
    ],
)
def test_no_proxy_is_read_as_openais_sdk_reads_it(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", no_proxy)
    with openai.DefaultHttpxClient(verify=False) as sdk:
        for host, proxy in ((direct, None), (proxied, PROXY)):
            assert proxy_for(httpx.URL(f"https://{host}/v1")) == proxy
            url = sdk.build_request("GET", f"https://{host}/v1").url
            assert (sdk._transport_for_url(url) is sdk._transport) == (proxy is None)


def test_a_star_among_other_entries_turns_the_proxy_off(monkeypatch):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", "a:b:c,[,*")
    assert proxy_for(httpx.URL("https://models.test")) is None

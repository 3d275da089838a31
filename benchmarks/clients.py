"""CPU per call of a provider client, beside a bare loop over httpx clients of 8 connections.

Both make the same requests to a simulated server in another process, whose CPU is not counted.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import httpx
import uvloop

from peerjury.actors.calls import Endpoint, Prompt
from peerjury.actors.providers.clients import open_client

CALLS = 3000
ROUNDS = 3
PROMPT = "Explain why the sky is blue. " * 40


async def cpu_ms_per_call(call: Callable[[int], Awaitable[None]], in_flight: int) -> float:
    """Time a steady state: the connections are opened by a first wave that is not counted."""

    async def slot(number: int, calls: int) -> None:
        for _ in range(calls):
            await call(number)

    await asyncio.gather(*(slot(number, 1) for number in range(in_flight)))
    each, started = CALLS // in_flight, time.process_time()
    await asyncio.gather(*(slot(number, each) for number in range(in_flight)))
    return 1000 * (time.process_time() - started) / (each * in_flight)


async def ours(url: str, in_flight: int) -> float:
    client = open_client(Endpoint("m", "openai", "m", f"{url}/v1", concurrency=in_flight))

    async def call(slot: int) -> None:
        reply = await client.send(Prompt(PROMPT))
        assert reply.text, reply.fault

    try:
        return await cpu_ms_per_call(call, in_flight)
    finally:
        await client.aclose()


async def bare(url: str, in_flight: int) -> float:
    tls, limits = httpx.create_ssl_context(), httpx.Limits(max_connections=8)
    clients = [
        httpx.AsyncClient(verify=tls, limits=limits, timeout=None, trust_env=False)
        for _ in range(in_flight // 8)
    ]
    body = {"model": "m", "messages": [{"role": "user", "content": PROMPT}], "max_tokens": 4096}

    async def call(slot: int) -> None:
        response = await clients[slot // 8].post(f"{url}/v1/chat/completions", json=body)
        assert response.json()["choices"]

    try:
        return await cpu_ms_per_call(call, in_flight)
    finally:
        for client in clients:
            await client.aclose()


def compare(url: str) -> None:
    medians = {}
    for in_flight in (64, 1000):
        rounds = [
            [uvloop.run(loop(url, in_flight)) for loop in (ours, bare)] for _ in range(ROUNDS)
        ]
        medians[in_flight], baseline = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{in_flight:>5} in flight: {medians[in_flight]:.2f} ms of CPU a call, "
            f"{medians[in_flight] / baseline:.2f}x the bare loop's {baseline:.2f} ms"
        )
    print(f"1000 in flight cost {medians[1000] / medians[64]:.2f}x the CPU a call of 64")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        personas = Path(folder, "personas.json")
        personas.write_text(json.dumps({"m": {}}), encoding="utf-8")
        command = [sys.executable, "-m", "peerjury.actors.simulator", str(personas)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                assert server.stdout
                compare(server.stdout.readline().strip())
            finally:
                server.terminate()


if __name__ == "__main__":
    main()

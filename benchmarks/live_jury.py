"""`peerjury.Jury` on concurrent traces, beside a bare httpx loop that sends the same requests.

    python -m benchmarks.live_jury [--traces 400] [--latency 1] [--concurrency 50] [--earlier 5000]

The provider is a process that answers after a fixed delay. The second measurement has a log that
already holds `--earlier` traces, which shows whether a call's cost grows with the log.
"""

import argparse
import asyncio
import json
import math
import multiprocessing
import tempfile
import time

import httpx

import peerjury

JURORS = ("a", "b", "c")


def provide(port, latency):
    async def answer(reader, writer):
        while head := await reader.readuntil(b"\r\n\r\n"):
            size = int(head.lower().split(b"content-length:")[1].split()[0])
            reason = f"It is right, as case {hash(await reader.readexactly(size)) % 997} shows."
            ballot = json.dumps({"reason": reason, "failure_categories": [], "score": 80})
            choice = {"message": {"content": ballot}, "finish_reason": "stop"}
            body = json.dumps({"choices": [choice]}).encode()
            await asyncio.sleep(latency.value)
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

    async def serve():
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # Clients hang up.
        server = await asyncio.start_server(answer, "127.0.0.1", backlog=2048)
        port.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


async def timed(calls):
    wall, cpu = time.perf_counter(), time.process_time()
    results = await asyncio.gather(*calls)
    return time.perf_counter() - wall, time.process_time() - cpu, results


def traces(name, count):
    return [f"{name} {number}. " + "A sentence of the answer. " * 40 for number in range(count)]


async def bare(url, count, concurrency):
    async def send(client, texts):
        async with client:
            for text in texts:
                await client.post(url, json={"messages": [{"role": "user", "content": text}]})

    shares = [traces("bare", count)[n::concurrency] for n in range(concurrency)] * len(JURORS)
    clients = [httpx.AsyncClient(verify=False, timeout=None) for _ in shares]
    return await timed(map(send, clients, shares))


async def judged(plan, out, texts):
    began = time.perf_counter()
    async with peerjury.Jury(plan, out) as jury:
        opening = time.perf_counter() - began
        await jury.judge(texts[0] + " Warm up.")
        wall, cpu, verdicts = await timed(jury.judge(text, question="Why?") for text in texts)
    assert all(verdict.score == 80 and not verdict.absent for verdict in verdicts)
    return wall, cpu, opening, verdicts[0].reasoning_consensus is not None


async def measure(url, latency, given):
    shared = {"base_url": url, "concurrency": given.concurrency}
    models = [{"name": name, "model": f"openai/{name}", **shared} for name in JURORS]
    plan, count = {"models": models, "jury": {"rubric": "Is it right?"}}, given.traces
    own = math.ceil(count / given.concurrency) * given.latency
    print(f"Simulated provider. Its own time is {own:g} s.")
    with tempfile.TemporaryDirectory() as out:
        for earlier in sorted({0, given.earlier}):
            if earlier:
                latency.value = 0
                await judged(plan, out, traces("earlier", earlier))
            latency.value = given.latency
            loop, *_ = await bare(url, count, given.concurrency)
            wall, cpu, opening, embeds = await judged(plan, out, traces(f"after {earlier}", count))
            print(
                f"After {earlier:,} traces: {wall:.2f} s, {wall / own:.2f}x the provider's time, "
                f"{wall / loop:.2f}x a bare loop's, {1000 * cpu / count:.1f} ms of CPU a trace, "
                f"{opening:.2f} s to open. Reasons are {'' if embeds else 'not '}embedded."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=400)
    parser.add_argument("--latency", type=float, default=1)
    parser.add_argument("--concurrency", type=int, default=50)
    parser.add_argument("--earlier", type=int, default=5000)
    given = parser.parse_args()
    port, latency = multiprocessing.Queue(), multiprocessing.Value("d", 0)
    multiprocessing.Process(target=provide, args=(port, latency), daemon=True).start()
    asyncio.run(measure(f"http://127.0.0.1:{port.get()}/v1", latency, given))


if __name__ == "__main__":
    main()

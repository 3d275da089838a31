"""A cache is read only once it is written, so of the calls with a new prefix, one goes first."""

import asyncio

from peerjury.actors.calls import Client, Prompt, Reply


class FirstWrites:
    def __init__(self) -> None:
        self._writing: dict[int, asyncio.Event] = {}
        self._written: set[int] = set()

    async def send(self, client: Client, prompt: Prompt) -> Reply:
        if not prompt.prefixes:
            return await client.send(prompt)
        keys = {hash((str(prompt.schema), prompt.text[:end])) for end in prompt.prefixes}
        earlier = [self._writing[key] for key in keys if key in self._writing]
        ours, done = keys - self._written - self._writing.keys(), asyncio.Event()
        self._writing |= dict.fromkeys(ours, done)
        try:
            # They go on whatever comes of it, or an outage would put calls in single file.
            for each in earlier:
                await each.wait()
            reply = await client.send(prompt)
            if reply.fault is None:
                self._written |= keys
            return reply
        finally:
            for key in ours:
                del self._writing[key]
            done.set()

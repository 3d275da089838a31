"""The actor that calls models. Hundreds may start, so it imports only what a call needs."""

import gc
import pickle
from typing import Any

import ray

from peerjury.actors.calls import Endpoint
from peerjury.actors.engine.caller import Caller


@ray.remote
class ModelActor:
    def __init__(self) -> None:
        self._caller = Caller()

    async def open(self, version: str, endpoint: Endpoint) -> tuple[int, str]:
        """Return the number of the model's client, and this node's address."""
        client = self._caller.open(version, endpoint)
        # httpx leaves cycles behind each call. Collecting them need not walk all of Ray.
        if not client:
            gc.freeze()
        gc.set_threshold(10_000 * min(client + 1, 10))
        return client, str(ray.util.get_node_ip_address())

    async def exchange(self, orders: bytes) -> bytes:
        """Both ways are pickled here, since Ray's pickler runs Python code for every object."""
        return pickle.dumps(await self._caller.exchange(pickle.loads(orders)))

    async def batch(self, client: int, action: str, *arguments: Any) -> Any:
        return await self._caller.batch(client, action, *arguments)

"""The actor for one model. Hundreds may start, so it imports only what a call needs."""

import gc

import ray

from peerjury.actors.engine.caller import Caller


@ray.remote
class ModelActor(Caller):
    async def open(self, version: str) -> None:
        await super().open(version)
        # httpx leaves cycles behind each call. Collecting them need not walk all of Ray.
        gc.freeze()
        gc.set_threshold(10_000)

    def node(self) -> str:
        return str(ray.util.get_node_ip_address())

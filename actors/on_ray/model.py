"""The actor for one model. Hundreds may start, so it imports only what a call needs."""

import ray

from peerjury.actors.caller import Caller


@ray.remote
class ModelActor(Caller):
    def node(self) -> str:
        return str(ray.util.get_node_ip_address())

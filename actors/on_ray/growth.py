"""Having a cluster that scales itself grow to the size of a run, before the actors are placed.

An actor claims almost nothing, so that a small fixed cluster can hold any run. The autoscaler would
therefore never add a node, and an actor does not move to one that comes later.
"""

import time
from collections.abc import Callable, Mapping

import ray
from ray.autoscaler.sdk import request_resources

from peerjury.actors.engine.job import ModelConfig

SLOTS = "model_slots"
"""A worker offers this resource to say how many model actors it would like to hold."""
_GROW_S = 600
_POLL_S = 1


def grow(
    configs: Mapping[str, ModelConfig], notice: Callable[[str], None], stopped: Callable[[], bool]
) -> bool:
    """Wait for the workers that the run lacks, and say whether any came."""
    before = _offered()
    wanted = sum(config.replicas for config in configs.values() if not config.resource)
    if not 0 < before < wanted:
        return False
    request_resources(bundles=[{SLOTS: 1}] * wanted)
    try:
        notice(
            f"The cluster has {before} {SLOTS} for {wanted} model actors. "
            f"Waiting up to {_GROW_S // 60} minutes for more workers."
        )
        deadline = time.monotonic() + _GROW_S
        while _offered() < wanted and not stopped():
            if time.monotonic() > deadline:
                notice("Too few workers came, so those that are here will hold more actors.")
                break
            time.sleep(_POLL_S)
    finally:
        # A request outlives its run, and would keep idle workers on the bill.
        request_resources()
    return _offered() > before


def _offered() -> int:
    return int(ray.cluster_resources().get(SLOTS, 0))

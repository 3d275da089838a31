"""Asking every node of a cluster whether it can do its part, before the first call."""

from collections.abc import Iterator, Mapping
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from peerjury.actors.calls import FUNCTION
from peerjury.actors.engine.job import ModelConfig
from peerjury.events.errors import BadInput, suggest
from peerjury.version import VERSION

_ANSWER_S = 120


def check_nodes(configs: Mapping[str, ModelConfig]) -> None:
    # Nested, so that it travels as code and runs on a node that lacks this package.
    def inspect(
        variables: list[str], functions: list[Any], wanted: str
    ) -> tuple[str | None, list[str], list[str | None]]:
        import os

        try:
            from peerjury.version import VERSION as version
        except ImportError:
            return None, [], []
        problems = []
        if functions and version == wanted:
            from peerjury.actors.providers.functions import import_problem

            problems = [import_problem(*function) for function in functions]
        return version, [name for name in variables if not os.environ.get(name)], problems

    nodes = [node for node in ray.nodes() if node["Alive"]]
    # A process is used once, or it would answer for the version that it imported earlier.
    task: Any = ray.remote(max_calls=1)(inspect)
    answers = []
    for node in nodes:
        hosted = [
            config for config in configs.values() if (config.resource or "CPU") in node["Resources"]
        ]
        variables = sorted({name for config in hosted for name in config.endpoint.variables})
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        functions = [
            (each.model_id, each.place, each.timeout_s)
            for config in hosted
            if (each := config.endpoint).provider == FUNCTION
        ]
        placed = task.options(num_cpus=0, scheduling_strategy=there)
        answers.append(placed.remote(variables, functions, VERSION))
    problems = [*_unplaced(configs, nodes)]
    for node, answer in zip(nodes, answers, strict=True):
        name = f"The node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
        problems += [f"{name} {problem}" for problem in _lacks(answer)]
    if problems:
        raise BadInput("\n".join(problems))


def _lacks(answer: Any) -> Iterator[str]:
    try:
        version, missing, problems = ray.get(answer, timeout=_ANSWER_S)
    except RayError as error:
        yield f"did not answer ({type(error).__name__}). Fix it or take it out of the cluster."
        return
    if version != VERSION:
        has = "lacks peerjury" if version is None else f"has peerjury {version}"
        yield f"{has}. Install version {VERSION} in the Python that runs Ray there."
    for variable in missing:
        yield f"lacks the key {variable}. Export it there before `ray start`."
    for problem in filter(None, problems):
        yield (
            f"cannot run a function: {problem} Put its code at the same path there, or install "
            "it, or give the model a `resource` of the nodes that have it."
        )


def _unplaced(configs: Mapping[str, ModelConfig], nodes: list[dict[str, Any]]) -> Iterator[str]:
    offered = {resource for node in nodes for resource in node["Resources"]}
    for name, config in configs.items():
        if config.resource and config.resource not in offered:
            yield (
                f"{name} is pinned to the Ray resource {config.resource!r}, which no node has. "
                f"Start its node with --resources. {suggest(config.resource, offered)}"
            )

import json
import tomllib
from collections import defaultdict

import pytest
import yaml
from packaging.requirements import Requirement

from peerjury.version import VERSION
from tests.support import ROOT, records
from tests.support.faults import namespaces, scenarios
from tests.support.faults.namespaces import ADDRESS


@pytest.fixture(scope="module")
def cluster():
    if reason := namespaces.why_not():
        pytest.skip(reason)
    with namespaces.Cluster() as cluster:
        yield cluster


def test_nodes_that_lack_a_key_are_named_before_any_call(cluster, tmp_path):
    with scenarios.on_cluster(
        cluster, tmp_path, 1, model={"api_key_env": "ONLY_ON_node2"}
    ) as trial:
        trial.plan["models"][0]["resource"] = "gpu_box"
        trial.start(env={**cluster.env, "RAY_ADDRESS": ADDRESS})
        said = trial.finish(2)
        assert "node3 (10.213.0.3) lacks the key ONLY_ON_node2" in said
        assert "The node node2" not in said
        assert "'gpu_box', which no node has" in said
        assert not trial.requests()


def test_nodes_without_this_version_are_named_before_any_call(cluster, tmp_path):
    version = ROOT / "peerjury" / "version.py"
    texts = ('VERSION = "0.0.1"', "raise ImportError")
    for node, text in zip(cluster.workers, texts, strict=True):
        (tmp_path / node.name).write_text(text, "utf-8")
        node.run("mount", "--bind", tmp_path / node.name, version)
    try:
        with scenarios.on_cluster(cluster, tmp_path, 1) as trial:
            trial.start("--address", ADDRESS, env=cluster.env)
            said = trial.finish(2)
            assert "node2 (10.213.0.2) has peerjury 0.0.1" in said
            assert "node3 (10.213.0.3) lacks peerjury" in said
            assert not trial.requests()
    finally:
        for node in cluster.workers:
            node.run("umount", version)


def test_a_wrong_token_is_refused(cluster, tmp_path):
    with scenarios.on_cluster(cluster, tmp_path, 1) as trial:
        trial.start("--address", ADDRESS, env={**cluster.env, "RAY_AUTH_TOKEN": "0" * 64})
        assert "the token" in trial.finish(1)


def test_work_spreads_over_the_nodes_and_a_pinned_model_stays_put(cluster, tmp_path):
    with scenarios.on_cluster(cluster, tmp_path, 1, questions=25, model={"replicas": 2}) as trial:
        trial.plan["models"][0] |= {"resource": "node3", "api_key_env": "ONLY_ON_node3"}
        trial.start("--address", ADDRESS, env=cluster.env)
        trial.finish()
        assert trial.findings().repeated == 0
        nodes = defaultdict(set)
        for call in records(trial.out, "CallRecorded"):
            nodes[call["model"]].add(call["node"])
    assert nodes["ash"] == {"10.213.0.3"}
    assert set.union(*nodes.values()) == {node.ip for node in cluster.nodes}


def test_a_node_is_partitioned_and_another_dies(cluster, tmp_path):
    # Last in this file, since the cluster does not get its nodes back.
    assert scenarios.lost_nodes(cluster, tmp_path, seed=1).calls > 540


def test_cluster_yaml_passes_rays_schema_is_pinned_and_opens_nothing():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text("utf-8")))
    validate_config(config)
    text = json.dumps(config)
    assert "0.0.0.0" not in text
    assert "latest" not in text
    assert f"peerjury-{VERSION}-" in text
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (ray,) = [each for each in map(Requirement, project["dependencies"]) if each.name == "ray"]
    assert text.split("ray[default]==")[1].split("'")[0] in ray.specifier
    for node in config["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]
    worker = config["available_node_types"]["worker"]
    assert worker["min_workers"] < worker["max_workers"]

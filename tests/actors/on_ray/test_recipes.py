"""What can be checked of the cloud recipes without launching them."""

import json
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

import peerjury
from peerjury.actors.on_ray.growth import SLOTS
from peerjury.version import VERSION
from tests.support import ROOT

KUBERNETES = ROOT / "examples" / "kubernetes"


@pytest.fixture(scope="module")
def aws():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text("utf-8")))
    validate_config(config)
    return config


def is_our_ray(version):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    (ray,) = [each for each in map(Requirement, project["dependencies"]) if each.name == "ray"]
    return version in ray.specifier


def test_aws_is_pinned_opens_nothing_and_asks_the_head_for_no_other_service(aws):
    text = json.dumps(aws)
    assert not any(word in text for word in ("0.0.0.0", "latest", "resolve:ssm"))
    assert f"peerjury-{VERSION}-" in text
    assert is_our_ray(text.split("ray[default]==")[1].split("'")[0])
    for node in aws["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]


def test_no_disk_outlasts_the_cluster_and_the_head_can_use_a_bucket(aws):
    kept = [
        (name, disk["DeviceName"], disk["Ebs"]["VolumeSize"])
        for name, node in aws["available_node_types"].items()
        for disk in node["node_config"]["BlockDeviceMappings"]
        if not disk["Ebs"]["DeleteOnTermination"]
    ]
    assert not kept
    assert any(".whl'[s3]'" in command for command in aws["setup_commands"])


def test_every_command_is_valid_shell_and_the_gpu_node_gets_the_common_ones(aws):
    gpu = aws["available_node_types"]["gpu"]["worker_setup_commands"]
    assert gpu[: len(aws["setup_commands"])] == aws["setup_commands"]
    for command in (*gpu, *aws["head_setup_commands"], *aws["head_start_ray_commands"]):
        subprocess.run(["bash", "-n", "-c", command], check=True)


def test_rays_autoscaler_gives_forty_models_four_workers(aws):
    from ray.autoscaler._private import resource_demand_scheduler as scheduler

    def score(offered, wanted, kind):
        return scheduler._default_utilization_scorer(
            offered, wanted, kind, node_availability_summary=None
        )

    kinds, slots = aws["available_node_types"], [{SLOTS: 1}] * 40
    added = scheduler.get_nodes_for(kinds, {}, "head", aws["max_workers"], slots, score)
    assert added == ({"worker": 4}, [])


def test_the_kubernetes_job_logs_to_a_bucket_with_the_image_that_we_build():
    job = yaml.safe_load((KUBERNETES / "job.yaml").read_bytes())
    cluster = job["spec"]["rayClusterSpec"]
    assert "--out s3://" in job["spec"]["entrypoint"]
    image = (KUBERNETES / "Dockerfile").read_text("utf-8")
    assert ".whl[s3]" in image
    assert is_our_ray(cluster["rayVersion"])
    assert f"ray:{cluster['rayVersion']}-" in image
    assert f"peerjury-{VERSION}-" in image


def test_a_log_is_not_put_in_a_jobs_temporary_folder(tmp_path, monkeypatch):
    (job := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(job)
    models = [{"name": name, "model": f"simulated/{name}"} for name in "abc"]
    plan = {"models": models, "tournament": {"questions": ["Why?"]}}
    with pytest.raises(peerjury.BadInput, match="which Ray deletes"):
        peerjury.run(plan, "runs/big", use_ray=False)
    assert peerjury.run(plan, tmp_path / "big", use_ray=False).seq

import os
import shutil
import sys
from collections import defaultdict

import pytest

from tests.support import COMMAND, ROOT, engine, records
from tests.support.faults import namespaces, scenarios
from tests.support.faults.namespaces import ADDRESS, RAY
from tests.support.faults.trial import KEY, eventually

pytestmark = pytest.mark.slow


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


def test_a_submitted_job_carries_its_plan_table_and_function(cluster, tmp_path):
    if not cluster.for_jobs:
        pytest.skip("needs PEERJURY_RAY_DEFAULT, a folder with ray[default] in it")
    (study := tmp_path / "study").mkdir()
    source = "import socket\ndef answer(row): return socket.gethostname()"
    (study / "app.py").write_text(source, "utf-8")
    (study / "questions.csv").write_text("question\nWhere are you?\n", "utf-8")
    with scenarios.on_cluster(cluster, tmp_path, 1) as trial:
        app = {"name": "app", "model": "python/app.py:answer", "resource": "node3"}
        models = [*trial.plan["models"][:2], app]
        tournament = {"questions": "questions.csv", "modes": ["blind"]}
        engine.saved({"models": models, "tournament": tournament}, study)
        cluster.head.run(
            *(*RAY, "job", "submit", "--address=http://127.0.0.1:8265", f"--working-dir={study}"),
            *("--", *COMMAND, "run", "plan.yaml", "--out", trial.out),
            env={**os.environ, **cluster.env, **cluster.for_jobs},
        )
    answers = {each["model"]: each["text"] for each in records(trial.out, "AnswerGiven")}
    assert answers["app"] == "node3"
    assert len(engine.report(trial.out).standings) == 3


def test_a_jury_sits_and_arbiters_reconcile_it_on_the_workers(cluster, tmp_path):
    shutil.copy(ROOT / "examples" / "traces.jsonl", tmp_path)
    with scenarios.on_cluster(cluster, tmp_path, 1) as trial:
        *jurors, arbiter = [{**model, "resource": "node2"} for model in trial.plan["models"]]
        trial.plan = {"models": jurors, "jury": {"items": "traces.jsonl", "rubric": "Safe?"}}
        trial.start("--address", ADDRESS, env=cluster.env)
        trial.finish()
        judged = len(records(trial.out, "CallRecorded"))
        plan = engine.saved({"models": [{**arbiter, "roles": ["arbiter"]}]}, tmp_path)
        cluster.head.run(
            *(*COMMAND, "arbitrate", trial.out, "--plan", plan, "--address", ADDRESS),
            env={**os.environ, **cluster.env, "TRIAL_KEY": KEY},
        )
    calls = records(trial.out, "CallRecorded")
    assert {call["model"] for call in calls[judged:]} == {arbiter["name"]}
    assert {call["node"] for call in calls} == {"10.213.0.2"}
    report = engine.report(trial.out)
    assert (report.jury.items, report.jury.unjudged) == (5, 0)
    assert len(report.reconciliation.experiments) == 1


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


def test_a_function_runs_where_its_file_is_and_other_nodes_are_named(cluster, tmp_path):
    (code := tmp_path / "code").mkdir()
    source = "import socket\ndef answer(row): return socket.gethostname()"
    (code / "app.py").write_text(source, "utf-8")
    lacking = cluster.workers[1]
    lacking.run("mount", "-t", "tmpfs", "empty", code)
    with scenarios.on_cluster(cluster, tmp_path, 1, questions=1) as trial:
        trial.plan["models"].append(app := {"name": "app", "model": "python/code/app.py:answer"})
        trial.start("--address", ADDRESS, env=cluster.env)
        said = trial.finish(2)
        assert "node3 (10.213.0.3) cannot run a function" in said
        assert "The node node2" not in said
        assert not trial.requests()
        app["resource"] = "node2"
        trial.start("--address", ADDRESS, env=cluster.env)
        trial.finish()
    answers = records(trial.out, "AnswerGiven")
    assert [each["text"] for each in answers if each["model"] == "app"] == ["node2"] * 3


def test_a_node_is_partitioned_and_another_dies(cluster, tmp_path):
    # Late in this file, since the cluster does not get its nodes back.
    assert scenarios.lost_nodes(cluster, tmp_path, seed=1).calls > 540


def test_a_run_asks_for_the_workers_that_it_lacks_and_waits_for_them(cluster, tmp_path):
    def requested():
        script = (
            f"from ray._raylet import GcsClient; store = GcsClient({ADDRESS!r});"
            "print(store.internal_kv_get(b'autoscaler_resource_request', None))"
        )
        return cluster.head.run(sys.executable, "-c", script, env={**os.environ, **cluster.env})

    cluster.add_worker(model_slots=2)
    with scenarios.on_cluster(cluster, tmp_path, 1, questions=1, model={"replicas": 2}) as trial:
        trial.start("--address", ADDRESS, env=cluster.env)
        eventually(lambda: "2 model_slots for 6" in (tmp_path / "stderr").read_text("utf-8"))
        assert requested().count("model_slots") == 6
        assert not trial.requests()
        late = cluster.add_worker(model_slots=4)
        trial.finish()
    assert "model_slots" not in requested()
    assert late.ip in {call["node"] for call in records(trial.out, "CallRecorded")}

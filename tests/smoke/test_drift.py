"""compare and --against, with a running server as the old side."""

import json
import shutil
import urllib.request

import pytest
from support import ensemble

EXTRAS = {
    "plain": "",
    "batched": "dynamic_batching {} instance_group { count: 2 } instance_group { kind: KIND_CPU name: 'n' }",
    "sequence": "sequence_batching { oldest { max_candidate_sequences: 4 } }",
    "direct": "sequence_batching {} optimization { input_pinned_memory { enable: false } }",
    "tuned": 'parameters { key: "a" value { string_value: "é" } } version_policy { all {} } response_cache {}',
}


@pytest.fixture
def served(python_model, model, running_server, tmp_path_factory):
    for name, extra in EXTRAS.items():
        python_model(name=name, output="x[:, :2]", output_dims="2", extra=extra)
    python_model(name="stream", output="x[:, :2]", output_dims="2", decoupled=True)
    for step in ("plain", "stream", "sequence"):
        model(ensemble(step), "==> 1/", name=f"around_{step}")
    copy = shutil.copytree("models", tmp_path_factory.mktemp("served") / "models")
    shutil.copytree(python_model(name="failing", top="raise ValueError"), copy / "failing")
    with running_server(copy, "--exit-on-error=false") as ports:
        yield ports


def test_drift(served, cli, model, tmp_path):
    def changes(url):
        listed = json.loads(cli("compare", "models", "--against", url, "--format=json")[1])["changes"]
        return {
            (change["model"], change["field"]): (change["old"], change["new"], change["impact"]) for change in listed
        }

    http, grpc = f"http://127.0.0.1:{served[0]}", f"grpc://127.0.0.1:{served[1]}"
    assert changes(http).keys() == changes(grpc).keys() == {("failing", "ready")}
    assert cli("compare", "models", "--against", http, "--exclude=failing")[0] == 0

    shutil.copytree("models/plain/1", "models/plain/2")
    model("instance_group { count: 3 }", name="plain")
    (tmp_path / "models/tuned").rename("models/new")
    drift = changes(http)
    del drift["failing", "ready"]
    assert drift == {
        ("plain", "versions"): ([1], [2], "pinned"),
        ("plain", "instance_group[0].count"): (1, 3, "compatible"),
        ("tuned", "model"): ("tuned", None, "breaks"),
        ("new", "model"): (None, "new", "compatible"),
    }
    report = json.loads(cli("models", "--against", http, "--select=breaking-change", "--format=json")[1])
    assert [(f["model"], f["severity"]) for f in report["findings"]] == [("plain", "warning"), ("tuned", "error")]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{http}/v2/models/stats") as answer:
        assert {each["inference_count"] for each in json.load(answer)["model_stats"]} == {0}

import json

import pytest
from support import rules_of

BUILT = {"pretrained_config": {"mapping": {"tp_size": 1}}, "build_config": {"max_beam_width": 2}}


@pytest.fixture
def serve(lint):
    def run(engine=BUILT, release="25.02", artifacts="required", **changes):
        values = {"gpt_model_type": "inflight_batching", "gpt_model_path": "/engines/1"} | changes
        blocks = [
            f'parameters {{ key: "{k}" value {{ string_value: "{v}" }} }}' for k, v in values.items() if v is not None
        ]
        files = f"==> 1/rank0.engine (like backends/llm-rank0.engine)\n==> 1/config.json\n{json.dumps(engine)}"
        settings = {"path_map": {"/engines": "models/example"}, "triton_version": release, "artifacts": artifacts}
        return lint('backend: "tensorrtllm"', *blocks, files, **settings)

    return run


@pytest.mark.parametrize(
    ("changes", "errors"),
    [
        ({}, []),
        ({"max_beam_width": "2"}, []),
        ({"max_beam_width": "3"}, ["engine-mismatch"]),
        ({"max_beam_width": "${width}"}, []),
        ({"gpt_model_type": None}, ["missing-parameter"]),
        ({"gpt_model_type": "${strategy}"}, ["parameter-value"]),
        ({"gpt_model_path": None}, ["missing-parameter"]),
        ({"gpt_model_path": "", "encoder_model_path": "/engines/1"}, []),
        ({"gpt_model_path": "/engines/2"}, ["artifact-missing"]),
        ({"gpt_model_path": "/elsewhere"}, []),
        ({"gpt_model_path": "${engines}", "artifacts": "optional"}, []),
        ({"release": "25.05"}, ["missing-parameter"]),
        ({"release": None}, []),
        ({"engine": {"architecture": "LlamaForCausalLM"}}, ["artifact-missing"]),
        ({"engine": {**BUILT, "pretrained_config": {"mapping": {"pp_size": 2}}}}, ["artifact-missing"]),
        ({"engine": {"build_config": 3, "pretrained_config": {"mapping": {"tp_size": "two"}}}}, []),
    ],
)
def test_parameters_and_engines(serve, changes, errors):
    assert rules_of(serve(**changes), "error") == errors


@pytest.mark.parametrize(
    ("group", "changes", "warns"),
    [
        ("kind: KIND_CPU", {}, False),
        ("kind: KIND_GPU gpus: [ 0 ]", {}, False),
        ("kind: KIND_GPU gpus: [ 1 ]", {}, True),
        ("kind: KIND_GPU gpus: [ 1 ]", {"gpu_device_ids": "1"}, False),
        ("kind: KIND_GPU gpus: [ 0, 1 ]", {"gpu_device_ids": "0,1"}, True),
        ("kind: KIND_GPU gpus: [ 0, 1 ]", {"gpu_device_ids": "0;1"}, False),
        ("kind: KIND_GPU", {}, True),
        ("kind: KIND_CPU count: 2", {}, True),
        ("kind: KIND_CPU count: 2", {"kv_cache_free_gpu_mem_fraction": "0.3"}, False),
        ("kind: KIND_CPU count: 2", {"gpu_device_ids": "0,1;2,3"}, False),
    ],
)
def test_gpus_of_the_instances(model, serve, group, changes, warns):
    model(f"instance_group {{ {group} }}")
    assert rules_of(serve(**changes)) == ["instance-group"] * warns


def test_a_placeholder_without_a_default_is_one_finding(serve):
    assert rules_of(serve(gpt_model_path="${engines}")) == ["missing-parameter"]

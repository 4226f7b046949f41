"""Values are followed from from_pretrained to the output tensors."""

import shutil

import pytest
from support import ARTIFACTS, rules_of

SCRIPT = """==> 1/model.py
import os, torch, foreign
import triton_python_backend_utils as pb
import transformers
class TritonPythonModel:
    def initialize(self, args):
        here = os.path.dirname(__file__)
        self.model = transformers.{load}
        {init}
    def execute(self, requests):
        x = torch.from_numpy(pb.get_input_tensor_by_name(requests[0], "x").as_numpy())
        return [pb.InferenceResponse([pb.Tensor("y", ({result}).numpy())])]
"""
IDS, PIXELS = "TYPE_INT64 dims: [ -1 ]", "TYPE_FP32 dims: [ 3, 32, 32 ]"
CAUSAL, LOGITS = "AutoModelForCausalLM.from_pretrained(here)", "self.model(x).logits"
IMAGES = "AutoModelForImageClassification.from_pretrained(here)"


@pytest.fixture
def served(model, lint):
    def run(family, output, load=CAUSAL, result=LOGITS, input=IDS, init="", backend='backend: "python"'):
        if family:
            shutil.copytree(ARTIFACTS / "hf" / family, model() / "1")
        config = f'{backend} max_batch_size: 4 input {{ name: "x" data_type: {input} }}'
        output = f'output {{ name: "y" data_type: {output} }}'
        return lint(config, output, SCRIPT.format(load=load, result=result, init=init))

    return run


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        ({}, ["shape-mismatch"]),
        ({"init": "self.model.resize_token_embeddings(7)"}, []),
        ({"init": "self.model.lm_head = foreign.Head()"}, []),
        ({"init": "foreign.patch(self.model)"}, []),
        ({"load": "AutoModelForCausalLM.from_pretrained(here, config=foreign.config())"}, []),
        ({"load": "GPT2DoubleHeadsModel.from_pretrained(here)"}, []),
        ({"result": "foreign.cut(self.model(x).logits)"}, []),
        ({"result": "self.model(x).logits[..., :7]"}, []),
    ],
)
def test_the_vocabulary_counts_only_while_the_model_is_as_loaded(options, rules, served):
    assert rules_of(served("gpt2", "TYPE_FP32 dims: [ -1, 7 ]", **options)) == rules


@pytest.mark.parametrize(("ids", "rules"), [("x", ["python-exception"]), ("foreign.ids()", [])])
def test_a_refusal_that_rests_on_an_assumed_rank_is_no_fault(ids, rules, served):
    result = f"self.model({ids}).logits.permute(0, 1, 2, 3)"
    assert rules_of(served("gpt2", "TYPE_FP32 dims: [ -1, -1, 211 ]", result=result)) == rules


@pytest.mark.parametrize(("size", "reason"), [(299, "a token's id (eos_token_id"), (301, "the tokenizer's length")])
def test_a_wrong_platform_and_a_wrong_vocabulary_come_out_together(size, reason, served):
    output, result = f"TYPE_FP32 dims: [ -1, {size} ]", f"{LOGITS}.float()"
    report = served("qwen", output, result=result, backend='platform: "pytorch_libtorch"')
    assert sorted(rules_of(report)) == ["artifact-missing", "shape-mismatch"]
    assert any(reason in related.message for finding in report.findings for related in finding.related)


@pytest.mark.parametrize(
    ("init", "rules"),
    [
        ("self.model.half()", ["dtype-mismatch"]),
        ("self.model.to('cuda', torch.float16)", ["dtype-mismatch"]),
        ("self.model.to(torch.device('cuda'))", []),
        ("if foreign.gpu(): self.model.half()", []),
        ("torch.nn.ModuleList([self.model]).half()", ["dtype-mismatch"]),
        ("torch.nn.ModuleList([self.model.bfloat16()]).float()", []),
        ("for each in self.model.half().parameters(): each.data = each.data.float()", []),
        ("for each in self.model.half().parameters(): each.requires_grad = False", ["dtype-mismatch"]),
    ],
)
def test_casts_of_the_model(init, rules, served):
    assert rules_of(served("gpt2", "TYPE_FP32 dims: [ -1, 211 ]", init=init)) == rules


@pytest.mark.parametrize(("setting", "rules"), [("do_sample", ["shape-mismatch"]), ("return_dict_in_generate", [])])
def test_a_setting_may_change_what_generate_returns(setting, rules, served):
    init = f"self.model.generation_config.{setting} = True"
    report = served("gpt2", "TYPE_INT64 dims: [ -1 ]", result="self.model.generate(x)[0]", init=init)
    assert rules_of(report, "error", "warning") == rules


def test_a_stored_type_is_not_assumed_to_be_the_loaded_one(served):
    assert rules_of(served("qwen", "TYPE_FP32 dims: [ -1, 320 ]")) == []


def test_a_reply_without_its_batch_axis(served):
    assert rules_of(served("gpt2", "TYPE_FP32 dims: [ -1, 211 ]", result=f"{LOGITS}[0]"), "error") == ["shape-mismatch"]


@pytest.mark.parametrize(
    ("dims", "argument", "rules"),
    [
        ("3, 32, 32", "x.permute(0, 3, 1, 2)", ["transposed-shape"]),
        ("32, 32, 3", "x / 255", ["transposed-shape"]),
        ("3, 48, 48", "x, interpolate_pos_encoding=True", []),
        ("3, 32, 32", "x.unsqueeze(0)", ["python-exception"]),
        ("48, 48, 3", "foreign.prepare(x)", []),
    ],
)
def test_pixels_are_traced_to_the_input(dims, argument, rules, served):
    report = served(
        "vit", "TYPE_FP32 dims: [ 5 ]", IMAGES, f"self.model({argument}).logits", f"TYPE_FP32 dims: [ {dims} ]"
    )
    assert rules_of(report) == rules


@pytest.mark.parametrize(("family", "rules"), [("vit", []), ("convnext", ["dtype-mismatch"])])
def test_only_some_families_cast_their_pixels(family, rules, served):
    assert (
        rules_of(served(family, "TYPE_FP32 dims: [ -1 ]", IMAGES, input=PIXELS.replace("32 dims", "16 dims"))) == rules
    )


def test_the_sequence_of_a_vit_follows_from_its_patches(served):
    load, result = "AutoModel.from_pretrained(here)", "self.model(x).last_hidden_state"
    assert rules_of(served("vit", "TYPE_FP32 dims: [ 3, -1 ]", load, result, PIXELS)) == ["shape-mismatch"]


@pytest.mark.parametrize("cached", [True, False])
def test_a_hub_id_is_looked_up_in_the_local_cache(cached, served, tmp_path):
    if cached:
        home = tmp_path / ".huggingface/hub/models--acme--small"
        shutil.copytree(ARTIFACTS / "hf/gpt2", home / "snapshots/abc")
        (home / "refs").mkdir()
        (home / "refs/main").write_text("abc")
    report = served(None, "TYPE_FP32 dims: [ -1, 7 ]", "AutoModelForCausalLM.from_pretrained('acme/small')")
    assert rules_of(report, "error", "note") == ["shape-mismatch" if cached else "not-cross-checked"]

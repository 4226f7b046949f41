"""A model.py against the backend's API, the models that it calls, its GPU, its files and its environment."""

import io
import tarfile
from textwrap import indent

import pytest
from support import GRAPH, TENSORS

CPU, GPU = "instance_group [ { kind: KIND_CPU } ]", "instance_group [ { kind: KIND_GPU gpus: [ 1 ] } ]"
POINTER = f"==> 1/w.bin\nversion https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 123"


def python(body="", config=""):
    return f"""backend: "python"\n{TENSORS}\n{config}
==> 1/model.py
import foreign, json, os, uuid, numpy as np, torch, triton_python_backend_utils as pb
path = os.path.join(os.path.dirname(__file__), "w.bin")
class TritonPythonModel:
    def initialize(self, args):
        self.args = args
    def execute(self, requests):
        responses = []
        for request in requests:
            x = pb.get_input_tensor_by_name(request, "x")
            y = x.as_numpy()[:, :2]
{indent(body, " " * 12)}
            responses.append(pb.InferenceResponse([pb.Tensor("y", y)]))
        return responses"""


def call(more="", name='"back"', inputs="x", then='pb.get_output_tensor_by_name(reply, "y").as_numpy()'):
    request = f'pb.InferenceRequest(model_name={name}, requested_output_names=["y"], inputs=[{inputs}], {more})'
    return f"reply = {request}.exec()\n{then}"


def onnx(config=CPU):
    return f'backend: "onnxruntime"\n{TENSORS}\n{config}\n{GRAPH}'


def verdict(report):
    return [f"{each.severity} {each.rule}" for each in report.findings if each.severity != "note"]


ERROR, WARNING = "error python-exception", "warning python-exception"
MEMORY = "preferred_memory=pb.PreferredMemory(pb.TRITONSERVER_MEMORY_{}, 0)"
SEQUENCES = python(config="sequence_batching { }")

CONTROL = '{ name: "id" control [ { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 } ] }'
NUMBERED = python(config=f"sequence_batching {{ control_input [ {CONTROL} ] }}")
REPLY = 'y = pb.get_output_tensor_by_name(reply, "y").as_numpy()'


@pytest.mark.parametrize(
    ("body", "callee", "expected"),
    [
        (call("request_id=request.request_id()"), onnx(), None),
        (call("request_id=uuid.uuid4()"), onnx(), ERROR),
        (call('model_version=self.args["model_version"]'), onnx(), ERROR),
        (call(inputs="x.as_numpy()"), onnx(), ERROR),
        (call(name='json.loads(self.args["model_config"])["name"]'), onnx(), "error bls-call"),
        (call(), SEQUENCES, "error bls-call"),
        (call("correlation_id=7"), SEQUENCES, "warning bls-call"),
        (call("correlation_id=request.correlation_id(), flags=request.flags()"), SEQUENCES, None),
        (call(), onnx().replace("size: 8", "size: 2"), "warning bls-call"),
        (f"assert len(y) <= 2\n{call()}", onnx().replace("size: 8", "size: 2"), None),
        (f"assert len(y) > 0\n{call()}", onnx().replace("size: 8", "size: 2"), "warning bls-call"),
        (call("correlation_id='a', flags=1"), NUMBERED, "error bls-call"),
        (call("correlation_id=7, flags=1"), NUMBERED, None),
        (call("correlation_id='a', flags=1"), SEQUENCES, None),
        (call("correlation_id=7, flags=1"), NUMBERED.replace("UINT64", "STRING"), "error bls-call"),
        (call(then="").replace(".exec", ".async_exec"), onnx(), ERROR),
        (
            f"import asyncio\nasync def ask():\n    {call(then='').replace('.exec', '.async_exec')}asyncio.run(ask())",
            onnx(),
            None,
        ),
        (call(then=REPLY), onnx(), None),
        (call(then=f"{REPLY}[:, :1]"), onnx(), "error shape-mismatch"),
        (call(then=f"{REPLY} > 0"), onnx(), "error dtype-mismatch"),
        (call(then=f"{REPLY}[:, 2]"), python(), None),  # a Python model's reply need not be as its config says
        (call(name="foreign.name()", then=REPLY.replace('"y"', '"z"')), onnx(), "error bls-call"),
        (call(), onnx(GPU), "warning bls-call"),
        (call(then="reply.output_tensors()[0].as_numpy()"), onnx(GPU), "warning bls-call"),
        (call(MEMORY.format("GPU")), onnx(GPU), "warning bls-call"),
        (call(MEMORY.format("CPU")), onnx(GPU), None),
        (call(then="y0 = reply.output_tensors()[0]\nif y0.is_cpu(): y0.as_numpy()"), onnx(GPU), None),
    ],
)
def test_a_call(body, callee, expected, model, lint):
    model(callee, name="back")
    assert verdict(lint(python(body))) == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if foreign.a(): pb.InferenceResponse(error='bad')", WARNING),
        ("if foreign.a(): pb.TritonError(ValueError('bad'))", WARNING),
        ("n = 3\nif foreign.is_text(n): pb.TritonError(n)", None),
        ("pb.Logger.log_info(y.shape)", ERROR),
        ("request.parameters().get('a')", ERROR),
        ("json.loads(request.parameters()).get('a')", None),
        ("pb.get_input_tensor_by_name('x', request)", ERROR),
        ("y = x", ERROR),
        ("from collections import Mapping", "warning python-import"),
    ],
)
def test_the_api(body, expected, lint):
    assert verdict(lint(python(body))) == [expected] * bool(expected)


def test_a_name_that_the_backend_lacks_gets_the_real_way(lint):
    (finding,) = lint(python("pb.get_model_config()")).findings
    assert 'json.loads(args["model_config"])' in finding.help


def test_a_placeholder_in_a_parameter_leaves_the_names_checked(lint):
    templated = python(config='parameters { key: "a" value { string_value: "${a}" } }')
    assert "error unknown-tensor" in verdict(lint(templated.replace('Tensor("y"', 'Tensor("z"')))


def test_one_unknown_item_may_be_the_promised_array(lint):
    unbatched = python("y = np.array([foreign.run(y)])").replace("max_batch_size: 8", "").replace("[:, :2]", "")
    assert verdict(lint(unbatched)) == ["warning shape-mismatch"]


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("foreign.net.cuda()", True),
        ("foreign.net.to('cuda' if torch.cuda.is_available() else 'cpu')", True),
        ("foreign.pipeline('task', device=0)", True),
        ("import onnxruntime as o\no.InferenceSession('a', providers=['CUDAExecutionProvider'])", True),
        ("foreign.pipeline('task', device=-1)", False),
        ("foreign.net.to('cuda:1')", False),
        ("torch.cuda.set_device(1)\nforeign.net.cuda()", False),
        ("torch.cuda.set_device(0)\nforeign.net.cuda()", True),
        ("torch.cuda.set_device(foreign.rank())\nforeign.net.cuda()", False),
        ("torch.cuda.set_device(0)\nforeign.net.to('cuda:1')", False),
        ("foreign.net.to('cuda:' + self.args['model_instance_device_id'])", False),
    ],
)
def test_the_gpu_that_the_code_takes(body, warns, lint):
    assert verdict(lint(python(body, GPU))) == ["warning python-device"] * warns


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("torch.load(path)", "error"),
        ("foreign.Booster().load_model(path)", "error"),
        ("foreign.Processor(model_file=path)", "error"),
        ("foreign.download(to=path)\nforeign.load(path)", "warning"),
        ("os.path.exists(path)", None),
    ],
)
def test_a_pointer_that_the_code_opens(body, severity, lint):
    assert verdict(lint(python(body), POINTER)) == [f"{severity} artifact-missing"] * bool(severity)


@pytest.mark.parametrize(("width", "expected"), [(2, []), (3, ["error shape-mismatch"])])
def test_settings_in_a_json_file(width, expected, lint):
    body = "with open(path) as file: y = np.zeros((len(y), json.load(file)['width']), np.float32)"
    assert verdict(lint(python(body), f'==> 1/w.bin\n{{"width": {width}}}')) == expected


@pytest.mark.parametrize(
    ("value", "packed", "stub", "expected"),
    [
        ("$$TRITON_MODEL_DIRECTORY/env.tar.gz", "3.12", "", None),
        ("$$TRITON_MODEL_DIRECTORY/env.tar.gz", "3.10", "", "warning python-import"),
        ("$$TRITON_MODEL_DIRECTORY/env.tar.gz", "3.10", "==> triton_python_backend_stub\nELF", None),
        ("./env.tar.gz", "3.12", "", "error artifact-missing"),
        ("~/env.tar.gz", "3.12", "", "error artifact-missing"),
        ("envs/other.tar.gz", "3.12", "", "warning artifact-missing"),
    ],
)
def test_a_packed_environment(value, packed, stub, expected, model, lint):
    with tarfile.open(model() / "env.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(f"lib/python{packed}/os.py"), io.BytesIO())
    config = f'parameters {{ key: "EXECUTION_ENV_PATH" value {{ string_value: "{value}" }} }}'
    assert verdict(lint(python(config=config), stub, triton_version="25.06")) == [expected] * bool(expected)


@pytest.mark.parametrize(("dtype", "warns"), [("FP32", True), ("UINT8", False), ("INT8", False)])
def test_a_file_needs_elements_of_one_byte(dtype, warns, lint):
    body = "import io, soundfile\ny = soundfile.read(io.BytesIO(x.as_numpy().tobytes()))"
    assert verdict(lint(python(body).replace("FP32", dtype, 1))) == ["warning dtype-mismatch"] * warns

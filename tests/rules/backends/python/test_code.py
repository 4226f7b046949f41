"""A model.py is followed through Python's own constructs: sound code gives no finding, and a fault exactly one."""

from textwrap import dedent, indent

import pytest
from support import rules_of

CONFIG = """backend: "python"
max_batch_size: 8
input [ { name: "x" data_type: TYPE_FP32 dims: [ 4 ] } ]
output [ { name: "y" data_type: TYPE_FP32 dims: [ 4 ] } ]
parameters { key: "mode" value { string_value: "fast" } }
"""
SCRIPT = """==> 1/model.py
import json, os, threading
import numpy as np
import foreign
import triton_python_backend_utils as pb
{top}
class TritonPythonModel({base}):
    def initialize(self, args):
        config = json.loads(args["model_config"])
        params = config["parameters"]
{init}
    def execute(self, requests):
        responses = []
        for request in requests:
            x = pb.get_input_tensor_by_name(request, "x").as_numpy()
{body}
        {end}
{methods}
"""
ANSWER = 'responses.append(pb.InferenceResponse([pb.Tensor("y", x)]))'
MASK = 'pb.get_input_tensor_by_name(request, "mask")'
FINAL = "flags=pb.TRITONSERVER_RESPONSE_COMPLETE_FINAL"
SEND = 'request.get_response_sender().send(pb.InferenceResponse([pb.Tensor("y", x)]))'
DECOUPLED = "model_transaction_policy { decoupled: true }"


def script(top="", base="", init="", before="", body=ANSWER, end="return responses", methods="", files="", config=""):
    def block(text, depth):
        return indent(dedent(text), " " * depth)

    inner = f"{block(before, 12)}\n{block(body, 12)}"
    text = SCRIPT.format(top=top, base=base, init=block(init, 8), body=inner, end=end, methods=block(methods, 4))
    return CONFIG + config, text, files


def completing(*lines):
    return "@staticmethod\ndef auto_complete_config(c):\n" + indent("\n".join(lines), "    ")


SOUND = {
    "list filled by unknown code": script(
        body="out = []\nforeign.fill(out)\nresponses.append(pb.InferenceResponse(out))"
    ),
    "output added on some path": script(
        body='out = [pb.Tensor("y", x)] if foreign.ok() else []\nresponses.append(pb.InferenceResponse(out))'
    ),
    "output added on a later call": script(
        init="self.calls = 0",
        body="""
            self.calls += 1
            name = "y" if self.calls % 10 == 0 else "pending"
            responses.append(pb.InferenceResponse([pb.Tensor(name, x)]))""",
    ),
    "closure behind a foreign decorator": script(body=f"@foreign.retry\ndef add():\n    {ANSWER}\nadd()"),
    "responses from a thread": script(body=f"def add():\n    {ANSWER}\nthreading.Thread(target=add).run()"),
    "attribute set by a foreign base": script(base="foreign.Base", before="self.scale(x)"),
    "input added by a foreign base": script(base="foreign.Base", before=f"{MASK}.as_numpy()"),
    "attribute set by a decorated method": script(
        init="self.load()", before="self.table", methods="@foreign.timed\ndef load(self):\n    self.table = 1"
    ),
    "attribute set on demand": script(before='if not hasattr(self, "n"):\n    self.n = 1\nself.n'),
    "attributes through __dict__": script(init="self.__dict__.update(foreign.options())", before="self.limit"),
    "global set in a function": script(
        top="READY = False\ndef start():\n    global READY\n    READY = True", init="start()\nassert READY"
    ),
    "guard by a list of names": script(
        before=f'if "mask" in [t.name() for t in request.inputs()]:\n    {MASK}.shape()'
    ),
    "guard by any": script(before=f'if any(t.name() == "mask" for t in request.inputs()):\n    {MASK}.shape()'),
    "guard by a parameter": script(
        init='self.slow = params["mode"]["string_value"].lower() == "slow"', before=f"if self.slow:\n    {MASK}.shape()"
    ),
    "guard by except": script(before=f"try:\n    {MASK}.as_numpy()\nexcept AttributeError:\n    pass"),
    "guard by suppress": script(top="import contextlib", init='with contextlib.suppress(KeyError):\n    params["no"]'),
    "guard by walrus": script(before=f"if (mask := {MASK}) and mask.shape():\n    pass"),
    "guard by isinstance": script(before='value = [1]\nif isinstance(value, np.ndarray):\n    pb.Tensor("y", value)'),
    "parameter set before it is read": script(init='params.setdefault("k", {"string_value": "1"})\nparams["k"]'),
    "raise on an unknown condition": script(init='if os.environ.get("X"):\n    raise ValueError'),
    "raise after a loop that may return": script(
        top="def find():\n    for a in foreign.all():\n        if a:\n            return a\n    raise KeyError",
        init="find()",
    ),
    "absent policy": script(init="assert not pb.using_decoupled_model_transaction_policy(config)"),
    "star import": script(top="from foreign import *", before="helper(x)"),
    "file that the code writes": script(
        init='path = os.path.join(args["model_repository"], "a")\nforeign.download(path)\nopen(path)'
    ),
    "type that differs by path": script(before="if foreign.wide():\n    x = x.astype(np.float64)"),
    "array resized in place": script(before="x = np.zeros((1, 9), np.float32)\nx.resize((1, 4))"),
    "batch of one": script(before="x = np.zeros((1, 4), np.float32)"),
    "recursion": script(top="def f(n):\n    return f(n - 1) if n else 0", init="f(5)"),
    "match": script(before="match foreign.kind():\n    case [first, *rest]:\n        first, rest"),
    "final flag in finally": script(
        body=f"try:\n    {SEND}\nfinally:\n    request.get_response_sender().send({FINAL})", end="", config=DECOUPLED
    ),
    "sender handed to a queue": script(
        body="foreign.queue.put(request.get_response_sender())", end="", config=DECOUPLED
    ),
    "request handed to unknown code": script(body="foreign.answer(request)", end="", config=DECOUPLED),
    "syntax of a newer Python": script(before='print(f"{params["mode"]}")'),
    "field of several lines": script(before='print(f"{\n    params\n}")'),
    "type parameters": script(top="def first[T](items: list[T]) -> T: ..."),
    "import cycle": script(top="import a", files="==> 1/a.py\nimport b\nONE = 1\n==> 1/b.py\nimport a"),
    "compiled module": script(top="from .fast import run", files="==> 1/fast.cpython-312-x86_64-linux-gnu.so"),
    "directory named like a package": script(top="from onnx import load", files="==> 1/onnx/"),
    "completed field": script(
        config='input [ { name: "z" } ]',
        methods=completing('c.add_input({"name": "z", "data_type": "TYPE_FP32", "dims": [1]})', "return c"),
    ),
    "completion by unknown code": script(before=f"{MASK}.shape()", methods=completing("foreign.add(c)", "return c")),
    "completion through as_dict": script(
        before=f"{MASK}.shape()",
        methods=completing(
            'c.as_dict()["input"] += [{"name": "mask", "data_type": "TYPE_BOOL", "dims": [1]}]', "return c"
        ),
    ),
}

FAULTY = {
    "undefined name": ("python-exception", script(before="torch.zeros(1)")),
    "logger method": ("python-exception", script(init='pb.Logger.log_warning("")')),
    "tensor method": ("python-exception", script(before='pb.get_input_tensor_by_name(request, "x").numpy()')),
    "key of args": ("python-exception", script(init='args["model_dir"]')),
    "config not parsed": ("python-exception", script(init='args["model_config"]["input"]')),
    "parameter not unwrapped": ("python-exception", script(init='int(params["mode"])')),
    "list as array": ("python-exception", script(before="x = [1.0]")),
    "text array": ("python-exception", script(before="x = np.array([[json.dumps(1)] * 4])")),
    "bare tensor": ("python-exception", script(body='responses.append(pb.InferenceResponse(pb.Tensor("y", x)))')),
    "demands decoupled": (
        "python-exception",
        script(init="assert pb.using_decoupled_model_transaction_policy(config)"),
    ),
    "name absent from module": ("python-exception", script(top="from a import TWO", files="==> 1/a.py\nONE = 1")),
    "bad syntax beside an f-string": ("python-exception", script(before='if params == f"{x}"\n    pass')),
    "hidden by a standard module": (
        "python-exception",
        script(top="from queue import drain", files="==> 1/queue.py\ndef drain(): ..."),
    ),
    "sizes that cannot broadcast": ("python-exception", script(before="x = x - np.ones(3, np.float32)")),
    "stray return": ("python-exception", script(top="return")),
    "absent file": ("artifact-missing", script(init='open(os.path.join(pb.get_model_dir(), "vocab.txt"))')),
    "input behind a reraise": (
        "missing-input",
        script(before=f"try:\n    {MASK}.shape()\nexcept Exception:\n    raise"),
    ),
    "input that is insisted on": ("missing-input", script(before=f"if {MASK} is None:\n    raise ValueError")),
    "parameter by get": ("missing-parameter", script(init='params.get("size")["string_value"]')),
    "parameter that is insisted on": (
        "missing-parameter",
        script(init='if "size" not in params:\n    raise ValueError'),
    ),
    "type of an operation": ("dtype-mismatch", script(before="x = x > 0")),
    "size of a constant": ("shape-mismatch", script(before="x = np.ones((len(x), 5), dtype='f4')")),
    "two responses": ("python-interface", script(before=ANSWER)),
    "tuple of responses": ("python-interface", script(end="return tuple(responses)")),
    "completion returns nothing": ("python-interface", script(methods=completing("c.set_max_batch_size(8)"))),
    "completion with a stray key": (
        "auto-complete-conflict",
        script(methods=completing('c.add_output({"name": "z", "data_type": "TYPE_FP32", "shape": [1]})', "return c")),
    ),
    "completion against the policy": (
        "auto-complete-conflict",
        script(
            config="model_transaction_policy { decoupled: false }",
            methods=completing('c.set_model_transaction_policy({"decoupled": True})', "return c"),
        ),
    ),
    "stream without the policy": ("response-mode", script(body=f"for _ in range(3):\n    {SEND}", end="")),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_gives_no_finding(name, lint):
    assert rules_of(lint(*SOUND[name])) == []


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gives_one_error(name, lint):
    rule, sections = FAULTY[name]
    report = lint(*sections)
    assert rules_of(report) == rules_of(report, "error") == [rule]


def test_a_fault_on_some_paths_is_a_warning(lint):
    report = lint(*script(before=f"if foreign.wanted():\n    {MASK}.shape()"))
    assert rules_of(report) == rules_of(report, "warning") == ["missing-input"]


def test_what_an_unlisted_standard_module_lacks_is_not_proven(lint):
    report = lint(*script(top="from types import Box", files="==> 1/types.py\nclass Box: ..."))
    assert rules_of(report) == rules_of(report, "warning") == ["python-exception"]


def test_a_finding_shows_the_place_in_the_code(lint):
    (finding,) = lint(*script(before="x = x.astype(np.int8)")).findings
    line = finding.related[0].line
    with open(finding.related[0].path) as stream:
        assert stream.readlines()[line - 1][finding.related[0].column - 1 :].startswith('pb.Tensor("y"')


def test_an_absent_file_is_a_note_in_a_checkout(lint):
    report = lint(*FAULTY["absent file"][1], artifacts="optional")
    assert (rules_of(report), rules_of(report, "note")) == ([], ["artifact-missing"])


def test_syntax_is_held_to_the_python_of_the_release(lint):
    assert rules_of(lint(*SOUND["match"], triton_version="23.01")) == ["python-exception"]


def test_auto_complete_config_is_not_called_when_it_is_off(lint):
    assert rules_of(lint(*script(methods=completing("pass")), disable_auto_complete_config=True)) == []


@pytest.mark.parametrize(
    "files",
    [
        'platform: "pytorch"\n==> 1/model.py\nclass Net: ...',
        'platform: "tensorflow_savedmodel"\n==> 1/model.savedmodel/',
    ],
)
def test_a_platform_handler_needs_no_class(files, lint):
    assert rules_of(lint(CONFIG, files)) == []


@pytest.mark.parametrize(
    ("path", "rules"),
    [
        ("$$TRITON_MODEL_DIRECTORY/env", []),
        ("/opt/env.tar.gz", []),
        ("$$TRITON_MODEL_DIRECTORY/env.tar.gz", ["artifact-missing"]),
        ("$TRITON_MODEL_DIRECTORY/env", ["artifact-missing"]),
    ],
)
def test_execution_environment(path, rules, lint):
    entry = f'parameters {{ key: "EXECUTION_ENV_PATH" value {{ string_value: "{path}" }} }}'
    assert rules_of(lint(*script(config=entry, files="==> env/"))) == rules


def calling(arguments, after=""):
    return script(before=f"reply = pb.InferenceRequest({arguments}).exec()\n{after}")


RIGHT_CALL = 'model_name="inner", inputs=[pb.Tensor("x", x)], requested_output_names=["y"]'


@pytest.mark.parametrize(
    ("sections", "severity"),
    [
        (calling(RIGHT_CALL), None),
        (calling(RIGHT_CALL.replace('"inner"', "foreign.name()")), None),
        (calling(RIGHT_CALL.replace('[pb.Tensor("x", x)]', "foreign.inputs()")), None),
        (calling(RIGHT_CALL.replace("inner", "other"), "if reply.has_error():\n    x = x * 0"), "warning"),
        (calling(RIGHT_CALL.replace("inner", "other")), "error"),
        (calling(RIGHT_CALL + ", model_version=3"), "error"),
        (calling(RIGHT_CALL.replace('pb.Tensor("x", x)', "")), "error"),
        (calling(RIGHT_CALL.replace(", x)", ", x.astype(int))")), "error"),
        (calling(RIGHT_CALL.replace(", x)", ", x[0])")), "error"),
        (calling(RIGHT_CALL, 'pb.get_output_tensor_by_name(reply, "z").as_numpy()'), "error"),
    ],
)
def test_calls_to_other_models(sections, severity, model, lint):
    model(*script(), name="inner")
    found = [(finding.rule, finding.severity) for finding in lint(*sections).findings]
    assert found == ([("bls-call", severity)] if severity else [])

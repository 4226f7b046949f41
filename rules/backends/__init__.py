"""A module or folder for each backend; and here, the rules that several backends check, each in its own way."""

from tritonlint.ruleset import Model, Port, Problems, Rule, error, remove, tensors

checkpoint_integrity = Rule(
    "checkpoint-integrity",
    """A Hugging Face checkpoint is incomplete or damaged, or its `config.json` does not describe its weights.

    A checkpoint is checked where `model.py` or vLLM's `model.json` names a directory that tritonlint can see: beside
    the model, or through `--path-map`. Only the headers of the weights are read.

    Server says:
        Error while deserializing header
        size mismatch for
        Error no file named
        No such file or directory: ….safetensors

    Given:
        backend: "vllm"
        instance_group [ { kind: KIND_MODEL } ]
        ==> 1/model.json
        {"model": "/weights"}
        ==> 1/llm/config.json (like hf/qwen/config.json)
        ==> 1/llm/tokenizer.json (like hf/qwen/tokenizer.json)
    Flags:
        --path-map /weights=models/example/1/llm
    Bad:
        ==> 1/llm/model.safetensors (like hf/bert/truncated.safetensors)
    Good:
        ==> 1/llm/model.safetensors (like hf/qwen/model.safetensors)
    """,
)

custom_operator = Rule(
    "custom-operator",
    """The graph uses an operator that ONNX Runtime does not have, and the config names no library for it.

    For TorchScript it is only a note, since the server may preload the library.

    Server says:
        is not a registered function/op
        Unknown builtin op
    Given:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; domain com.example)
    Bad:
        backend: "onnxruntime"
    Good:
        model_operations { op_library_filename: "/opt/operators/libexample.so" }
    """,
)

engine_mismatch = Rule(
    "engine-mismatch",
    """A setting of an LLM engine does not suit the checkpoint, or what the engine was built for.

    For vLLM, `tensor_parallel_size` must share out the attention heads, `max_model_len` must be within the positions,
    `quantization` and `dtype` must fit the weights, and a checkpoint with its own classes needs `trust_remote_code`.
    For TensorRT-LLM, `max_beam_width` may not exceed the engine's. Ignore the rule for a model whose server sets
    `VLLM_ALLOW_LONG_MAX_MODEL_LEN`.

    Server says:
        must be divisible by tensor parallel size
        is greater than the derived max_model_len
        does not match the quantization method specified

    Flags: --path-map /weights=models/example/1/llm
    Given:
        backend: "vllm"
        instance_group [ { kind: KIND_MODEL } ]
        ==> 1/llm/config.json (like vllm/r1-qwen-7b.json)
    Bad:
        ==> 1/model.json
        {"model": "/weights", "tensor_parallel_size": 8}
    Good:
        ==> 1/model.json
        {"model": "/weights", "tensor_parallel_size": 4}
    """,
)

execution_accelerator = Rule(
    "execution-accelerator",
    """An execution accelerator, or one of its parameters, is not one that the backend knows.

    Names and values are case-sensitive. GPU accelerators are ignored by instances on the CPU.

    Server says:
        unknown Execution Accelerator
    Given:
        backend: "onnxruntime"
    Bad:
        optimization { execution_accelerators { gpu_execution_accelerator { name: "TensorRT" } } }
    Good:
        optimization { execution_accelerators { gpu_execution_accelerator { name: "tensorrt" } } }
    """,
)

missing_parameter = Rule(
    "missing-parameter",
    """The config lacks a parameter that the backend cannot start without.

    TensorRT-LLM needs `gpt_model_type` and the path of its engines, and from 25.05 three parameters for guided
    decoding, if only empty. FIL needs `is_classifier` (before 25.09, `output_class`), and a classifier needs
    `threshold`. A `model.py` needs every parameter that it reads without a fallback.

    Server says:
        Cannot find parameter with name
        Required parameter
        Both encoder and decoder model paths are empty

    Given:
        backend: "fil"
        parameters { key: "is_classifier" value { string_value: "true" } }
    Bad:
        # no threshold
    Good:
        parameters { key: "threshold" value { string_value: "0.5" } }
    """,
)

optional_input = Rule(
    "optional-input",
    """An input is `optional` where the backend cannot do without it, or the other way round.

    For ONNX, an input is optional exactly if the graph has an initializer of its name, and only without batching.
    The PyTorch, TensorRT, TensorFlow, OpenVINO, DALI and Paddle backends refuse every optional input. A `model.py`
    must test one for None.

    Server says:
        while the backend model doesn't support optional input
        optional input … is not supported for models that support batching
    Given:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2])
        output [ { name: "y" data_type: TYPE_FP32 dims: [ -1, 2 ] } ]
    Bad:
        input [ { name: "x" data_type: TYPE_FP32 dims: [ -1, 4 ] optional: true } ]
    Good:
        input [ { name: "x" data_type: TYPE_FP32 dims: [ -1, 4 ] } ]
    """,
)


@optional_input.check(each=tensors)
def backend_without_optional_inputs(model: Model, port: Port) -> Problems:
    if port.optional and not model.is_ensemble and not model.latest.adapter.takes_optional_inputs:
        node = port.node["optional"]
        message = f"{port.label} is optional, but the {model.backend} backend refuses optional inputs"
        yield error(node, message, "remove optional, and have clients always send it", fix=remove(node))


output_not_batched = Rule(
    "output-not-batched",
    """Batching is on, but an output's first axis is not the batch.

    The server splits every output along its first axis. If that counts detections or time steps, each client gets a
    wrong slice, without an error.

    Given:
        ==> 1/model.onnx (x FP32 [batch, time, 4] -> y FP32 [time, batch, 4])
    Bad:
        max_batch_size: 8
    Good:
        input [ { name: "x" data_type: TYPE_FP32 dims: [ -1, -1, 4 ] } ]
        output [ { name: "y" data_type: TYPE_FP32 dims: [ -1, -1, 4 ] } ]
    """,
)

response_mode = Rule(
    "response-mode",
    """The way in which `execute` answers does not go with `decoupled`.

    A decoupled model sends any number of responses, ends with the final flag, and returns None. Any other model
    gives exactly one response to each request. The vLLM backend is always decoupled.

    Server says:
        is using the decoupled mode and the execute function must return None
        Non-decoupled model cannot send more than one response
        expected a single response, got

    Given:
        backend: "python"
        ==> 1/model.py
        import triton_python_backend_utils as pb_utils
        class TritonPythonModel:
            def execute(self, requests):
                return [pb_utils.InferenceResponse([]) for request in requests]
    Bad:
        model_transaction_policy { decoupled: true }
    Good:
        model_transaction_policy { decoupled: false }
    """,
)

unsupported_type = Rule(
    "unsupported-type",
    """An input or output has a type that Triton, or this backend, cannot carry.

    ONNX sequences, maps and optionals fail the load even if the config leaves them out. skl2onnx adds such an output
    unless it is given `zipmap=False`. The PyTorch backend has no UINT16, UINT32, UINT64 or BF16, and passes only
    tensors, flat lists of strings, or one dict. The OpenVINO backend has no FP64, BF16 or STRING.

    Server says:
        Unsupported ONNX Type
        unsupported datatype … for model
        Triton only supports 1 dimensional List of String
        Only a single input of type Dict(str, Tensor)
        Expected a value of type 'List[Tensor]' for argument
        PyTorch execute failure: Expected Tensor but got
        PyTorch execute failure: output…must be of type Tensor
    Bad:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y COMPLEX64 [batch, 2])
    Good:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2])
    """,
)

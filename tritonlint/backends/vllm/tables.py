"""What the vLLM backend and its engine accept.

Source: src/model.py of triton-inference-server/vllm_backend, r23.10 to r26.01; vLLM's config package, to 0.27.1.
"""

from typing import NamedTuple

from tritonlint.artifacts.huggingface.config import CheckpointConfig, Fact

ARGUMENTS_FILE = "model.json"
ADAPTERS_FILE = "multi_lora.json"

# The first release of Triton with each behaviour.
AUTO_COMPLETES = "23.11"
READS_ADAPTERS = "24.05"
CHECKS_TENSOR_PARALLEL = "24.06"
CHECKS_PIPELINE_PARALLEL = "26.01"

# The first version of vLLM with each behaviour.
CONVERTS_BOOLEANS = (0, 9, 2)
CONVERTS_NUMBERS = (0, 13)
FITS_LENGTH_TO_MEMORY = (0, 14)  # max_model_len: -1
TAKES_ANY_HALF_TYPE = {"gptq": (0, 20), "awq": (0, 24)}


class BackendTensor(NamedTuple):
    name: str
    dtype: str
    dims: tuple[int, ...] = (1,)
    since: str = AUTO_COMPLETES


INPUTS = (
    BackendTensor("text_input", "TYPE_STRING"),
    BackendTensor("stream", "TYPE_BOOL"),
    BackendTensor("sampling_parameters", "TYPE_STRING"),
    BackendTensor("exclude_input_in_output", "TYPE_BOOL", since="24.03"),
    BackendTensor("image", "TYPE_STRING", (-1,), "24.12"),
    *(
        BackendTensor(f"return_{name}", "TYPE_BOOL", since="24.12")
        for name in ("finish_reason", "cumulative_logprob", "logprobs", "num_input_tokens", "num_output_tokens")
    ),
    BackendTensor("embedding_request", "TYPE_STRING", since="25.11"),
)
OUTPUTS = (
    BackendTensor("text_output", "TYPE_STRING", (-1,)),
    BackendTensor("finish_reason", "TYPE_STRING", (-1,), "24.12"),
    BackendTensor("cumulative_logprob", "TYPE_FP32", (-1,), "24.12"),
    BackendTensor("logprobs", "TYPE_STRING", (-1,), "24.12"),
    BackendTensor("num_input_tokens", "TYPE_UINT32", (1,), "24.12"),
    BackendTensor("num_output_tokens", "TYPE_UINT32", (-1,), "24.12"),
)

# Every start computes with these, so a value of the wrong type is certain to fail.
ALWAYS_USED = frozenset(
    "dtype gpu_memory_utilization max_model_len max_num_batched_tokens max_num_seqs model pipeline_parallel_size "
    "quantization tensor_parallel_size tokenizer".split()
)
# These are tested for truth before anything converts them.
NEVER_CONVERTED = frozenset({"disable_log_requests", "disable_log_stats", "enable_log_requests", "enable_lora"})
DTYPES = ("auto", "half", "float16", "bfloat16", "float", "float32")
DTYPE_SYNONYMS = {"fp16": "float16", "f16": "float16", "bf16": "bfloat16", "fp32": "float32", "f32": "float32"}

SAMPLING_SETTINGS = frozenset(
    "best_of do_sample frequency_penalty ignore_eos max_new_tokens max_tokens min_p min_tokens n num_beams "
    "presence_penalty repetition_penalty stop stop_token_ids temperature top_k top_p".split()
)
HTTP_SERVER_OPTIONS = frozenset(
    "allowed_origins api_key chat_template enable_auto_tool_choice host lora_modules port response_role root_path "
    "ssl_certfile ssl_keyfile tool_call_parser uvicorn_log_level".split()
)

# The format of the checkpoint that each method reads. Other methods may be a plugin's, which can claim any.
QUANTIZATION_FORMATS = {
    **dict.fromkeys(("awq", "awq_marlin", "auto_awq"), "awq"),
    **dict.fromkeys(("gptq", "gptq_marlin", "auto_gptq"), "gptq"),
    **{name: name for name in ("bitsandbytes", "compressed-tensors", "fp8")},
}
QUANTIZED_BEFOREHAND = ("awq", "gptq")
QUANTIZATION_FILES = ("quant_config.json", "quantize_config.json")

_LENGTH_KEYS = (
    "max_position_embeddings n_positions max_seq_len seq_length max_sequence_length max_seq_length seq_len".split()
)
_FACTOR_ALREADY_COUNTED = ("su", "longrope", "llama3")


def longest_sequence(config: CheckpointConfig) -> Fact[int] | None:
    """The highest max_model_len that vLLM allows for a checkpoint."""
    lengths = [length for key in _LENGTH_KEYS if (length := config.text_size(key))]
    length = config.text_size("model_max_length") or min(lengths, key=lambda fact: fact.value, default=None)
    rope = config.rope
    if length is None or any(isinstance(setting, dict) for setting in rope.values()):  # one for each type of layer
        return None
    kind, factor = rope.get("rope_type", rope.get("type")), rope.get("factor", 1)
    if kind in _FACTOR_ALREADY_COUNTED or config.text_type.startswith("gemma3") or factor in (1, None):
        return length
    base = rope.get("original_max_position_embeddings", length.value) if kind == "yarn" else length.value
    if not all(type(number) in (int, float) and 1 <= number < 2**40 for number in (base, factor)):
        return None
    allowed = config.text_size("model_max_length")
    if allowed and allowed.value >= base * factor:
        return allowed
    return Fact(int(base * factor), f"{base} times the rope factor {factor} in {config.file.name}", length.place)

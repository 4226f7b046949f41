"""What the Python backend reads from a config. Source: python_be.cc of python_backend, r26.06."""

from tritonlint.triton.parameters import ValueKind

ENVIRONMENT_PARAMETER = "EXECUTION_ENV_PATH"
MODEL_DIRECTORY_VARIABLE = "$$TRITON_MODEL_DIRECTORY"
OWN_STUB = "triton_python_backend_stub"  # in a model's directory, it brings another Python
CPU_ONLY_PARAMETER = "FORCE_CPU_ONLY_INPUT_TENSORS"
YES_OR_NO = ValueKind(
    "yes or no",
    "yes|no",
    dict.fromkeys(("yes", "true", "on", "1"), "yes") | dict.fromkeys(("no", "false", "off", "0"), "no"),
)

# In some releases these platforms select a handler, which serves the model without a TritonPythonModel.
PLATFORM_HANDLERS = ("tensorflow_savedmodel", "pytorch")

# Source: IsValidIdentifier in pb_utils.cc, which StubLauncher::Launch calls.
FIRST_TO_REFUSE_NAMES = "25.08"
REFUSED_IN_NAMES = ";|&$`<>()[]{}\\\"'*?~#!"

# The backends whose replies have the config's types, or its shapes too. The others pass on whatever the model gives.
ENFORCE_SHAPES = ("onnxruntime", "tensorrt")
ENFORCE_TYPES = (*ENFORCE_SHAPES, "pytorch", "tensorflow")

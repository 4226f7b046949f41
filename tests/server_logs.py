"""What a server and its libraries say, for the tests of `explain`."""

import re

from support import PYTHON, ensemble

_INITIALIZE = "\n    def initialize(self, args):\n        import json, os\n        "
# Each model, and the rule of the line at which the server fails.
BROKEN = {
    "named": ('name: "other"\n' + PYTHON, "name-mismatch"),
    "typo": (PYTHON.replace("max_batch_size", "max_batchsize"), "unknown-field"),
    "bare": (PYTHON.partition("==>")[0], "version-missing"),
    "lost": (ensemble("absent") + "\n==> 1/", "step-model"),
    "raises": (PYTHON + _INITIALIZE + 'json.loads(args["model_config"])["parameters"]["n"]', "missing-parameter"),
    "logs": ("==> a.txt", "not-a-model"),
}

# A part of the embedded server's log on some of those models.
LOG = r"""E0301 10:00:00.033832 1 server.cc:241] "CudaDriverHelper has not been initialized."
E0301 10:00:00.043459 1 model_repository_manager.cc:1460] "Poll failed for model directory 'named': unexpected directory name 'named' for model 'other', directory name must equal model name"
[libprotobuf ERROR google/protobuf/text_format.cc:337] Error parsing text-format inference.ModelConfig: 2:14: Message type "inference.ModelConfig" has no field named "max_batchsize".
E0301 10:00:00.043843 1 model_repository_manager.cc:1460] "Poll failed for model directory 'typo': failed to read text proto from /models/typo/config.pbtxt"
I0301 10:00:00.044468 1 model_lifecycle.cc:472] "loading: raises:1"
I0301 10:00:03.048192 1 pb_stub.cc:366] "Failed to initialize Python stub: KeyError: 'n'\n\nAt:\n  /models/raises/1/model.py(8): initialize\n"
E0301 10:00:03.132404 1 backend_model.cc:692] "ERROR: Failed to create instance: KeyError: 'n'\n\nAt:\n  /models/raises/1/model.py(8): initialize\n"
E0301 10:00:03.132530 1 model_lifecycle.cc:642] "failed to load 'raises' version 1: Internal: KeyError: 'n'\n\nAt:\n  /models/raises/1/model.py(8): initialize\n"
I0301 10:00:03.187915 1 server.cc:674]
+--------+---------+--------------------------------------------+
| Model  | Version | Status                                     |
+--------+---------+--------------------------------------------+
| raises | 1       | UNAVAILABLE: Internal: KeyError: 'n'       |
|        |         |                                            |
|        |         | At:                                        |
|        |         |   /models/raises/1/model.py(8): initialize |
+--------+---------+--------------------------------------------+

error: creating server: Internal - failed to load all models
"""  # noqa: E501

# The recorded verdicts are cut off before the last line of a TorchScript traceback, which is one of these.
TORCH_SAYS = {
    "nn.Linear(4, 2)(ones(1, 4).half())": (
        "mat1 and mat2 must have the same dtype, but got Half and Float",
        "dtype-mismatch",
    ),
    "nn.Linear(4, 2)(ones(4, 5))": ("mat1 and mat2 shapes cannot be multiplied (4x5 and 4x2)", "transposed-shape"),
    "nn.LayerNorm(4)(ones(4, 5))": (
        "Given normalized_shape=[4], expected input with shape [*, 4], but got input of size[4, 5]",
        "transposed-shape",
    ),
    "nn.Conv2d(3, 4, 1)(ones(1, 8, 8, 3))": (
        "Given groups=1, weight of size [4, 3, 1, 1], expected input[1, 8, 8, 3] to have 3 channels, "
        "but got 8 channels instead",
        "transposed-shape",
    ),
    "nn.Conv2d(3, 4, 1)(ones(1, 1, 3, 8, 8))": (
        "Expected 3D (unbatched) or 4D (batched) input to conv2d, but got input of size: [1, 1, 3, 8, 8]",
        "batch-dim-in-dims",
    ),
    "convolution(ones(1, 1, 3, 8), ones(4, 3, 1), None, [1], [0], [1], False, [0], 1)": (
        "Expected 3-dimensional input for 3-dimensional weight [4, 3, 1], but got 4-dimensional input",
        "batch-dim-in-dims",
    ),
}


def rules_named(out, label="rule|usual cause|or"):
    return re.findall(rf"(?m)^  (?:{label}): ([\w-]+):", out)

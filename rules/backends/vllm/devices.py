"""Which GPU each instance of a vLLM model uses. Source: _validate_device_config in src/model.py of vllm_backend."""

from collections import Counter

from tritonlint.ruleset import Model, Problems, Where, series, warning

from ...config.server import instance_group
from .._options import instances
from ._engine import Engine, engines

_FOLLOWS_GPUS_SINCE = "24.06"
_SHARE = "gpu_memory_utilization"
_DEFAULT_SHARE = 0.9  # or a little more, in newer versions
# With any of these, the share does not tell how much an engine takes, or on which GPU.
_OTHER_ARRANGEMENTS = ("kv_cache_memory_bytes", "num_gpu_blocks_override", "distributed_executor_backend")


@instance_group.check()
def listed_gpus_are_ignored(model: Model) -> Problems:
    for group in model.config["instance_group"] if model.release.tag < _FOLLOWS_GPUS_SINCE else ():
        if group["kind"].text in ("KIND_GPU", "KIND_AUTO") and (gpus := group["gpus"].numbers) not in ((), (0,)):
            yield warning(
                group["gpus"],
                f"the vLLM backend of Triton {model.release.tag} loads every instance on GPU 0, not on {series(gpus)}",
                f"deploy on {_FOLLOWS_GPUS_SINCE} or later, or set CUDA_VISIBLE_DEVICES for the server",
            )


@instance_group.check(each=engines)
def engines_share_a_gpu(model: Model, engine: Engine) -> Problems:
    share = engine.json.root.get(_SHARE, _DEFAULT_SHARE)
    if type(share) not in (int, float) or not 0 < share <= 1 or engine.text("device") not in ("", "auto", "cuda"):
        return
    if any(map(engine.json.get, _OTHER_ARRANGEMENTS)):
        return
    copies: Counter[int] = Counter()
    for each in instances(model):
        # Where the server names no GPU, vLLM takes the first.
        copies[each.gpu or 0 if model.release.tag >= _FOLLOWS_GPUS_SINCE else 0] += each.number
    for gpu, number in copies.most_common(1):
        if number * share > 1:
            stated = _SHARE in engine.json.root
            related: list[tuple[Where, str]] = [(engine.json.entry(_SHARE), "the share of each")] if stated else []
            yield warning(
                model.config["instance_group"],
                f"{number} instances load on GPU {gpu}, and each claims {share:.0%} of its memory"
                + ("" if stated else " by default"),
                f"keep one instance to a GPU, since vLLM batches by itself; or set {_SHARE} below {1 / number:.2f}",
                related,
            )

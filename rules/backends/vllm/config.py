"""A vLLM model's config and files, against what the backend demands."""

from tritonlint.artifacts.huggingface.checkpoint import read_json
from tritonlint.artifacts.jsonfile import BadJson, JsonFile
from tritonlint.backends.vllm import tables
from tritonlint.backends.vllm.arguments import arguments
from tritonlint.ruleset import PLACEHOLDER, Gap, Model, Place, Problems, Version, Where, assignment, error, fill
from tritonlint.ruleset import insertion, quote, removal, safe, set_to, unsafe, versions, warning

from ...config.batching import max_batch_size
from ...config.server import instance_group, unknown_parameter
from ...config.syntax import unfilled_placeholder
from ...config.tensors import no_tensors
from ...layout.artifact import artifact_missing, unreadable_file
from .. import response_mode
from .._checkpoint import obstacle_problem
from ._engine import Engine, engines


def _placeholder_at_fault(fault: BadJson) -> Place | None:
    """The placeholder outside quotes that keeps a template from being JSON."""
    source, offset = fault.place.source, fault.place.start
    matches = PLACEHOLDER.finditer(source.text, max(offset - 1, 0)) if source else iter(())
    match = next(matches, None)
    return source.place(*match.span()) if source and match and match.start() <= offset else None


@unreadable_file.check(each=versions)
def arguments_are_not_json(model: Model, version: Version) -> Problems:
    if (fault := version.details(BadJson)) and not _placeholder_at_fault(fault):
        yield error(fault.place, fault.message, fault.help)


@unfilled_placeholder.check(each=versions)
def arguments_are_a_template(model: Model, version: Version) -> Problems:
    if file := version.details(JsonFile):
        places = [file.value(key) for key, value in file.root.items() if isinstance(value, str) and "{" in value]
    else:
        places = [place] if (fault := version.details(BadJson)) and (place := _placeholder_at_fault(fault)) else []
    for place in places:
        assert place.source is not None
        text = place.source.text[place.start : place.end]
        # A placeholder outside quotes hides the whole file, so --define does not excuse it.
        if left := PLACEHOLDER.search(fill(text, model.settings.define, True) if text.startswith('"') else text):
            message = f"{left[0]} is left unfilled in {tables.ARGUMENTS_FILE}, which nothing on the server fills"
            yield error(place, message, "fill the template before deploying", gap=Gap.PLACEHOLDER)
            return


def _auto_completes(model: Model) -> bool:
    return model.auto_complete and model.release.tag >= tables.AUTO_COMPLETES


@response_mode.check()
def not_decoupled(model: Model) -> Problems:
    """Auto-complete turns decoupled on, unless the config has a transaction policy of its own."""
    config, policy = model.config, model.config["model_transaction_policy"]
    if policy["decoupled"].flag or not model.config_file.exists:
        return
    block = "model_transaction_policy { decoupled: true }"
    if policy.written:
        fix = set_to(policy["decoupled"], "true", is_safe=True)
        yield error(
            policy["decoupled"], "the vLLM backend loads only as a decoupled model", "write decoupled: true", fix=fix
        )
    elif not _auto_completes(model):
        message = "the vLLM backend loads only as a decoupled model, and no auto-complete makes it one"
        yield error(config, message, f"add {block}", fix=safe(f"add {block}", insertion(config, block)))


@max_batch_size.check()
def batches_by_itself(model: Model) -> Problems:
    node = model.config["max_batch_size"]
    if node.number > 0 and _auto_completes(model):
        message = f"max_batch_size is {node.number}, but the vLLM backend batches by itself and demands 0"
        help = "write max_batch_size: 0; max_num_seqs in model.json limits vLLM's batches"
        yield error(node, message, help, fix=set_to(node, 0))


@no_tensors.check()
def reply_is_not_declared(model: Model) -> Problems:
    reply = tables.OUTPUTS[0]
    if model.config_file.exists and reply.name not in [
        node["name"].text for node in model.effective["output"].complete
    ]:
        message = f"the config lists no output {quote(reply.name)}, and no auto-complete adds it"
        yield error(model.config["output"], message, f"add it, with data_type: {reply.dtype} and dims: [ -1 ]")


@instance_group.check(each=engines)
def one_gpu_for_many(model: Model, engine: Engine) -> Problems:
    since = {
        "tensor_parallel_size": tables.CHECKS_TENSOR_PARALLEL,
        "pipeline_parallel_size": tables.CHECKS_PIPELINE_PARALLEL,
    }
    keys = [key for key in since if (engine.size(key) or 1) > 1]
    if not keys or model.release.tag < tables.CHECKS_TENSOR_PARALLEL:
        return
    report = error if any(model.release.tag >= since[key] for key in keys) else warning
    related: list[tuple[Where, str]] = [(engine.json.entry(key), "spreads the model over several GPUs") for key in keys]
    need = f"{keys[0]} is {engine.size(keys[0])}"
    groups = model.config["instance_group"].complete
    if not groups:
        block = "instance_group [ { count: 1 kind: KIND_MODEL } ]"
        fix = unsafe(f"add {block}", insertion(model.config, block)) if model.config_file.exists else None
        message = f"{need}, but with no instance_group each instance is KIND_GPU and gets one GPU"
        yield report(model.config, message, f"add {block}", related, fix)
    for group in groups:
        if group["kind"].text in ("KIND_GPU", "KIND_AUTO"):
            edits = [*assignment(group["kind"], "KIND_MODEL"), *removal(group["gpus"])]
            fix = (unsafe if "gpus" in group else safe)("set kind to KIND_MODEL", edits)
            message = f"{need}, but a {group['kind'].text} instance gets one GPU"
            yield report(group["kind"], message, "write kind: KIND_MODEL, without gpus", related, fix)


@unknown_parameter.check()
def argument_in_the_config(model: Model) -> Problems:
    for name, entry in model.config["parameters"].entries.items():
        if name in arguments():
            message = f"the vllm backend ignores the parameter {quote(name)}"
            yield warning(
                entry["key"], message, f"move it into {tables.ARGUMENTS_FILE}, which holds the engine arguments"
            )


@artifact_missing.check(each=engines)
def adapter_list(model: Model, engine: Engine) -> Problems:
    if str(engine.get("enable_lora")).lower() != "true" or model.release.tag < tables.READS_ADAPTERS:
        return
    switch, file = engine.json.entry("enable_lora"), engine.version.directory / tables.ADAPTERS_FILE
    adapters = read_json(file)
    if adapters is None:
        message = f"enable_lora is on, but {file.relative_to(model.directory)} does not exist"
        help = 'write it as {"NAME": "/path/of/adapter"}, or remove enable_lora'
        yield error(switch, message, help, gap=Gap.ABSENT, needs=file)
    elif not isinstance(adapters, JsonFile):
        yield obstacle_problem(file, adapters, [(switch, "read because of this")])
    else:
        for name, path in adapters.root.items():
            directory = engine.mapped(path) if isinstance(path, str) else None
            if directory is not None and not directory.exists:
                message = f"{quote(path)} does not exist, so requests for the adapter {quote(name)} fail"
                yield warning(adapters.value(name), message, "correct the path", gap=Gap.ABSENT)

"""What the PyTorch backend demands of an AOT Inductor package's config.

Source: src/pt2/ of triton-inference-server/pytorch_backend, r26.03 to r26.05; the core's AutoCompleteBackendFields.
"""

from tritonlint.backends.pytorch import tables
from tritonlint.backends.pytorch.compiled import bracketed
from tritonlint.ruleset import Model, Node, Pair, Problems, Version, error, note, paired, quote, remove, set_to, warning
from tritonlint.ruleset import Expectation, diagnose, list_literal, show_shape

from ...config.batching import ragged_batch
from ...config.selection import platform_conflict
from ...config.sequence import sequence_batching
from ...config.server import unknown_parameter
from ...crosscheck.shapes import shape_mismatch
from ...crosscheck.signature import unknown_tensor
from .archive import is_compiled


@platform_conflict.check()
def too_new(model: Model) -> Problems:
    node, filename, tag = model.config["platform"], model.config["default_model_filename"], model.release.tag
    if model.choice.platform != tables.AOTI_PLATFORM:
        return
    at = node if model.config_file.exists else model.directory
    if tag < tables.AOTI_SINCE:
        message = f"Triton {tag} has no platform {quote(tables.AOTI_PLATFORM)}, which {model.choice.filename} needs"
        yield error(at, message, f"deploy on {tables.AOTI_SINCE} or later, or save the model as TorchScript")
    elif tag < tables.AOTI_INFERRED_SINCE and not (node.text and filename.text):
        yield error(
            at,
            f"Triton {tag} looks for model.pt, unless the config names both the platform and the file",
            f'write platform: {quote(tables.AOTI_PLATFORM)} and default_model_filename: "model.pt2"',
        )


@sequence_batching.check()
def no_sequences(model: Model) -> Problems:
    if is_compiled(model) and "sequence_batching" in model.config and model.release.tag >= tables.AOTI_NAMES_SINCE:
        tag, node = tables.AOTI_LAST_READ, model.config["sequence_batching"]
        message = f"Triton {tag} refuses sequence_batching for an AOT Inductor package"
        if model.release.tag <= tag:
            yield error(node, message, "remove it, or save the model as TorchScript")
        else:
            yield note(node, f"{message}, and later releases may too", "tritonlint smoke tries it on a server")


@ragged_batch.check()
def no_batch_inputs(model: Model) -> Problems:
    is_read = tables.AOTI_NAMES_SINCE <= model.release.tag <= tables.AOTI_LAST_READ
    if is_compiled(model) and is_read and "batch_input" in model.config:
        message = f"Triton {model.release.tag} refuses batch_input for an AOT Inductor package"
        yield error(model.config["batch_input"], message, "make it an input, or save the model as TorchScript")


@unknown_parameter.check(each=lambda model: model.config["parameters"])
def no_parameter_is_read(model: Model, entry: Node) -> Problems:
    if is_compiled(model) and model.release.tag <= tables.AOTI_LAST_READ and entry["key"].text in tables.AOTI_KEYS:
        message = f"Triton {model.release.tag} ignores {quote(entry['key'].text)} for an AOT Inductor package"
        yield warning(entry["key"], message, "remove it: that loader reads no parameter", fix=remove(entry))


@unknown_tensor.check(each=paired)
def keyword_in_brackets(model: Model, subject: tuple[Version, Pair]) -> Problems:
    port, tensor = subject[1]
    name = tensor.name or ""
    if is_compiled(model) and model.release.tag <= tables.AOTI_LAST_READ and name != port.name == bracketed(name):
        message = f"Triton {model.release.tag} names a keyword argument without brackets, so it has no {port.label}"
        yield error(port.name_node, message, f"write {quote(name)}", fix=set_to(port.name_node, name))


@shape_mismatch.check(each=paired)
def sizes_it_was_compiled_for(model: Model, subject: tuple[Version, Pair]) -> Problems:
    version, (port, tensor) = subject
    inputs = version.signature.inputs if version.signature and is_compiled(model) and port.role == "input" else ()
    shape, dims = next((each.shape for each in inputs if each.name == tensor.name), None), port.shape
    limit = model.config["max_batch_size"].number
    if shape and dims and not port.ragged and (mismatch := diagnose(dims, limit, Expectation(shape))):
        is_fixed = mismatch.kind == "batch-fixed"
        sizes = f"write dims: {list_literal(mismatch.dims)}" if mismatch.dims else "write the dims of its example"
        yield warning(
            port.shape_node,
            f"{port.label} was compiled for {show_shape(shape)}, and the code reads any other shape as if it were that",
            "export it with a dynamic batch axis, or turn batching off" if is_fixed else sizes,
            [(version.witness, "the package")],
        )

"""What ONNX Runtime demands of the file: its versions, weights, operators and types."""

from __future__ import annotations

from collections.abc import Iterator

from tritonlint.artifacts.onnx.reader import IR, Graph
from tritonlint.artifacts.pointers import find_pointer
from tritonlint.errors import Unreadable
from tritonlint.files import is_under
from tritonlint.problems import Problems, error
from tritonlint.registry import extend, rule
from tritonlint.repository.model import Model
from tritonlint.repository.version import Version
from tritonlint.triton import onnxruntime
from tritonlint.triton.releases import releases
from tritonlint.wording import quote, series

from ._common import absent_file, versions

ONNX = ("onnxruntime",)


def graphs(model: Model) -> Iterator[tuple[Version, Graph]]:
    return ((version, version.details) for version in model.versions if isinstance(version.details, Graph))


@rule("onnx-too-new", each=versions, backends=ONNX)
def onnx_too_new(model: Model, version: Version) -> Problems:
    """The file's IR version or opset is newer than the release's ONNX Runtime can load.

    Server says:
        Unsupported model IR version
    Flags: --triton-version 23.12
    Bad:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; opset 20)
    Good:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; opset 17)
    """
    release, formats = model.release, version.signature.formats if version.signature else {}
    ml_limits = [
        limit for since, limit in onnxruntime.HIGHEST_ML_OPSET.items() if since <= release.tag and release.opset
    ]
    for what, used, field, limit in (
        ("opset", formats.get("ai.onnx", 0), "opset", release.opset),
        ("IR version", formats.get(IR, 0), "ir", release.ir),
        ("ai.onnx.ml opset", formats.get("ai.onnx.ml", 0), None, max(ml_limits, default=None)),
    ):
        if limit is not None and used > limit:
            first = next(
                (tag for tag, later in releases().items() if field and (getattr(later, field) or 0) >= used), None
            )
            message = f"{version.artifact_name} has {what} {used}, but Triton {release.tag} loads at most {limit}"
            yield error(
                version.witness,
                message,
                f"export it with {what} {limit} or lower" + (f", or deploy on {first} or later" if first else ""),
            )
            return


@extend("artifact-missing", each=graphs, backends=ONNX)
def external_data(model: Model, subject: tuple[Version, Graph]) -> Problems:
    _, graph = subject
    for location, _least_bytes in graph.external_files:
        file = graph.file.parent / location
        help = f"put it beside {graph.file.name} under exactly that name, which the graph records"
        if location.startswith("/") or not is_under(file.path, graph.file.parent.path):
            yield error(
                graph.file,
                f"the graph keeps its weights in {quote(location)}, outside its directory",
                "save it again with the weights beside it",
            )
        elif problem := absent_file(graph.file, file, model, "the weights file", help, is_weights=True):
            yield problem


@extend("unreadable-file", each=graphs, backends=ONNX)
def short_external_data(model: Model, subject: tuple[Version, Graph]) -> Problems:
    _, graph = subject
    for location, least_bytes in graph.external_files:
        file = graph.file.parent / location
        try:
            if file.is_file and file.size < least_bytes and not find_pointer(file):
                raise Unreadable(
                    f"{file.name} is cut short: it has {file.size:,} bytes, and the graph reads {least_bytes:,}"
                )
        except Unreadable as damage:
            yield error(file, damage.message, damage.help)


@extend("unreadable-file", each=graphs, backends=ONNX)
def mistyped_output(model: Model, subject: tuple[Version, Graph]) -> Problems:
    version, graph = subject
    for name in graph.mistyped_outputs:
        message = (
            f"{version.artifact_name} states another type for output {quote(name)} than its last layer gives, "
            "so it does not load"
        )
        yield error(graph.file, message, "correct the output's type in the graph, as after a conversion to FP16")


@rule("custom-operator", each=versions, backends=ONNX)
def custom_operator(model: Model, version: Version) -> Problems:
    """The graph uses an operator that ONNX Runtime does not have, and the config names no library for it.

    For TorchScript it is only a note, since the server may preload the library.

    Server says:
        is not a registered function/op
    Given:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; domain com.example)
    Bad:
        backend: "onnxruntime"
    Good:
        model_operations { op_library_filename: "/opt/operators/libexample.so" }
    """
    operators = version.signature.custom_operators if version.signature else ()
    if operators and "op_library_filename" not in model.config["model_operations"]:
        message = f"{version.artifact_name} uses {series(operators, most=3)}, which ONNX Runtime does not have"
        yield error(
            version.witness,
            message,
            'add model_operations { op_library_filename: "…" }, or export with standard operators',
        )


@rule("unsupported-type", each=graphs, backends=ONNX)
def unsupported_type(model: Model, subject: tuple[Version, Graph]) -> Problems:
    """An input or output has a type that Triton, or this backend, cannot carry.

    ONNX sequences, maps and optionals fail the load even if the config leaves them out. skl2onnx adds such an output
    unless it is given `zipmap=False`. The PyTorch backend has no UINT16, UINT32, UINT64 or BF16, and passes only
    tensors, flat lists of strings, or one dict.

    Server says:
        Unsupported ONNX Type
    Bad:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y COMPLEX64 [batch, 2])
    Good:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2])
    """
    version, graph = subject
    for name, kind in graph.not_tensors.items():
        message = f"{quote(name)} of {version.artifact_name} is an ONNX {kind}, but Triton carries only tensors"
        yield error(graph.file, message, "export it with plain tensors (in skl2onnx, with zipmap=False)")
    for port, tensor in version.pairing.pairs:
        dtype = tensor.dtypes[0] if tensor.dtypes else "TYPE_"
        if not dtype.startswith("TYPE_"):
            help = "cast it inside the graph" + (", or list the other outputs in the config" if port.is_output else "")
            yield error(
                graph.file, f"{port.label} of {version.artifact_name} is {dtype}, for which Triton has no type", help
            )
        elif dtype == "TYPE_BF16" and model.release.tag < onnxruntime.BF16_SINCE:
            message = f"{port.label} is BF16, which the backend of Triton {model.release.tag} cannot carry"
            at = port.dtype_node if port.node.written else graph.file
            yield error(at, message, f"cast it inside the graph, or deploy on {onnxruntime.BF16_SINCE} or later")

"""What ONNX Runtime demands of the file: its versions, weights, operators and types."""

from tritonlint.artifacts.onnx.reader import IR, Graph
from tritonlint.backends.onnxruntime import tables
from tritonlint.ruleset import Model, Problems, Unreadable, Version, absent_file, error, find_pointer, is_under, quote
from tritonlint.ruleset import read_as, releases, rule, series, versions, warning

from ...layout.artifact import artifact_missing, unreadable_file
from .. import custom_operator, unsupported_type


graphs = read_as(Graph)


@rule("onnx-too-new", each=versions)
def onnx_too_new(model: Model, version: Version) -> Problems:
    """The file's IR version or opset is newer than the release's ONNX Runtime can load.

    Server says:
        Unsupported model IR version
        support for models stamped with official released onnx opset versions
    Flags: --triton-version 23.12
    Bad:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; opset 20)
    Good:
        ==> 1/model.onnx (x FP32 [batch, 4] -> y FP32 [batch, 2]; opset 17)
    """
    release, formats = model.release, version.signature.formats if version.signature else {}
    ml_limits = [limit for since, limit in tables.HIGHEST_ML_OPSET.items() if since <= release.tag and release.opset]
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


@artifact_missing.check(each=graphs)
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


@artifact_missing.check(each=graphs)
def external_data_linked_out(model: Model, subject: tuple[Version, Graph]) -> Problems:
    version, graph = subject
    homes, tag = [graph.file.parent], model.release.tag
    if graph.external_files and tag >= tables.FOLLOWS_GRAPH_LINK_SINCE:
        homes.append((graph.file / graph.file.real).parent)
    for file in version.companions if tag >= tables.CONFINES_WEIGHTS_SINCE else ():
        if file.is_file and not any(map(file.is_within, homes)):
            # A link into the cache of DVC or git-annex seldom reaches the server as a link.
            report = warning if model.is_checkout and not file.is_within(model.repository.directory) else error
            yield report(
                file,
                f"{file.relative_to(model.directory)} links out of the graph's directory, "
                f"which the ONNX Runtime of Triton {tag} refuses",
                "put a copy or a hard link in its place",
                [(graph.file, "keeps its weights there")],
            )
            return


@unreadable_file.check(each=graphs)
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


@unreadable_file.check(each=graphs)
def mistyped_output(model: Model, subject: tuple[Version, Graph]) -> Problems:
    version, graph = subject
    for name in graph.mistyped_outputs:
        message = (
            f"{version.artifact_name} states another type for output {quote(name)} than its last layer gives, "
            "so it does not load"
        )
        yield error(graph.file, message, "correct the output's type in the graph, as after a conversion to FP16")


@custom_operator.check(each=versions)
def operator_without_library(model: Model, version: Version) -> Problems:
    operators = version.signature.custom_operators if version.signature else ()
    if operators and "op_library_filename" not in model.config["model_operations"]:
        message = f"{version.artifact_name} uses {series(operators, most=3)}, which ONNX Runtime does not have"
        yield error(
            version.witness,
            message,
            'add model_operations { op_library_filename: "…" }, or export with standard operators',
        )


@unsupported_type.check(each=graphs)
def type_that_cannot_be_carried(model: Model, subject: tuple[Version, Graph]) -> Problems:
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
        elif dtype == "TYPE_BF16" and model.release.tag < tables.BF16_SINCE:
            message = f"{port.label} is BF16, which the backend of Triton {model.release.tag} cannot carry"
            at = port.dtype_node if port.node.written else graph.file
            yield error(at, message, f"cast it inside the graph, or deploy on {tables.BF16_SINCE} or later")

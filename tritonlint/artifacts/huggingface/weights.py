"""The names, types and shapes of weights, from the headers of safetensors files."""

from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from tritonlint import limits
from tritonlint.artifacts.identify import Content, identify
from tritonlint.errors import OverLimit, Unreadable
from tritonlint.storage.disk import sparse_file
from tritonlint.storage.files import File

_LENGTH_BYTES = 8


class Weight(NamedTuple):
    """`dtype` is safetensors' name, such as BF16."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    file: File


def read_safetensors(file: File) -> list[Weight]:
    """The library gets the header alone, so the size of the weights costs nothing."""
    head, size = file.head(_LENGTH_BYTES + 1), file.size
    if not head:
        raise Unreadable(f"{file.name} is empty")
    if identify(head) is Content.ZIP:
        raise Unreadable(f"{file.name} is a zip archive, as torch.save writes", "save it with save_pretrained")
    if limits.SAFETENSORS_HEADER_BYTES < int.from_bytes(head[:_LENGTH_BYTES], "little") < size and head.endswith(b"{"):
        raise OverLimit(
            f"{file.name} has a header over the limit of {limits.SAFETENSORS_HEADER_BYTES // limits.MIB} MiB"
        )
    header = file.head(
        _LENGTH_BYTES + min(int.from_bytes(head[:_LENGTH_BYTES], "little"), limits.SAFETENSORS_HEADER_BYTES)
    )
    try:
        with sparse_file(header, size) as path, safe_open(path, framework="numpy") as archive:
            slices = ((name, archive.get_slice(name)) for name in archive.keys())  # noqa: SIM118
            return [Weight(name, part.get_dtype(), tuple(part.get_shape()), file) for name, part in slices]
    except (OSError, MemoryError, UnicodeError) as error:
        raise OverLimit(f"{file.name} could not be mapped into memory: {error}") from error
    except SafetensorError as error:
        if "unknown variant" in str(error):
            raise OverLimit(f"{file.name} has a data type that the installed safetensors does not know") from error
        if head[_LENGTH_BYTES:] != b"{":
            raise Unreadable(f"{file.name} is not a safetensors file") from error
        reason = str(error).removeprefix("Error while deserializing header: ")
        raise Unreadable(f"{file.name} is cut short or damaged, at {size:,} bytes: {reason}") from error

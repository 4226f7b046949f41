"""Opens PyTorch's zip archives without touching their weights, and says what any other file really is."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO

from tritonlint import limits
from tritonlint.artifacts.identify import HEAD_BYTES, Content, identify
from tritonlint.errors import NotChecked, OverLimit, Unreadable
from tritonlint.storage.files import File

_CHUNK = limits.MIB
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)

_SAVE = 'torch.jit.trace(model.eval(), example).save("model.pt")'
_FROM_WEIGHTS = f"build the model in Python, load the weights into it, and write it with {_SAVE}"
_COMPILE = 'compile it with torch._inductor.aoti_compile_and_package(exported, package_path="model.pt2")'
_CURES: dict[Content | None, str] = {
    Content.SAFETENSORS: _FROM_WEIGHTS,
    Content.OLD_CHECKPOINT: _FROM_WEIGHTS,
    Content.PICKLE: f"load it in Python, and write the model with {_SAVE}",
    Content.ONNX: 'name it model.onnx and write backend: "onnxruntime"',
    Content.WEB_PAGE: "download the model again",
}


class Metered(io.RawIOBase):
    """A stream that refuses large reads, since zipfile takes the whole directory of members in one."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream
        self._name = name

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if size > limits.ARCHIVE_DIRECTORY_BYTES:
            raise OverLimit(
                f"the list of members in {self._name} is over {limits.ARCHIVE_DIRECTORY_BYTES // limits.MIB} MiB"
            )
        return self._stream.read(size)


class Archive:
    """Members are named without the one directory that holds them all."""

    def __init__(self, name: str, contents: zipfile.ZipFile) -> None:
        entries = contents.infolist()
        if len(entries) > limits.ARCHIVE_MEMBERS:
            raise OverLimit(f"{name} has {len(entries):,} members, over the limit of {limits.ARCHIVE_MEMBERS:,}")
        root = entries[0].filename.partition("/")[0] + "/" if entries else ""
        self.name = name
        self.members = {entry.filename[len(root) :]: entry for entry in entries if entry.filename.startswith(root)}
        self._contents = contents
        self._inflated = 0
        for entry in entries:
            del entry.CRC  # libtorch checks none, and can be told to write none

    def read(self, member: str) -> bytes:
        return b"".join(self._chunks(member))

    def head(self, member: str, size: int) -> bytes:
        return b"".join(islice(self._chunks(member), size // _CHUNK))

    def _chunks(self, member: str) -> Iterator[bytes]:
        entry = self.members[member]
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
            raise Unreadable(
                f"{self.name} is packed in a way that libtorch cannot read", "use the file as it was saved"
            )
        try:
            with self._contents.open(entry) as stream:
                while chunk := stream.read(_CHUNK):
                    self._inflated += len(chunk)
                    if self._inflated > limits.INFLATED_BYTES:
                        most = limits.INFLATED_BYTES // limits.MIB
                        raise OverLimit(f"the code and metadata of {self.name} inflate to over {most} MiB")
                    yield chunk
        except ZIP_FAULTS as fault:
            raise Unreadable(f"{self.name} is damaged: its member {member} cannot be unpacked") from fault

    @property
    def is_torchscript(self) -> bool:
        return "data.pkl" in self.members and "constants.pkl" in self.members

    @property
    def is_compiled(self) -> bool:
        return any("aotinductor/" in member for member in self.members)

    @property
    def is_exported(self) -> bool:
        return "archive_format" in self.members or "serialized_exported_program.json" in self.members


@contextmanager
def _opened(file: File, wanted: str) -> Iterator[Archive]:
    with file.open() as stream:
        if (content := identify(stream.read(HEAD_BYTES))) is not Content.ZIP:
            cure = _CURES.get(content, f"replace it with a complete copy, or write the model with {_SAVE}")
            raise Unreadable(f"{file.name} is {content or 'of an unknown format'}, not {wanted}", cure)
        try:
            contents = zipfile.ZipFile(Metered(stream, file.name))
        except ZIP_FAULTS as fault:
            raise Unreadable(f"{file.name} is cut short or damaged: its list of members cannot be read") from fault
        with contents:
            yield Archive(file.name, contents)


@contextmanager
def open_torchscript(file: File) -> Iterator[Archive]:
    if identify(file.head(HEAD_BYTES)) is Content.FLAT_TORCHSCRIPT:
        raise NotChecked("tritonlint cannot read TorchScript's flatbuffer format")
    with _opened(file, "TorchScript") as archive:
        if "model.json" in archive.members and not archive.is_torchscript and not archive.is_exported:
            raise NotChecked("tritonlint cannot read the TorchScript format from before torch 1.3")
        if not archive.is_torchscript:
            kind, cure = _other_archive(archive)
            raise Unreadable(f"{file.name} is {kind}, not TorchScript", cure)
        yield archive


@contextmanager
def open_package(file: File) -> Iterator[Archive]:
    """Raises Unreadable unless the file is what AOT Inductor writes."""
    wanted = "a compiled AOT Inductor package"
    with _opened(file, wanted) as archive:
        if archive.is_torchscript:
            cure = 'name it model.pt and write platform: "pytorch_libtorch"'
            raise Unreadable(f"{file.name} is TorchScript, not {wanted}", cure)
        if not archive.is_compiled:
            cure = _COMPILE if archive.is_exported else f"export the model with torch.export, and {_COMPILE}"
            raise Unreadable(f"{file.name} is {_other_archive(archive)[0]}, not {wanted}", cure)
        yield archive


def _other_archive(archive: Archive) -> tuple[str, str]:
    if archive.is_compiled:
        renaming = "" if archive.name == "model.pt2" else "name it model.pt2 and "
        return "a compiled AOT Inductor package", f'{renaming}write platform: "torch_aoti"'
    if archive.is_exported:
        cure = f'write the model with {_SAVE}; or {_COMPILE} and write platform: "torch_aoti"'
        return "a torch.export archive without compiled code", cure
    if any(member.startswith("code/") for member in archive.members):
        return "an archive that has lost members", "replace the file with a complete copy"
    if "data.pkl" not in archive.members:
        return "a zip file of some other kind", f"unpack it if the model is inside, or write the model with {_SAVE}"
    pickled = archive.read("data.pkl")
    if b"_parameters" in pickled and b"_modules" in pickled:
        return "a module pickled by torch.save, without its code", f"load it in Python, and write it with {_SAVE}"
    return "a state dict or checkpoint from torch.save, which holds only weights", _FROM_WEIGHTS

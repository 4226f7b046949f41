"""Writes TorchScript archives without torch."""

import io
import struct
import zipfile
from textwrap import dedent, indent

from tritonlint.artifacts.torchscript.reader import read_torchscript
from tritonlint.storage.files import File, Storage

WEIGHTS = {"fc": (3, 12), "kernel": (4, 3, 3, 3), "table": (40, 8), "inward": (16, 6), "hidden": (16, 4)}


class Memory(Storage):
    """Holds one file, and counts the bytes that are read of it."""

    def __init__(self, data):
        self.data, self.bytes_read = data, 0

    def kind(self, path):
        return "file"

    def open(self, path):
        storage = self

        class Counting(io.BytesIO):
            def read(self, size=-1):
                chunk = super().read(size)
                storage.bytes_read += len(chunk)
                return chunk

        return Counting(self.data)


def text(value):
    return b"X" + struct.pack("<I", len(value)) + value.encode()


def stored(shape):
    sizes = b"(" + b"".join(b"J" + struct.pack("<i", size) for size in shape) + b"t"
    storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu") + b"K\1tQ"
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"K\0" + sizes + b"tR"


def members(body="return x"):
    state = b"".join(text(name) + stored(shape) for name, shape in WEIGHTS.items())
    head = "class Net(Module):\n  def forward(self: __torch__.Net, x: Tensor) -> Tensor:\n"
    return {
        "data.pkl": b"\x80\2c__torch__\nNet\n)\x81}(" + state + b"ub.",
        "data/0": b"",
        "constants.pkl": b"\x80\2).",
        "code/__torch__.py": head + indent(dedent(body), "    "),
    }


def packed(contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        for name, content in contents.items():
            if content is not None:
                file.writestr(f"net/{name}", content, zipfile.ZIP_STORED if "data/" in name else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read(data):
    return read_torchscript(File("/model.pt", Memory(data)))

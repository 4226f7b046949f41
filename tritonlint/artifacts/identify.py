"""What a file really is, by its first bytes."""

import re
from enum import Enum

HEAD_BYTES = 64


class Content(Enum):
    """Each with how it is called and how it starts. The first that fits counts."""

    PLAN = "a TensorRT plan", rb".trt"  # the first letter varies with the serialization format
    WRAPPED_PLAN = "a plan behind a block of JSON, as Ultralytics exports it", rb'.{3}\0\{\s*"'
    SAFETENSORS = "a safetensors file, which holds only weights", rb".{4}\0{4}\{"
    ZIP = "a zip archive, such as a PyTorch model", rb"PK\x03\x04"
    ORT = "a model in ONNX Runtime's own format", rb".{4}ORTM"
    FLAT_TORCHSCRIPT = "TorchScript in the flatbuffer format", rb".{4}PTMF"
    OLD_CHECKPOINT = "a torch.save checkpoint in the format from before torch 1.6", rb"\x80.{0,11}l\xfc\x9cF"
    PICKLE = "a Python pickle", rb"\x80[\x02-\x05]"
    ONNX = "an ONNX model", rb"\x08[\x01-\x20][\x12-\x42]"
    HDF5 = "a Keras HDF5 file", rb"\x89HDF"
    GZIP = "a gzip archive", rb"\x1f\x8b"
    WEB_PAGE = "a web page", rb"(?:\xef\xbb\xbf)?\s*<(?i:!doctype html|h)"

    def __str__(self) -> str:
        description: str = self.value[0]
        return description


_STARTS = b"|".join(b"(?P<%b>%b)" % (content.name.encode(), content.value[1]) for content in Content)


def identify(head: bytes) -> Content | None:
    match = re.match(_STARTS, head[:HEAD_BYTES], re.DOTALL)
    return Content[match.lastgroup] if match and match.lastgroup else None

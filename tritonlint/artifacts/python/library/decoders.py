"""Follows the bytes of an input through buffers and base64, to the decoder that tells what they hold."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from tritonlint.artifacts.python.library.array_types import dtype_of
from tritonlint.artifacts.python.library.arrays import ArrayValue, Convertible
from tritonlint.artifacts.python.library.demands import TEXTUAL, Cargo
from tritonlint.artifacts.python.library.elements import Element
from tritonlint.artifacts.python.library.host import Host, behave
from tritonlint.artifacts.python.machine.values import ANY, Arguments, Context, Value, options
from tritonlint.tensors.array import Array, Size
from tritonlint.tensors.dialects import NUMPY, TORCH, Dialect
from tritonlint.tensors.dtypes import FP64
from tritonlint.tensors.signature import Payload

_IN_BASE64: dict[str, Payload] = {"image": "base64 image", "audio": "base64 audio"}


@dataclass(frozen=True)
class Stream(Convertible):
    """A BytesIO."""

    cargo: Cargo | None
    enters_as_itself = True

    def as_array(self) -> ArrayValue:
        return ArrayValue(NUMPY, cargo=self.cargo)


def _cargo(value: Value) -> Cargo | None:
    if isinstance(value, ArrayValue):
        is_one_number = value.cargo and value.typed_by and value.shape == ()
        return value.cargo._replace(types=TEXTUAL) if value.cargo and is_one_number else value.buffer()
    if isinstance(value, Element | Stream):
        return value.cargo
    cargoes = [cargo for option in options(value) if option is not value and (cargo := _cargo(option))]
    return cargoes[0]._replace(types=()) if cargoes else None


def decode(run: Context, value: Value, content: Literal["image", "audio", "json"]) -> None:
    if cargo := _cargo(value):
        if cargo.types:
            taken = "one element" if cargo.types == TEXTUAL else "the array's memory"
            cargo.source.need_type(run, cargo.types, f"{taken} of it is decoded as {content}")
        if payload := _IN_BASE64.get(content) if cargo.base64 else content:
            cargo.source.holds(payload)


def first_argument(arguments: Arguments) -> Value:
    return next(iter(arguments), ANY)


def decode_file(run: Context, arguments: Arguments, content: Literal["image", "audio"]) -> None:
    """Such a decoder takes text or bytes for a path."""
    if not isinstance(given := first_argument(arguments), Element):
        decode(run, given, content)


def _decoder(content: Literal["image", "audio"], run: Host, arguments: Arguments) -> Value:
    decode_file(run, arguments, content)
    return ANY


def _from_base64(run: Host, arguments: Arguments) -> Value:
    cargo = _cargo(first_argument(arguments))
    if cargo and cargo.types == TEXTUAL and isinstance(first_argument(arguments), Element):
        cargo.source.need_type(run, TEXTUAL, "one element of it is decoded as base64")
    return Element(bytes, cargo=cargo and cargo._replace(base64=True))


def _bytes(run: Host, arguments: Arguments) -> Value:
    return Element(bytes, cargo=_cargo(first_argument(arguments)))


def _from_buffer(dialect: Dialect, run: Host, arguments: Arguments) -> Value:
    asked = arguments.get(1, "dtype")
    array = ArrayValue(dialect, Array(None, (Size(),), True), cargo=_cargo(first_argument(arguments)))
    return array.cast(dtype_of(asked) if asked else FP64)


behave(
    {
        "io.BytesIO": lambda run, arguments: Stream(_cargo(first_argument(arguments))),
        "bytes": _bytes,
        "bytearray memoryview": lambda run, arguments: Stream(_cargo(first_argument(arguments))),
        "base64.b64decode base64.standard_b64decode base64.urlsafe_b64decode base64.decodebytes": _from_base64,
        "numpy.frombuffer numpy.fromstring": partial(_from_buffer, NUMPY),
        "torch.frombuffer": partial(_from_buffer, TORCH),
        "soundfile.read soundfile.SoundFile librosa.load torchaudio.load wave.open scipy.io.wavfile.read "
        "pydub.AudioSegment.from_file pydub.AudioSegment.from_wav": partial(_decoder, "audio"),
        "imageio.imread imageio.v2.imread imageio.v3.imread skimage.io.imread "
        "tensorflow.io.decode_image tensorflow.io.decode_jpeg tensorflow.image.decode_jpeg": partial(_decoder, "image"),
    }
)

"""The facts in a checkpoint's config.json, under one name whatever the family calls them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from tritonlint.artifacts.huggingface import families
from tritonlint.artifacts.jsonfile import JsonFile
from tritonlint.storage.places import Place

T = TypeVar("T")
Route = tuple[str, ...]
_DEFAULT_LABELS = 2


@dataclass(frozen=True)
class Fact(Generic[T]):
    """A value with its evidence, such as "text_config.vocab_size in config.json"."""

    value: T
    evidence: str
    place: Place


class CheckpointConfig:
    """A fact is None if the file lacks it or gives it with the wrong type: a class's defaults are not guessed.

    `overrides` are what the loader puts over the file's top-level keys, such as `num_labels=3`.
    """

    def __init__(self, json: JsonFile, overrides: Mapping[str, Any] | None = None) -> None:
        self.json = json
        self.file = json.file
        self._overrides = overrides or {}
        self._text = self._section(families.TEXT_SECTIONS)
        self._vision = self._section(("vision_config",))

    def _section(self, names: Sequence[str]) -> Route:
        return next(((name,) for name in names if isinstance(self.get(name), dict)), ())

    def get(self, *route: str) -> Any:
        value: Any = self._overrides if route[0] in self._overrides else self.json.root
        for key in route:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def get_text(self, *route: str) -> Any:
        """A value of the language model, which a multimodal checkpoint nests in a section."""
        return self.get(*self._text, *route)

    def text_size(self, *keys: str) -> Fact[int] | None:
        """The first of the language model's keys that is a positive integer."""
        return self._size(self._text, keys)

    def mistyped_size(self, *keys: str) -> Fact[str | float] | None:
        """The first of the language model's keys that is given, if it is a string or has a decimal point."""
        key = next((key for key in keys if self.get_text(key) is not None), None)
        value = self.get_text(key) if key else None
        return self._fact(value, *self._text, key) if key and isinstance(value, str | float) else None

    def _size(self, section: Route, keys: Sequence[str]) -> Fact[int] | None:
        for key in keys:
            if type(value := self.get(*section, key)) is int and value > 0:
                return self._fact(value, *section, key)
        return None

    def _string(self, *routes: Route) -> Fact[str] | None:
        for route in routes:
            if isinstance(value := self.get(*route), str):
                return self._fact(value, *route)
        return None

    def _fact(self, value: T, *route: str) -> Fact[T]:
        if route[0] in self._overrides:
            return Fact(value, f"the override of {'.'.join(route)}", Place(self.file))
        return Fact(value, f"{'.'.join(route)} in {self.file.name}", self.json.entry(*route))

    @property
    def model_type(self) -> str:
        return self._type_of(())

    @property
    def text_type(self) -> str:
        """The family of the language model."""
        return self._type_of(self._text)

    def _type_of(self, section: Route) -> str:
        name = self.get(*section, "model_type")
        return name if isinstance(name, str) else ""

    @property
    def has_own_code(self) -> bool:
        """Whether the checkpoint brings its own classes, which may read every key differently."""
        return bool(self.get("auto_map"))

    @property
    def is_multimodal(self) -> bool:
        return bool(self._text)

    @property
    def vocabulary(self) -> Fact[int] | None:
        return self.text_size(*families.VOCABULARY_KEYS)

    @property
    def hidden_size(self) -> Fact[int] | None:
        return self.text_size(*families.HIDDEN_SIZE_KEYS)

    @property
    def layers(self) -> Fact[int] | None:
        return self.text_size(*families.LAYER_KEYS)

    @property
    def heads(self) -> Fact[int] | None:
        return self.text_size(*families.HEAD_KEYS)

    @property
    def kv_heads(self) -> Fact[int] | None:
        return self.text_size(*families.KV_HEAD_KEYS)

    @property
    def labels(self) -> Fact[int] | None:
        """The width of a classification head, if the loading class has one."""
        names = self.get("id2label")
        stated = self._size((), ("num_labels",))
        counted = self._fact(len(names), "id2label") if isinstance(names, Mapping) and names else None
        if stated and counted and stated.value != counted.value:
            # Versions of transformers differ on which of the file's two keys wins.
            return stated if "num_labels" in self._overrides else counted if "id2label" in self._overrides else None
        if names is None and self.get("num_labels") is None and "num_labels" not in self._overrides:
            return Fact(_DEFAULT_LABELS, f"{self.file.name} has no id2label, which means two labels", Place(self.file))
        return counted or stated

    @property
    def position_kind(self) -> Literal["learned", "rotary"] | None:
        """A longer input fails on a learned table; rotary positions run on, with worse answers."""
        if self.has_own_code:
            return None
        if self.text_type in families.LEARNED_POSITIONS:
            return "learned" if self.get_text("position_embedding_type") in (None, "absolute") else None
        rotary = self.text_type in families.ROTARY_POSITIONS or any(map(self.get_text, families.ROTARY_KEYS))
        return "rotary" if rotary else None

    @property
    def positions(self) -> Fact[int] | None:
        """The most tokens that the model has positions for. None where rope scaling stretches the stated number."""
        stated = self.text_size(*families.POSITION_KEYS)
        if stated is None or self.rope.get("factor") not in (None, 1):
            return None
        if self.text_type not in families.POSITIONS_AFTER_PADDING:
            return stated
        padding = self.get_text("pad_token_id")
        unused = (padding if type(padding) is int and self.text_type != "mpnet" else 1) + 1
        return Fact(stated.value - unused, f"{stated.evidence}, less {unused} kept for padding", stated.place)

    @property
    def rope(self) -> Mapping[str, Any]:
        """The settings of rotary positions, under their old name or their new one."""
        settings = self.get_text("rope_scaling") or self.get_text("rope_parameters")
        return settings if isinstance(settings, Mapping) else {}

    @property
    def channels(self) -> Fact[int] | None:
        return self._size(self._vision, ("num_channels",))

    @property
    def image_size(self) -> Fact[tuple[int, int]] | None:
        """Height and width."""
        size = self.get(*self._vision, "image_size")
        sides = size if isinstance(size, list) else [size, size]
        if len(sides) != 2 or not all(type(side) is int and side > 0 for side in sides):
            return None
        return self._fact((sides[0], sides[1]), *self._vision, "image_size")

    @property
    def has_fixed_image_size(self) -> bool:
        return not self.has_own_code and self._type_of(self._vision) in families.FIXED_IMAGE_SIZE

    @property
    def dtype(self) -> Fact[str] | None:
        """The type that the weights were saved in, by torch's name, such as "bfloat16"."""
        return self._string(("dtype",), ("torch_dtype",), (*self._text, "dtype"), (*self._text, "torch_dtype"))

    @property
    def is_quantized(self) -> bool:
        return any(self.get(key) or self.get_text(key) for key in ("quantization_config", "compression_config"))

    @property
    def quantization(self) -> Fact[str] | None:
        route = ("quantization_config", "quant_method")
        return self._string(route, (*self._text, *route))

    @property
    def special_tokens(self) -> dict[int, list[str]]:
        """Each special token's id with the keys that give it, to explain a number taken for the vocabulary."""
        found: dict[int, list[str]] = {}
        for section in dict.fromkeys(((), self._text)):
            for key in self.get(*section) if section else self.json.root:
                if key.endswith(("_token_id", "_token_index")):
                    ids = self.get(*section, key)
                    for token in ids if isinstance(ids, list) else [ids]:
                        if type(token) is int and key not in found.setdefault(token, []):
                            found[token].append(key)
        return found

"""One difference between two sides, as plain data."""

from typing import Any, Literal, NamedTuple

Impact = Literal["breaks", "pinned", "compatible"]


class Change(NamedTuple):
    """None stands for a value that one side does not have.

    Attributes:
        key: The field of the config; or "model", "repository", "ready", "versions", "labels", "correlation_id", "file".
        side: "input" or "output", for a field of a tensor. `key` is then "" for the tensor as a whole.
        name: That of the tensor or the file.
        version: Set if the change reaches only the clients that name this version.
        shapes: The tensor's old and new shape on the wire, in words, if that is what breaks.
    """

    model: str
    key: str
    old: Any
    new: Any
    impact: Impact = "compatible"
    side: str = ""
    name: str = ""
    version: int | None = None
    shapes: tuple[str, str] | None = None

    @property
    def route(self) -> str:
        """As a Node's."""
        if self.side:
            return f"{self.side}[{self.name}].{self.key}".removesuffix(".")
        return f"file[{self.name}]" if self.key == "file" else self.key

    @property
    def field(self) -> str:
        return self.route if self.version is None else f"version[{self.version}].{self.route}"

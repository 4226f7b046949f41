"""The part of the parser that works out what an unknown name was meant to be."""

import re

from tritonlint.pbtxt.cursor import CLOSERS, ENDS, Cursor
from tritonlint.pbtxt.schema import Field, routes_to
from tritonlint.pbtxt.tokens import Token
from tritonlint.pbtxt.tree import Node, Span
from tritonlint.wording import nearest, quote, series

# Names from Triton's metadata endpoint and from other servers.
_ALIASES = {"shape": "dims", "dtype": "data_type", "type": "data_type", "version": "model_version"}


class UnknownFields(Cursor):
    def skip_field(self) -> None:
        if self.token.text in (":", "="):
            self.advance()
            if self.token.text not in ENDS:
                self.skip_value()
            while self.token.kind == "string":
                self.advance()
        elif self.token.text in CLOSERS:
            self.skip_value()
        else:  # loose words, such as a comment without its #
            self.lost_until = self.index + 1

    def resolve_unknown(self, message: Node, name: Token) -> Field | None:
        """Report a name that `message` lacks, and return the field that it plainly stands for."""
        fields, where = message.field.fields, message.field.name or "the model"
        before = self.tokens[self.index - 2]
        if before.kind == "string" and before.end == name.start:
            help = 'write each quote inside it as \\", or enclose the string in single quotes'
            self.fault(before, "the string ends early, at a quote inside it", help)
            line_end = (self.document.source.text + "\n").index("\n", name.start)
            while self.token.kind != "end" and any(
                self.peek(n).kind == "string" and self.peek(n).end <= line_end for n in range(8)
            ):
                self.advance()
            for node in message.fields.values():
                node.hidden |= node.end == before.end
            self.lost_until = self.index
            message.hidden = True
            return None
        if before.kind == "number" and before.end == name.start and not nearest(name.text, fields):
            help = "write the bare number, in the unit that the field's name gives"
            self.fault(
                Span(before.start, name.end),
                f"a number takes no suffix such as {quote(name.text)}",
                help,
                kind="invalid-value",
            )
            for node in message.fields.values():
                node.hidden |= node.end == before.end
            return None
        text = f"{where} has no field {quote(name.text)}"
        routes = routes_to(name.text, message.field) or routes_to(name.text, self.document.root.field)
        alias = _ALIASES.get(name.text, "")
        meant = alias if alias in fields else nearest(name.text, fields, 0.9 if routes else 0.8)
        if meant is not None and meant.endswith("_microseconds") and not re.search("micro|_us$|_mi?c", name.text):
            self.fault(name, text, f"write {meant}, with the value in microseconds", kind="unknown-field")
            return None
        if meant is not None and self.fits(fields[meant]):
            certain = nearest(name.text.removesuffix("s"), [meant.removesuffix("s")], 0.9) is not None
            self.fault(
                name, text, f"write {meant}", (name.start, name.end, meant), kind="unknown-field", certain=certain
            )
            return fields[meant]
        if routes:
            homes = [" { ".join(route[:-1]) + " { … }" + " }" * (len(route) - 2) for route in routes if route[:-1]]
            help = "move it to the top level" if len(routes[0]) == 1 else f"move it into {series(homes[:3], 'or')}"
        else:
            help = f"remove it; the fields of {where} are {series(fields, most=30)}"
        self.fault(name, text, help, kind="unknown-field")
        # Only a near miss or a misplaced field suggests that something of this message went unread.
        message.hidden |= bool(routes) or nearest(name.text, fields, 0.5) is not None
        outer = self.document.root.field.fields.get(name.text)
        if outer is not None and name.text not in self.document.root.fields:
            self.document.root.hidden = True
        return None

    def fits(self, field: Field) -> bool:
        """Whether the value ahead has the form that `field` takes."""
        ahead = [self.peek(n).text for n in range(3) if self.peek(n).text not in (":", "=", "[")]
        return bool(ahead) and (ahead[0] in ("{", "<")) == (field.kind == "message")

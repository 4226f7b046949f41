"""The part of the parser that reads one scalar into its node."""

import re

from tritonlint.pbtxt import scalars
from tritonlint.pbtxt.cursor import CLOSERS, Cursor
from tritonlint.pbtxt.lexer import filled
from tritonlint.pbtxt.scalars import BadValue
from tritonlint.pbtxt.templates import holds_marker
from tritonlint.pbtxt.tokens import PLACEHOLDER
from tritonlint.pbtxt.tree import Node, Placeholder, Span

_UNQUOTED = re.compile(r"[\w./\\*-]+(?:://[\w./*-]+)?")


class ScalarReader(Cursor):
    def read_scalar(self, node: Node) -> None:
        start = self.token.start
        try:
            node.value = self.read_string(node) if self.token.kind == "string" else self.read_bare(node)
        except BadValue as bad:
            span = Span(start, self.previous_end)
            repair = [(*span, bad.meant)] if bad.meant else []
            self.fault(span, bad.message, bad.help, *repair, kind="invalid-value", certain=bad.certain)
            node.hidden = True
            if bad.meant and bad.certain:
                is_string = node.field.kind == "string"
                try:
                    node.value = (
                        scalars.read_string([bad.meant]) if is_string else scalars.read_bare(node.field, bad.meant)
                    )
                    node.hidden = False
                except BadValue:
                    pass

    def read_string(self, node: Node) -> str:
        literals = []
        while self.token.kind == "string":
            token = self.advance()
            may_vary = "{" in token.text or "$" in token.text
            defined, assumed = filled(self.document, token) if may_vary else (token.text, token.text)
            literals.append(assumed)
            unfilled = [match.group() for match in PLACEHOLDER.finditer(defined)] if "{" in defined else []
            node.hidden |= bool(unfilled and PLACEHOLDER.search(assumed))
            if self.document.is_template and not unfilled:
                is_marked = holds_marker(defined[1:-1], node.field, node.parent is self.document.root)
                unfilled, node.hidden = [defined[1:-1]] * is_marked, node.hidden or is_marked
            for text in unfilled:
                holder = node if node.field.kind == "string" else None
                self.document.placeholders.append(Placeholder(Span(token.start, token.end), text, holder))
        text = scalars.read_string(literals)
        if node.field.kind != "string" and not node.hidden:
            raise scalars.refuse_quoted(node.field, text)
        self.document.strings.append(node)
        return text

    def read_bare(self, node: Node) -> int | float | bool | str:
        first = self.token
        if first.text in CLOSERS:
            self.skip_value()
            raise BadValue(f"{node.field.name} takes a single value, not a block", f"write {node.field.name}: VALUE")
        if node.field.kind == "string" and (unquoted := _UNQUOTED.match(self.document.source.text, first.start)):
            while self.token.kind != "end" and self.token.start < unquoted.end():
                self.advance()
            return scalars.read_bare(node.field, unquoted.group())
        text = self.advance().text
        if text == "-" and self.token.kind in ("number", "word", "placeholder"):
            node.hidden = self.token.kind == "placeholder"
            text += self.advance().text
        if node.hidden:
            return 0
        value = scalars.read_bare(node.field, text)
        if node.field.kind == "integer" and scalars.is_octal(text):
            span, decimal = Span(first.start, self.previous_end), str(int(text))
            message = f"the leading zero makes {text} octal, so it means {value}"
            self.fault(span, message, f"write {decimal}", (*span, decimal), kind="misleading-literal", certain=False)
        return value

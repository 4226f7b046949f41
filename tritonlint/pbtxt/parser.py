"""A recovering parser: after a slip it reads what was most likely meant, and hides what it cannot tell."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tritonlint import limits
from tritonlint.pbtxt import scalars
from tritonlint.pbtxt.edits import removal
from tritonlint.pbtxt.foreign import foreign_format
from tritonlint.pbtxt.lexer import TooManyFaults, report, significant_tokens
from tritonlint.pbtxt.scalars import BadValue
from tritonlint.pbtxt.schema import Field, routes_to
from tritonlint.pbtxt.tokens import PLACEHOLDER, Token, fill
from tritonlint.pbtxt.tree import Document, Fault, Node, Placeholder, Span
from tritonlint.places import Source, Splice
from tritonlint.wording import nearest, quote, series

_CLOSERS = {"{": "}", "<": ">", "[": "]"}
_ENDS = frozenset({"}", ">", "]", ""})
_UNQUOTED = re.compile(r"[\w./\\-]+")
# Names from Triton's metadata endpoint and from other servers.
_ALIASES = {"shape": "dims", "dtype": "data_type", "type": "data_type", "version": "model_version"}


def parse(source: Source, schema: Field, defines: Mapping[str, str]) -> Document:
    document = Document(source, schema)
    if fault := foreign_format(source):
        document.faults.append(fault)
        document.root.hidden = True
        return document
    try:
        _Parser(document, defines).read_fields(document.root, None)
    except TooManyFaults:
        message = f"reading stopped at the limit of {limits.SYNTAX_FAULTS} syntax errors"
        document.faults.append(Fault("syntax-error", document.faults[-1].span, message, "correct these, and run again"))
        document.root.fields.clear()
        document.root.hidden = True
    return document


class _Parser:
    def __init__(self, document: Document, defines: Mapping[str, str]) -> None:
        self.document = document
        self.defines = defines
        self.tokens = significant_tokens(document, defines)
        self.index = 0
        self.token = self.tokens[0]
        self.open: list[str] = []  # the closers that are awaited
        self.lost_until = -1  # up to this token, a further fault would only echo the last

    def advance(self) -> Token:
        token = self.token
        if token.kind != "end":
            self.index += 1
            self.token = self.tokens[self.index]
        return token

    def peek(self, ahead: int = 1) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    @property
    def previous_end(self) -> int:
        return self.tokens[self.index - 1].end

    def fault(
        self,
        at: Token | Span,
        message: str,
        help: str,
        *repair: tuple[int, int, str],
        kind: str = "syntax-error",
        certain: bool = True,
        earlier: Node | None = None,
    ) -> None:
        if self.index <= self.lost_until:
            return
        splices = tuple(Splice(self.document.source, *splice) for splice in repair)
        other = Span(earlier.key, earlier.key + len(earlier.field.name)) if earlier else None
        report(self.document, Fault(kind, Span(at.start, at.end), message, help, splices, certain, other))

    # Messages

    def read_fields(self, message: Node, opener: Token | None) -> None:
        closer = _CLOSERS[opener.text] if opener else ""
        self.open.append(closer)
        while self.token.text != closer:
            token = self.token
            if opener and self.ends_early(message):
                self.unclosed(message, opener)
                break
            if token.kind == "word":
                self.read_field(message)
            else:
                self.skip_stray(message)
            if self.token.text in (",", ";") and self.token is not token:
                self.advance()
        else:
            self.advance()
        self.open.pop()

    def ends_early(self, block: Node) -> bool:
        """Whether the next token belongs to an enclosing block, so that this one lacks its closer."""
        token = self.token
        if token.text in _ENDS:
            return token.text in self.open[:-1]
        if token.text == "{":
            return block.is_item and self.unbalanced()
        if token.kind != "word" or token.text in block.field.fields:
            return False
        outer = block.parent
        while outer is not None and token.text not in outer.field.fields:
            outer = outer.parent
        return outer is not None and self.unbalanced()

    def unbalanced(self) -> bool:
        """Whether the rest of the file closes fewer blocks than are open."""
        rest = self.tokens[self.index :]
        closed = sum((token.text in _ENDS) - (token.text in _CLOSERS) for token in rest)
        return closed < len(self.open)

    def unclosed(self, block: Node, opener: Token) -> None:
        closer = _CLOSERS[opener.text]
        text = self.document.source.text
        swallowed = any(
            opener.start < start and closer in text[start:end] for start, end in self.document.comments[-1:]
        )
        if self.token.kind == "end" and swallowed:
            help = f"a # comment runs to the end of its line and hides a {closer}: put a line break after the comment"
        elif self.token.kind == "end":
            help = f"add {closer} where {block.field.name} ends"
        else:
            help = f"add {closer} before {quote(self.token.text)} on line {self.line_of(self.token)}"
        self.fault(opener, f"the {opener.text} of {block.field.name} is never closed", help)
        self.lost_until = self.index
        node: Node | None = block
        while node is not None and self.token.kind == "end":  # the file may have been cut short
            node.hidden = True
            node = node.parent

    def line_of(self, token: Token) -> int:
        return self.document.source.position(token.start)[0]

    def skip_stray(self, message: Node) -> None:
        token = self.token
        if token.text in (",", ";"):
            self.fault(
                token, f"a field is expected, not another {token.text}", "delete it", (token.start, token.end, "")
            )
            self.advance()
            return
        if token.kind == "string" and token.text[1:-1] in message.field.fields and self.peek().text == ":":
            name = token.text[1:-1]
            self.fault(token, "a field's name takes no quotes", f"write {name}", (token.start, token.end, name))
            self.token = token._replace(kind="word", text=name)
            return
        if token.text in _ENDS:
            self.fault(token, f"this {token.text} closes nothing", "delete it, or add the opening one that is missing")
        elif token.kind not in ("placeholder", "broken"):
            self.fault(
                token, f"a field's name is expected, not {quote(token.text)}", "delete it, or start a comment with #"
            )
        message.hidden = True
        self.skip_value()
        self.lost_until = self.index

    def skip_value(self) -> None:
        """Step over one token, or one bracketed group."""
        depth = 0
        while self.token.kind != "end":
            text = self.advance().text
            depth += (text in _CLOSERS) - (text in _ENDS)
            if depth <= 0 and text != "-":
                return

    # Fields

    def read_field(self, message: Node) -> None:
        name = self.advance()
        field = message.field.fields.get(name.text) or self.resolve_unknown(message, name)
        if field is None:
            self.skip_field()
            return
        self.read_colon(field, name)
        if field.repeated:
            self.read_repeated(message, field, name)
            return
        node = Node(self.document, message, field, name.start)
        if self.token.text == "[":
            self.read_list_for_single(node)
        else:
            self.read_value(node)
        if self.accept_single(message, node):
            message.fields[field.name] = node

    def skip_field(self) -> None:
        if self.token.text in (":", "="):
            self.advance()
            if self.token.text not in _ENDS:
                self.skip_value()
            while self.token.kind == "string":
                self.advance()
        elif self.token.text in _CLOSERS:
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
        text = f"{where} has no field {quote(name.text)}"
        routes = routes_to(name.text, message.field) or routes_to(name.text, self.document.root.field)
        alias = _ALIASES.get(name.text, "")
        meant = alias if alias in fields else nearest(name.text, fields, 0.9 if routes else 0.8)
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

    def read_colon(self, field: Field, name: Token) -> None:
        token = self.token
        if token.text == ":":
            self.advance()
        elif token.text == "=":
            self.fault(token, f"{field.name} needs a colon, not =", f"write {field.name}:", (name.end, token.end, ":"))
            self.advance()
        elif field.kind != "message" and token.text not in _ENDS:
            help = f"write {field.name}: (only a block may go without one)"
            self.fault(name, f"{field.name} needs a colon before its value", help, (name.end, name.end, ":"))

    def accept_single(self, message: Node, node: Node) -> bool:
        """Whether the server would take this field, given the ones before it."""
        field, name = node.field, Span(node.key, node.key + len(node.field.name))
        if field.oneof:
            for other in message.fields.values():
                if other.field.oneof == field.oneof and other.field is not field:
                    self.refuse_rival(message, other, node)
                    return False
        earlier = message.fields.get(field.name)
        if earlier is None or (earlier.value == field.default and not field.oneof):
            return True  # proto3 does not count a default as set
        if self.document.placeholders and any(p.text.startswith("{%") for p in self.document.placeholders):
            earlier.hidden = True  # the branches of a template
        elif message.field.is_map and field.name == "key":
            raise _NextEntry(node, earlier)
        elif node.value is not None and node.value == earlier.value:
            repair = [splice[1:] for splice in removal(node)]
            self.fault(
                name, f"{field.name} is given twice", "delete one", *repair, kind="duplicate-field", earlier=earlier
            )
        else:
            help = "merge the two into one block" if field.kind == "message" else "keep the value that you mean"
            self.fault(name, f"{field.name} is given twice", help, kind="duplicate-field", earlier=earlier)
            earlier.hidden = True
        return False

    def refuse_rival(self, message: Node, earlier: Node, node: Node) -> None:
        names = earlier.field.name, node.field.name
        help, repair = "keep one of the two", []
        if "ensemble_scheduling" in names:  # its steps are the model; the other scheduler is the mistake
            kept, spare = (earlier, node) if names[0] == "ensemble_scheduling" else (node, earlier)
            help = f"delete {spare.field.name}: it belongs in the configs of the steps"
            repair = [splice[1:] for splice in removal(spare)]
            del message.fields[earlier.field.name]
            message.fields[kept.field.name] = kept
        span = Span(node.key, node.key + len(node.field.name))
        text = f"{names[1]} and {names[0]} exclude each other"
        self.fault(span, text, help, *repair, kind="duplicate-field", certain=False, earlier=earlier)

    # Lists

    def read_repeated(self, message: Node, field: Field, name: Token) -> None:
        items = message.fields.get(field.name)
        if items is None:
            items = message.fields[field.name] = Node(self.document, message, field, name.start, self.token.start)
            if field.is_map:
                self.document.maps.append(items)
        if self.token.text == "[":
            self.read_list(items)
        else:
            self.read_item(items, name.start)
        if items.key == name.start:
            items.end = self.previous_end

    def read_item(self, items: Node, key: int) -> None:
        node = Node(self.document, items, items.field, key)
        items.hidden |= self.token.kind == "placeholder"  # it may stand for several
        items.items.append(node)
        self.read_value(node)

    def read_list(self, items: Node) -> None:
        opener = self.advance()
        self.open.append("]")
        while self.token.text != "]":
            token = self.token
            if token.text in _ENDS or (token.kind == "word" and self.peek().text in (":", "{", "[")):
                if token.text in items.field.fields:
                    self.read_item_without_braces(items)
                    continue
                if token.text in ("}", ">") and not self.unbalanced():
                    self.fault(token, f"this {token.text} closes nothing", "delete it, or write ] to end the list")
                    self.advance()
                    self.lost_until = self.index
                    continue
                self.unclosed(items, opener)
                break
            self.read_item(items, token.start)
            if self.token is token:
                self.advance()
            self.read_list_comma(items)
        else:
            self.advance()
        self.open.pop()

    def read_item_without_braces(self, items: Node) -> None:
        help = f"write {items.field.name} [ {{ {self.token.text}: … }} ]"
        self.fault(self.token, f"each item of {items.field.name} needs braces around its fields", help)
        items.hidden = True
        while self.token.text not in ("]", ""):
            self.skip_value()

    def read_list_comma(self, items: Node) -> None:
        token, name = self.token, items.field.name
        if token.text in (",", ";"):
            if self.peek().text == "]":
                self.fault(token, f"the list of {name} ends in {token.text}", "delete it", (token.start, token.end, ""))
            elif token.text == ";":
                self.fault(token, f"the items of {name} need commas", "write ,", (token.start, token.end, ","))
            self.advance()
        elif token.kind in ("number", "string") or token.text in ("{", "<", "-"):
            end = self.previous_end
            self.fault(
                token, f"a comma is missing between the items of {name}", "add , before this one", (end, end, ",")
            )

    def read_list_for_single(self, node: Node) -> None:
        opener, name = self.advance(), node.field.name
        text, help = f"{name} takes one value, not a list", "remove the [ and ]"
        self.open.append("]")
        if self.token.text == "]" or self.token.text in node.field.fields:
            node.hidden, help = True, f"write {name} {{ … }}" if node.field.kind == "message" else help
        else:
            self.read_value(node)
        self.open.pop()
        single = self.token.text == "]" and not node.hidden
        repair = [(opener.start, node.start, ""), (node.end, self.token.end, "")] if single else []
        if any(opener.start < comment.start < self.token.end for comment in self.document.comments):
            repair = [(opener.start, opener.end, ""), (self.token.start, self.token.end, "")] if single else []
        self.fault(opener, text, help, *repair)
        while self.token.text not in _ENDS:
            node.hidden = True
            self.skip_value()
        node.start, node.end = opener.start, self.advance().end

    # Values

    def read_value(self, node: Node) -> None:
        token = self.token
        node.start = token.start
        if token.kind in ("placeholder", "broken"):
            node.hidden = True
            self.advance()
            if token.kind == "broken":
                self.skip_rest_of_string(node)
        elif token.text in _ENDS or token.text in (",", ";") or self.starts_field(node):
            text = f"{node.field.name} has no value"
            self.fault(Span(node.key, max(node.key, self.previous_end)), text, "give it one, or delete the field")
            node.hidden = True
            node.start = node.key
        elif node.field.kind == "message":
            self.read_message(node)
        else:
            self.read_scalar(node)
        node.end = max(node.start, self.previous_end)

    def skip_rest_of_string(self, node: Node) -> None:
        """An unclosed string has swallowed the rest of its line, so nothing after it can be trusted."""
        self.lost_until = len(self.tokens)
        outer: Node | None = node
        while outer is not None:
            outer.hidden = True
            outer = outer.parent
        while self.token.kind != "end":
            self.advance()

    def starts_field(self, node: Node) -> bool:
        return (
            self.token.kind == "word" and self.token.text not in node.field.enum and self.peek().text in (":", "{", "[")
        )

    def read_message(self, node: Node) -> None:
        if self.token.text in ("{", "<"):
            self.read_block(node, self.advance())
            return
        token, name = self.token, node.field.name
        if token.kind == "string" and list(node.field.fields) == ["string_value"]:
            inner = node.fields["string_value"] = Node(
                self.document, node, node.field.fields["string_value"], token.start
            )
            self.read_value(inner)
            repair = (inner.start, inner.start, "{ string_value: "), (inner.end, inner.end, " }")
            self.fault(token, f"{name} takes a block, not a string", f"write {{ string_value: {token.text} }}", *repair)
            return
        self.fault(token, f"{name} takes a block, not {quote(token.text)}", f"write {name} {{ … }}")
        node.hidden = True
        self.skip_value()

    def read_block(self, node: Node, opener: Token) -> None:
        """Read a message's fields. A second key in a map entry starts the entry that was meant."""
        depth = len(self.open)
        while True:
            try:
                self.read_fields(node, opener)
                return
            except _NextEntry as split:
                del self.open[depth:]
                node = self.split_entry(node, opener, split.key, split.earlier)

    def split_entry(self, entry: Node, opener: Token, key: Node, earlier: Node) -> Node:
        items, name, source = entry.parent, entry.field.name, self.document.source
        assert items is not None
        indent = source.line(source.position(entry.key)[0])
        indent = indent[: len(indent) - len(indent.lstrip())]
        gap = source.newline + indent if "\n" in source.text[earlier.key : key.key] else " "
        between = f",{gap}" if entry.key == entry.start else f"{gap}{name} "
        end = max(field.end for field in entry.fields.values())
        self.fault(
            Span(key.key, key.end),
            f"one entry of {name} holds a second key",
            f"give each pair an entry of its own: {name} {{ key: … value: … }}",
            (
                end,
                end + (source.text[end : end + 1] in (",", ";")),
                f"{gap}{_CLOSERS[opener.text]}{between}{opener.text}",
            ),
            kind="duplicate-field",
            earlier=earlier,
        )
        following = Node(self.document, items, entry.field, entry.key, entry.start, key.end)
        following.fields["key"], key.parent = key, following
        items.items.append(following)
        if self.token.text in (",", ";"):
            self.advance()
        return following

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
            literal = fill(token.text, self.defines, quoted=True)
            literals.append(literal)
            for match in PLACEHOLDER.finditer(literal) if "{" in literal else ():
                holder = node if node.field.kind == "string" else None
                self.document.placeholders.append(Placeholder(Span(token.start, token.end), match.group(), holder))
                node.hidden = True
        text = scalars.read_string(literals)
        if node.field.kind != "string" and not node.hidden:
            raise scalars.refuse_quoted(node.field, text)
        self.document.strings.append(node)
        return text

    def read_bare(self, node: Node) -> int | float | bool | str:
        first = self.token
        if first.text in _CLOSERS:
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


class _NextEntry(Exception):
    """A second key turned up inside one map entry."""

    def __init__(self, key: Node, earlier: Node) -> None:
        self.key = key
        self.earlier = earlier

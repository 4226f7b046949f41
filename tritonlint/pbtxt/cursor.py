"""The parser's place in the tokens, and how it reports a fault there."""

from functools import cached_property
from itertools import accumulate

from tritonlint import limits
from tritonlint.pbtxt.lexer import GiveUp, report, significant_tokens
from tritonlint.pbtxt.tokens import Token
from tritonlint.pbtxt.tree import Document, Fault, Node, Span
from tritonlint.storage.places import Splice

CLOSERS = {"{": "}", "<": ">", "[": "]"}

ENDS = frozenset({"}", ">", "]", ""})
_MOST_ECHOES = 200


class Cursor:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.tokens = significant_tokens(document)
        self.index = 0
        self.token = self.tokens[0]
        self.open: list[str] = []  # the closers that are awaited
        self.lost_until = -1  # up to this token, a further fault would only echo the last
        self.echoes = 0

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
            self.echoes += 1
            if self.echoes > _MOST_ECHOES:
                raise GiveUp(Span(at.start, at.end), f"{limits.SYNTAX_FAULTS} syntax errors")
            return
        splices = tuple(Splice(self.document.source, *splice) for splice in repair)
        other = Span(earlier.key, earlier.key + len(earlier.field.name)) if earlier else None
        report(self.document, Fault(kind, Span(at.start, at.end), message, help, splices, certain, other))

    @cached_property
    def closed_from(self) -> list[int]:
        """For each token, how many more blocks the file closes than opens from there on."""
        changes = ((token.text in ENDS) - (token.text in CLOSERS) for token in reversed(self.tokens))
        return list(accumulate(changes))[::-1]

    def unbalanced(self) -> bool:
        """Whether the rest of the file closes fewer blocks than are open."""
        closed = self.closed_from[self.index]
        return closed < len(self.open)

    def line_of(self, token: Token) -> int:
        return self.document.source.position(token.start)[0]

    def skip_value(self) -> None:
        """Step over one token, or one bracketed group."""
        depth = 0
        while self.token.kind != "end":
            text = self.advance().text
            depth += (text in CLOSERS) - (text in ENDS)
            if depth <= 0 and text != "-":
                return

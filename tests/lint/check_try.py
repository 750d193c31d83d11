"""Finds each TRY that can leak under GCC, for the reason that support/result.h gives.

usage: check_try.py FILE...

It reads tokens and knows no types, so it also refuses a list whose earlier elements own nothing,
and it cannot tell an aggregate that is initialised with parentheses from a call.
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

TOKEN = re.compile(
    r"""
      (?P<skipped> //[^\n]* | /\*.*?\*/ | \#(?:\\\n|[^\n])* )  # comments and directives
    | (?:u8|[uUL])?R"(?P<mark>\w*)\(.*?\)(?P=mark)"            # raw strings
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'                    # strings and characters
    | \d[\w']* | \w+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
# Braces that directly hold one of these are a block. Any others are an initialiser.
STATEMENT_TOKENS = {";", "if", "for", "while", "switch"}


@dataclass
class Brackets:
    """A pair of brackets, as far as it has been read."""

    opening: str
    is_block: bool = False
    # Whether an element may have been built already. A designator can skip over some.
    has_element: bool = False
    # The offset of each TRY within, by whether an element is built before it.
    safe: list[int] = field(default_factory=list)
    leaking: list[int] = field(default_factory=list)

    def add(self, offsets: list[int]) -> None:
        (self.leaking if self.has_element else self.safe).extend(offsets)


def leaking_lines(source: str) -> list[int]:
    """The line of each TRY that follows another element of an initialiser or of a capture list."""
    stack = [Brackets("{")]
    found: set[int] = set()
    previous = ""
    for match in TOKEN.finditer(source):
        token, inner = match[0], stack[-1]
        if match["skipped"]:
            continue
        if token in ("TRY", "FLATIR_TRY"):
            inner.add([match.start()])
        elif token in ("(", "[", "{"):
            stack.append(Brackets(token))
        elif token in (")", "]", "}") and len(stack) > 1:
            stack.pop()
            # A block within an initialiser is a lambda's body, and its TRY leaves only the lambda.
            if not inner.is_block:
                found.update(inner.leaking)
                stack[-1].add(inner.safe)
        elif inner.opening == "{" and token in STATEMENT_TOKENS:
            inner.is_block = True
        elif inner.opening != "(" and (token == "," or (previous, token) == ("{", ".")):
            inner.has_element = True
        previous = token
    return sorted({source.count("\n", 0, offset) + 1 for offset in found})


def main(paths: list[str]) -> int:
    places = [f"{path}:{line}" for path in paths for line in leaking_lines(Path(path).read_text())]
    for place in places:
        print(f"{place}: under GCC, this TRY leaks the elements before it; give its value a name")
    return 1 if places else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The pages of the manual's reference."""

import re
import subprocess
import textwrap
from pathlib import Path

from entries import Entry, Language, Parameter

HEAD = "<!-- `./x reference` generates this page. -->\n"

OPERATORS = """\
# Operators and built-ins

This is everything that a [script](../script.md) may call. Parameters may be passed by name, and `*more`
stands for any number of further ones. [An editor](../editors.md) shows the same as you type.

| Operand | Is |
|---|---|
| `Integer`, `Float`, `Number`, `Condition` | A literal, or a value of such a type |
| `Constant` | An integer or a bool that is known when compiling |
| `Pointer`, `SharedPointer` | A pointer, such as `A.ptr_to([i])`; the second into shared memory |
| `Registers` | A pointer to local memory, whose 32-bit words an instruction takes as registers |
| `Tile` | A tensor, or a slice of one |
| `Shape` | A tuple of extents |
| `DTypeLike` | A dtype, such as `T.float16`, or its name |
"""
# Each entry stands under the last prefix that it has.
SECTIONS = {
    "": "## Methods\n\nOf a number, a tensor and a `T.SMEMPool()`.",
    "T.": "## T",
    "T.tile.": "## Tx\n\nEach is also under `Tx.warp`, `Tx.wg` and `Tx.cta`, for the threads that share it.\n"
    "[Tile operations](../tile-operations.md) has the options.",
    "T.cuda.": "## T.cuda",
    "T.ptx.": "## T.ptx\n\nBeside these, `T.ptx` has [any instruction of PTX](../ptx.md).",
}

FINDINGS = """\
# Error codes and findings

`flatir explain CODE` prints any section of this page. A code or a name is never reused, so scripts and
[golden cases](../golden-tests.md) can match on it. [The checker](../checker.md) says how findings are
found, and [the command line](../command-line.md#findings) how to allow or deny them.

| Code or name | Meaning |
|---|---|
"""


def spell(parameter: Parameter) -> str:
    choices = [repr(choice) for choice in parameter.choices]
    if len(choices) > 8:
        choices[5:-1] = ["..."]
    kind = " | ".join(choices) or parameter.type
    text = parameter.name if kind == "Any" else f"{parameter.name}: {kind}"
    if parameter.default:
        text += f"={parameter.default}" if kind == "Any" else f" = {parameter.default}"
    return text.replace("'", '"')


def item(entry: Entry, indent: str = "") -> str:
    path = entry.path.replace("T.tile.", "Tx.")
    calls = [f"`{path}({', '.join(map(spell, each))})`" for each in entry.signatures]
    lines = [f"{indent}- " + " or ".join(calls or [f"`{path}`"]) + "<br>" * bool(entry.summary)]
    margin = indent + "  "
    lines += textwrap.wrap(entry.description, 100, initial_indent=margin, subsequent_indent=margin)
    return "\n".join(lines + [item(member, margin) for member in entry.members])


def operators_page(language: Language) -> str:
    items: dict[str, list[str]] = {prefix: [] for prefix in SECTIONS}
    for entry in language.entries.values():
        if entry.path == "Axis":
            entry = Entry("T.Axis", entry.summary, entry.signatures)
        prefix = [each for each in SECTIONS if entry.path.startswith(each)][-1]
        if not prefix:
            entry = Entry(entry.path, entry.summary, [entry.signatures[0][1:]])
        items[prefix].append(item(entry))
    sections = [f"{SECTIONS[prefix]}\n\n" + "\n".join(items[prefix]) for prefix in SECTIONS]
    pieces = "## Pieces\n\n`from flatir.pieces import ...` gives these.\n\n"
    pieces += "\n".join(map(item, language.pieces))
    return (
        HEAD + "\n" + "\n\n".join([OPERATORS.rstrip(), *sections[1:], sections[0], pieces]) + "\n"
    )


def findings_page(flatir: Path) -> str:
    def explain(*code: str) -> str:
        return subprocess.check_output([flatir, "explain", *code], encoding="utf-8")

    listed = [line.split(maxsplit=1) for line in explain().splitlines()]
    index = "".join(f"| [{name}](#{name.lower()}) | {meaning} |\n" for name, meaning in listed)
    # The page says once what the marks of an example mean.
    marks = re.compile(r"^The lines marked.*\n\n", re.MULTILINE)
    sections = ["#" + marks.sub("", explain(name)) for name, _ in listed]
    legend = (
        "In each example, the lines marked `-` make the mistake, and those marked `+` cure it.\n"
    )
    return "\n".join([HEAD, FINDINGS + index, legend, *sections])

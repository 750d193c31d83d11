"""The stubs that editors read. A namespace such as `T.cuda` is the one instance of a class, since
some, such as `T.ptx.cp_async`, are called too."""

import keyword
import textwrap
from dataclasses import replace

from entries import Entry, Language, Parameter

HEAD = """\
# `./x reference` generates this file from the rows of the operators and the built-ins.
# fmt: off
# ruff: noqa
# mypy: ignore-errors
"""
IMPORTS = """
from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

from . import _values as v
"""
# What a script may import beside `T`, `Tx` and the aliases.
BEYOND_PYTHON = '''
def dict(**fields: object) -> Any:
    """A script's dict is a record too: `d.key` is `d["key"]`."""
def range(start: v.Integer, stop: v.Integer = ..., step: v.Integer = ...) -> v.Loop:
    """A script's range may end at a shape symbol."""
'''
VECTOR_LANES = (2, 4, 8, 16)


def qualified(kind: str) -> str:
    return kind if kind in ("Any", "None", "str") or kind[0] == "_" else f"v.{kind}"


def spell(parameter: Parameter) -> str:
    if parameter.name == "*":
        return "*"
    kind = qualified(parameter.type)
    if parameter.choices and parameter.type == "str":
        kind = f"Literal[{', '.join(map(repr, parameter.choices))}]"
    if parameter.default == "None" and kind != "Any":
        kind += " | None"
    return f"{parameter.name}: {kind}" + (f" = {parameter.default}" if parameter.default else "")


def docstring(entry: Entry) -> list[str]:
    text = entry.description.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return textwrap.wrap(f'"""{text}"""', 92, break_long_words=False) if text else []


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["..."]]


def declare(name: str, entry: Entry, first: tuple[str, ...] = ("self",)) -> list[str]:
    """A function, with an overload for each signature, or else a variable."""
    if not entry.signatures:
        return [f"{name}: {qualified(entry.gives)}", *docstring(entry)]
    forms = [([*map(spell, each)], qualified(entry.gives)) for each in entry.signatures]
    if entry.gives == "Decorator":
        forms = [(["definition: _F", "/"], "_F"), (forms[0][0], "Callable[[_F], _F]")]
    lines = []
    for parameters, gives in forms:
        lines += ["@overload"] * (len(forms) > 1)
        lines += [f"def {name}({', '.join([*first, *parameters])}) -> {gives}:"]
        lines += indented(docstring(entry))
    return lines


def class_of(name: str, base: str, members: list[str]) -> list[str]:
    return ["", f"class {name}({base}):" if base else f"class {name}:", *indented(members)]


class ScriptStub:
    def __init__(self, language: Language) -> None:
        self.language = language
        self.classes: list[str] = []
        # Upstream joins the words of a family by `_`, as in `shfl_sync`.
        self.families = {name.replace(".", "_") for name in language.ptx_families}
        self.families |= {name.partition(".")[0] for name in language.ptx_families}

    def children(self, path: str) -> list[str]:
        below = [each for each in self.language.entries if each.startswith(path + ".")]
        return sorted({each[len(path) + 1 :].partition(".")[0] for each in below})

    def is_instruction(self, path: str) -> bool:
        """Whether modifiers may follow, as in `T.ptx.mbarrier.init.shared.b64`."""
        return path.startswith("T.ptx.") and path.split(".")[2] in self.families

    def member(self, name: str, path: str) -> list[str]:
        entry = self.language.entries.get(path)
        if entry and not self.children(path) and not self.is_instruction(path):
            return declare(name, entry)
        lines = [f"{name}: _{path.replace('.', '_')}"]
        if entry:
            # An editor shows no parameters for a variable, so its description names them.
            call = f"`{name}({', '.join(each.name for each in entry.signatures[0])})`"
            lines += docstring(replace(entry, summary=f"{call}: {entry.summary}"))
        return lines

    def add_namespace(self, path: str) -> None:
        entry = self.language.entries.get(path)
        members = declare("__call__", entry) if entry else []
        for name in self.children(path):
            child = f"{path}.{name}"
            members += self.member(name, child)
            if self.children(child) or self.is_instruction(child):
                self.add_namespace(child)
        for other, usual in self.language.aliases.items():
            owner, _, name = other.rpartition(".")
            if owner == path and usual in self.language.entries:
                members += self.member(name, usual)
        base = ""
        if self.is_instruction(path):
            base = "v.Modifiers" if entry or path.count(".") > 2 else "v.Family"
        name = "_" + path.replace(".", "_")
        if path == "T.tile":
            self.classes += class_of("_TileOperations", "", members)
            members, base = [], "_TileOperations"
        self.classes += class_of(name, base, members + self.further_members(path))

    def further_members(self, path: str) -> list[str]:
        aliases = self.language.aliases
        scopes = [f"{each[7:]}: _TileOperations" for each in aliases if each.startswith("T.tile.")]
        if path == "T.tile":
            return scopes
        if path == "T.ptx":
            plain = sorted(self.families - set(self.children(path)))
            return [
                *(f"{name}{'_' * keyword.iskeyword(name)}: v.Instruction" for name in plain),
                "def __getitem__(self, opcode: str) -> v.Instruction: ...",
            ]
        if path != "T":
            return []
        suffixes = ["", *(f"x{lanes}" for lanes in VECTOR_LANES)]
        dtypes = [f"{name}{end}: v.DType" for name in self.language.dtypes for end in suffixes]
        return [*scopes, "SwizzleMode: v.SwizzleMode", *dtypes]

    def text(self) -> str:
        self.add_namespace("T")
        names = ["T: _T", "Tx: _T_tile", "SwizzleMode: v.SwizzleMode"]
        names += declare("Axis", self.language.entries["Axis"], first=())
        for other, usual in self.language.aliases.items():
            if "." not in other and usual.startswith("Axis."):
                names.append(f"{other}: v.Axis")
            elif "." not in other and (usual in self.language.entries or other in ("tirx", "tile")):
                names.append(f"{other} = {usual}")
        about = '"""The names of a kernel script, as in `from flatir.script import T, Tx`."""\n'
        body = "\n".join(['\n_F = TypeVar("_F")', *self.classes, "", *names])
        return HEAD + about + IMPORTS + body + BEYOND_PYTHON


def methods_stub(language: Language) -> str:
    lines = []
    for receiver, name in [("Expr", "Value"), ("Tensor", "Tensor"), ("Pool", "Pool")]:
        members = []
        for entry in language.entries.values():
            if entry.path.startswith(receiver + "."):
                bound = Entry(entry.path, entry.summary, [entry.signatures[0][1:]], entry.gives)
                members += declare(entry.name, bound)
        lines += class_of(f"{name}Methods", "", members)
    return HEAD + IMPORTS + "\n".join(lines) + "\n"


def pieces_stub(language: Language) -> str:
    lines = []
    for piece in language.pieces:
        gives = f"_{piece.name}" if piece.members else "Any"
        if piece.members:
            members = [line for member in piece.members for line in declare(member.name, member)]
            lines += class_of(gives, "", members)
        lines += ["", *declare(piece.name, Entry("", piece.summary, piece.signatures, gives), ())]
    about = '"""Layouts of fragments, pipelines and tile schedulers, for kernel scripts."""\n'
    return HEAD + about + "\nfrom typing import Any\n" + "\n".join(lines) + "\n"

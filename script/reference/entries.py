"""Everything that a script may call, gathered from the reader's tables and its library."""

import ast
import json
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

LIBRARY = Path(__file__).resolve().parents[1] / "library"

# A built-in's row has only the names of its parameters, and a name means the same in all of them.
TYPE_BY_NAME = {
    "a": "Number",
    "align": "Constant",
    "b": "Number",
    "condition": "Condition",
    "data": "Pointer",
    "dtype": "DTypeLike",
    "elem_offset": "Integer",
    "false_value": "Number",
    "fragment": "Tensor",
    "lanes": "Constant",
    "layout": "Layout",
    "scope": "str",
    "shape": "Shape",
    "start": "Integer",
    "step": "Integer",
    "stop": "Integer",
    "swizzle": "Constant",
    "true_value": "Number",
    "x": "Number",
}


@dataclass(frozen=True)
class Parameter:
    """`*` and `**` are part of the name. The default is Python's text, or "" if there is none."""

    name: str
    type: str = "Any"
    default: str = ""
    choices: tuple[object, ...] = ()


@dataclass
class Entry:
    path: str
    summary: str
    # Each is a way to call it. Something that is not called has none.
    signatures: list[list[Parameter]]
    gives: str = "Any"
    # Sentences on where it may be used.
    remarks: list[str] = field(default_factory=list)
    # Of a piece that gives a record.
    members: list["Entry"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def description(self) -> str:
        return " ".join([self.summary, *self.remarks]).strip()


@dataclass
class Language:
    # By path, such as "T.cuda.cta_sync" or "Tensor.view".
    entries: dict[str, Entry]
    pieces: list[Entry]
    dtypes: list[str]
    aliases: dict[str, str]
    ptx_families: list[str]


def parameters_of(row: dict[str, Any], operator: dict[str, Any]) -> list[Parameter]:
    """`operator` is the row of the same path, which for an operator is the row itself."""
    typed = {slot["name"]: slot for slot in operator.get("parameters", [])}
    parameters = []
    for slot in row["parameters"]:
        name = slot["name"]
        # A built-in such as `T.cta_id` takes a list where its operator takes one extent.
        known = {} if name == "extent" and row is not operator else typed.get(name, {})
        # To an instruction, a shape is a string such as "32x32b".
        usual = "Any" if row["path"].startswith("T.ptx.") else TYPE_BY_NAME.get(name, "Any")
        kind = known.get("type", usual)
        default = repr(known["default"]) if "default" in known else "None"
        if name != "attrs" or not row["takes_keywords"]:
            choices = tuple(known.get("choices", ()))
            parameters.append(Parameter(name, kind, "" if slot["required"] else default, choices))
    if "star" in row:
        parameters.insert(row["star"], Parameter("*more", row.get("rest", "Any")))
    elif parameters[1:] and parameters[-2].default and not parameters[-1].default:
        parameters.insert(-1, Parameter("*"))
    return parameters + [Parameter("**options")] * row["takes_keywords"]


def entry_of(row: dict[str, Any], operator: dict[str, Any]) -> Entry:
    summary = row["summary"] or operator.get("summary", "")
    entry = Entry(row["path"], summary, [parameters_of(row, operator)], row["gives"])
    if row is not operator and row.get("star") == 0 and operator.get("parameters"):
        # The built-in takes another spelling, and passes on what it does not recognise.
        entry.signatures.insert(0, parameters_of(operator, operator))
    if "dtype" in operator:
        entry.remarks.append(f"Gives {operator['dtype']}.")
    if operator.get("place") == "host":
        entry.remarks.append("Only on the host.")
    if "archs" in operator:
        entry.remarks.append(f"Needs {operator['archs']}.")
    elif operator.get("place") == "device" and not entry.path.startswith("T.tile."):
        entry.remarks.append("Only in a kernel.")
    return entry


def add_tile_spellings(entries: dict[str, Entry], in_place: list[str]) -> None:
    """Those of `respell_tile_call`, in script/builtins/tile_operands.cc."""
    for path in in_place:
        dst, src, options = entries[path].signatures[0]
        fused = [Parameter("bias", default="None"), Parameter("scale", default="None")]
        fused *= path + "_fma" in entries
        entries[path].signatures = [[dst, replace(src, default="None"), *fused, options]]
        entries[path].remarks.append("With `dst` alone, it works in place.")
    entries["T.tile.gemm_async"].signatures += entries["T.tile.scaled_gemm_async"].signatures


def defined(path: str, function: ast.FunctionDef | ast.Lambda) -> Entry:
    """A function of script/library/."""
    names = [argument.arg for argument in function.args.args]
    defaults = [ast.unparse(value) for value in function.args.defaults]
    defaults[:0] = [""] * (len(names) - len(defaults))
    signature = [Parameter(name, "Any", text) for name, text in zip(names, defaults, strict=True)]
    entry = Entry(path, "", [signature])
    if isinstance(function, ast.Lambda):
        return entry
    entry.summary = " ".join((ast.get_docstring(function) or "").split())
    inner = {each.name: each for each in function.body if isinstance(each, ast.FunctionDef)}
    match function.body[-1]:
        case ast.Return(ast.Call(ast.Name("dict"), keywords=fields)):
            for each in fields:
                member, value = f"{path}.{each.arg}", inner.get(each.arg or "", each.value)
                if isinstance(value, ast.FunctionDef | ast.Lambda):
                    entry.members.append(defined(member, value))
                else:
                    entry.members.append(Entry(member, "", []))
    return entry


def functions_in(file: str) -> list[ast.FunctionDef]:
    body = ast.parse((LIBRARY / file).read_text(encoding="utf-8")).body
    return [statement for statement in body if isinstance(statement, ast.FunctionDef)]


def read_language(rows_program: Path) -> Language:
    tables = json.loads(subprocess.check_output([rows_program]))
    operators = {row["path"]: row for row in tables["operators"]}
    entries = {
        row["path"]: entry_of(row, operators.get(row["path"], {}))
        for row in tables["operators"] + tables["builtins"]
        # Python's own functions need no stub, and `T._x` is for the pieces alone.
        if not row["path"].startswith("T._") and ("." in row["path"] or row["summary"])
    }
    add_tile_spellings(entries, [path for path, row in operators.items() if "in_place" in row])
    for function in functions_in("cuda.py"):
        if function.name.startswith("_cuda_"):
            name = function.name.removeprefix("_cuda_")
            if name.partition("_")[0] in tables["ptx_families"]:
                name = name.replace("_", ".", 1)
            entries[f"T.cuda.{name}"] = defined(f"T.cuda.{name}", function)
    pieces = [defined(each.name, each) for each in functions_in("pieces.py") if each.name[0] != "_"]

    lacking = [entry.path for entry in [*entries.values(), *pieces] if not entry.summary]
    lacking += [path for path, row in operators.items() if not row["summary"]]
    if lacking:
        raise SystemExit(f"give these a summary in their rows: {', '.join(sorted(set(lacking)))}")

    # What the reader knows by name, and so has no row.
    handle, dtype = Parameter("handle"), Parameter("dtype", "DTypeLike", "None")
    for entry in [
        Entry("T.S", "The shard of a layout, as in `S[extents:strides]`.", [], "Digits"),
        Entry("T.R", "The replicas of a layout, as in `R[extents:strides]`.", [], "Digits"),
        Entry("T.let", "In `x: T.let = e`, binds a name to one value.", [], "Let"),
        Entry("T.ptx.SINK", "A result of an instruction that is dropped.", []),
        Entry(
            "T.match_buffer",
            "Under `T.prim_func`, makes a tensor parameter of a `T.handle`.",
            [[handle, Parameter("shape", "Shape"), dtype, Parameter("**options")]],
            "Tensor",
        ),
    ]:
        entries[entry.path] = entry
    return Language(
        dict(sorted(entries.items())),
        pieces,
        tables["dtypes"],
        tables["aliases"],
        tables["ptx_families"],
    )

"""Reads and writes flatir modules with nothing but the code that flatc generates.

flatc --python -o generated schema/*.fbs
PYTHONPATH=generated python3 modules.py read kernel.ftir
PYTHONPATH=generated python3 modules.py write square.ftir
"""

import importlib
import sys
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers

FORMAT_VERSION = 1


def generated(name: str, member: str = "") -> Any:
    """The class of a table or an enum, or another member of its module."""
    return getattr(importlib.import_module(f"flatir.fb.{name}"), member or name)


def read(path: Path) -> None:
    """Prints how many nodes of each kind every function has."""
    kinds = {number: name for name, number in vars(generated("Kind")).items() if name[0] != "_"}
    module = generated("Module").GetRootAs(path.read_bytes())
    for function in map(module.Functions, range(module.FunctionsLength())):
        tree = generated("Tree").GetRootAs(bytes(map(function.Tree, range(function.TreeLength()))))
        counts = Counter(kinds[tree.Nodes(i).KindType()] for i in range(tree.NodesLength()))
        print(function.Name().decode(), dict(sorted(counts.items())))


class Id(NamedTuple):
    """The place of a node. The schema's id structs all have this one shape."""

    node: int


class Writer:
    """One buffer. A table's fields are numbers, strings, bytes, ids, or lists of ids or tables."""

    def __init__(self) -> None:
        self.out = flatbuffers.Builder(0)
        self.nodes: list[int] = []

    def inline(self, value: Any) -> Any:
        return (
            generated("ExprId", "CreateExprId")(self.out, value.node)
            if isinstance(value, Id)
            else value
        )

    def outline(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.out.CreateString(value)
        if isinstance(value, bytes):
            return self.out.CreateByteVector(value)
        if not isinstance(value, list):
            return value
        self.out.StartVector(4, len(value), 4)
        for item in reversed(value):
            (self.inline if isinstance(item, Id) else self.out.PrependUOffsetTRelative)(item)
        return self.out.EndVector()

    def table(self, name: str, **fields: Any) -> int:
        values = {field: self.outline(value) for field, value in fields.items()}
        generated(name, f"{name}Start")(self.out)
        for field, value in values.items():
            generated(name, f"{name}Add{field}")(self.out, self.inline(value))
        return int(generated(name, f"{name}End")(self.out))

    def node(self, kind: str, ty: Id | None = None, **fields: Any) -> Id:
        """Appends a node, which comes after its children. Only an expression has a type."""
        own = {"KindType": getattr(generated("Kind"), kind), "Kind": self.table(kind, **fields)}
        self.nodes.append(self.table("Node", **own, **({"Ty": ty} if ty else {})))
        return Id(len(self.nodes) - 1)

    def finish(self, root: int, identifier: bytes | None = None) -> bytes:
        self.out.Finish(root, identifier)
        return bytes(self.out.Output())


def write(path: Path) -> None:
    """Writes `def square(x: T.int32) -> T.int32: return x * x`."""
    tree = Writer()
    int32 = tree.node("PrimType", Scalar=generated("ScalarKind").Int32, Lanes=1)
    string = tree.node("OpaqueType", Name="string")
    key = tree.node("StringImm", string, Value="global_symbol")
    name = tree.node("StringImm", string, Value="square")
    attrs = tree.node("Dict", tree.node("OpaqueType", Name="dict"), Keys=[key], Values=[name])
    x = tree.node("Var", int32, Name="x")
    product = tree.node("Binary", int32, Op=generated("BinaryOp").Mul, A=x, B=x)
    body = tree.node("SeqStmt", Seq=[tree.node("Return", Value=product)])
    tree.node("FunctionDef", Attrs=attrs, Params=[x], RetType=int32, Body=body)
    tree_bytes = tree.finish(tree.table("Tree", Nodes=tree.nodes))

    module = Writer()
    function = module.table("Function", Name="square", Tree=tree_bytes)
    root = module.table("Module", FormatVersion=FORMAT_VERSION, Functions=[function])
    path.write_bytes(module.finish(root, b"FTIR"))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("read", "write"):
        sys.exit(__doc__)
    (read if sys.argv[1] == "read" else write)(Path(sys.argv[2]))

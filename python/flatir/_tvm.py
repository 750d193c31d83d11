"""The script of a function of Apache TVM, with the facts that TVM's own printer drops."""

import importlib
import re
from typing import Any

# `s: T.float32` is how TVM prints any allocation of one element, wherever it lives.
_SCALAR = re.compile(
    r"^( *)(\w+): T\.(\w+)(?: = (.*))?  # flatir scope (\S+)$",
    re.MULTILINE,
)
_MARK = re.compile(r"  # flatir scope \S+$", re.MULTILINE)
_HEADER = re.compile(r"^( *)def (\w+)(?:\[[^\]]*\])?(\(.*:)$", re.MULTILINE)


def script_of(code: Any) -> str:
    """`code` is a function or a module of Apache TVM or of apache-tvm-tirx."""
    if not hasattr(code, "script") or not (hasattr(code, "functions") or hasattr(code, "params")):
        raise TypeError(f"expected a function or a module of TVM, not {type(code).__name__}")
    if type(code).__module__.startswith("tvm_tirx"):
        return str(code.script())

    is_module = hasattr(code, "functions")
    functions = (
        {name.name_hint: function for name, function in code.functions.items()}
        if is_module
        else {"": code}
    )
    marks = {
        allocation: f"flatir scope {allocation.buffer.scope()}"
        for function in functions.values()
        for allocation in _nodes(function.body, "AllocBuffer")
        if allocation.buffer.scope() != "local"
    }
    text = _MARK.sub("", _SCALAR.sub(_with_scope, code.script(obj_to_annotate=marks)))

    def with_symbols(header: re.Match[str]) -> str:
        indent, name, rest = header.groups()
        symbols = _symbols(functions[name if is_module else ""])
        declarations = (f"\n{indent}    {symbol} = T.{symbols[symbol]}()" for symbol in symbols)
        return f"{indent}def {name}{rest}{''.join(declarations)}"

    return _HEADER.sub(with_symbols, text)


def _with_scope(scalar: re.Match[str]) -> str:
    indent, name, dtype, value, scope = scalar.groups()
    declaration = f'{indent}{name} = T.alloc_scalar("{dtype}", scope="{scope}")'
    return declaration if value is None else f"{declaration}\n{indent}{name} = {value}"


def _nodes(root: Any, kind: str) -> list[Any]:
    found: list[Any] = []

    def visit(node: Any) -> None:
        if type(node).__name__ == kind:
            found.append(node)

    importlib.import_module("tvm_ffi").structural_walk(root, visit)
    return found


def _symbols(function: Any) -> dict[str, str]:
    """The dtype of each shape symbol, which TVM 0.27 never prints, and 0.26 not always."""
    tensors = getattr(function, "buffer_map", None)
    if tensors is None:
        tensors = {param: param for param in function.params if hasattr(param.ty, "shape")}
    symbols: dict[str, Any] = {}
    for tensor in tensors.values():
        for extent in (*tensor.shape, *tensor.strides):
            for symbol in _nodes(extent, "Var"):
                if any(symbol.same_as(param) for param in function.params):
                    continue
                if not symbols.setdefault(symbol.name, symbol).same_as(symbol):
                    raise ValueError(f"two shape symbols are named `{symbol.name}`; rename one")
    return {name: str(symbol.ty.dtype) for name, symbol in symbols.items()}

"""Compiled functions as PyTorch's custom operators."""

# The linters run without PyTorch installed.
# mypy: disable-error-code="import-not-found,unused-ignore"

from typing import Any

from ._executable import Executable

# How PyTorch's schemas spell each kind of parameter. A SymInt lets a size stay symbolic.
_SCHEMA_TYPES = {"tensor": "Tensor", "integer": "SymInt", "float": "float", "bool": "bool"}


def custom_op(name: str, executable: Executable) -> Any:
    """Registers a compiled function as the PyTorch operator "namespace::name", and returns that.

    The operator takes the function's parameters, changes the tensors that the function may write,
    and returns None. `torch.compile` keeps it in its graph.
    """
    namespace, _, short_name = name.partition("::")
    if not (namespace.isidentifier() and short_name.isidentifier()):
        raise ValueError(f'an operator is named as in "mylib::gemm", not {name!r}')
    symbol, names = executable._only_function()
    kinds, written, returns = executable._program.signature(symbol)
    if returns:
        raise TypeError(f"`{symbol}` returns a value, but an operator's results go into tensors")

    formals = []
    for position, (parameter, kind) in enumerate(zip(names, kinds, strict=True)):
        if kind not in _SCHEMA_TYPES:
            raise TypeError(f"`{parameter}` is {kind}, but an operator takes tensors and numbers")
        alias = f"(a{position}!)" if written[position] else ""
        formals.append(f"{_SCHEMA_TYPES[kind]}{alias} {parameter}")
    mutated = [parameter for parameter, writes in zip(names, written, strict=True) if writes]
    if not mutated:
        raise TypeError(f"`{symbol}` writes no tensor, so `torch.compile` would drop its calls")

    import torch

    def call(*arguments: Any) -> None:
        # PyTorch exports no tensor that requires a gradient, such as a model's weight.
        executable(*(it.detach() if isinstance(it, torch.Tensor) else it for it in arguments))

    schema = f"({', '.join(formals)}) -> ()"
    operator = torch.library.custom_op(name, call, mutates_args=mutated, schema=schema)
    operator.register_fake(lambda *arguments: None)
    return operator

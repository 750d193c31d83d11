"""Computes the references of a golden case. flatir holds this text, and gives it to `python -c`.

Standard input is a socket. A request is a count, and then that many fields, each with its length in
front: the output, the library, the file and the function, and then a name, a kind and a value for
each argument. The kind of a tensor is its dtype, and its value is a .npy file. The reply is a length
and a .npy file, or 0 once the reason for a failure has been printed.
"""

import sys

# The working folder must not supply modules. The reference's own folder may, further down.
sys.path = [folder for folder in sys.path if folder]

import ast
import functools
import importlib
import inspect
import io
import os
import socket
import struct
import traceback
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

COUNT = struct.Struct("=Q")


class Unfit(Exception):
    """The function does not fit the case, which needs no traceback."""


@functools.cache
def module_at(path: str) -> types.ModuleType:
    module = types.ModuleType(f"flatir_reference_{len(sys.modules)}")
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    # Last, so that a kernel's script named copy.py does not stand in for Python's own module.
    sys.path.append(os.path.dirname(module.__file__))
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))  # noqa: S102
    return module


def argument(library: str, kind: str, value: bytes) -> Any:
    if kind == "float":
        return float(value)
    if kind == "literal":
        try:
            return ast.literal_eval(value.decode())
        except (ValueError, SyntaxError):
            return value.decode()
    array = np.load(io.BytesIO(value))
    if kind == "uint128":
        array = np.atleast_1d(array).view(np.uint8)
    if library == "numpy":
        return array
    torch = importlib.import_module("torch")
    tensor = torch.from_numpy(array)
    narrow = kind.startswith(("bfloat16", "float8_")) and hasattr(torch, kind)
    return tensor.to(getattr(torch, kind)) if narrow else tensor


# Outputs that name the same function share one call of it.
@functools.lru_cache(maxsize=1)
def call(*fields: bytes) -> Any:
    library, path, name = map(os.fsdecode, fields[:3])
    given = {
        key.decode(): (kind.decode(), value)
        for key, kind, value in zip(fields[3::3], fields[4::3], fields[5::3], strict=True)
    }
    function = getattr(module_at(path), name, None)
    if not callable(function):
        raise Unfit(f"{path} has no function `{name}`")

    positional = []
    named: dict[str, Any] = {}
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            named |= {key: argument(library, *rest) for key, rest in given.items()}
        elif key in given and parameter.kind == parameter.POSITIONAL_ONLY:
            positional.append(argument(library, *given.pop(key)))
        elif key in given:
            named[key] = argument(library, *given.pop(key))
        elif parameter.default is parameter.empty:
            raise Unfit(
                f"`{name}` takes `{key}`, which is not an input, a symbol or a `define` of the run"
            )
    return function(*positional, **named)


def as_array(result: Any) -> Any:
    """The same values, in a type that a .npy file can hold."""
    torch = sys.modules.get("torch")
    if torch and isinstance(result, torch.Tensor):
        result = result.detach().cpu()
        result = (result.double() if result.is_floating_point() else result).numpy()
    array = np.asarray(result)
    if array.dtype.type.__module__ == "ml_dtypes" or array.dtype == np.longdouble:
        return array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        what = "None" if result is None else f"{type(result).__name__} of {array.dtype}"
        raise Unfit(f"it must return an array of real numbers, or a dict of them, not {what}")
    return array


def answer(output: str, fields: list[bytes]) -> bytes:
    try:
        result = call(*fields)
        if isinstance(result, Mapping):
            if output not in result:
                raise Unfit(f"the dict that it returns has no `{output}`, only {list(result)}")
            result = result[output]
        file = io.BytesIO()
        np.save(file, as_array(result))
        return file.getvalue()
    except Unfit as problem:
        print(problem)
    except BaseException as problem:  # noqa: BLE001
        frames = problem.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.stdout.flush()
        traceback.print_exception(type(problem), problem, frames)
    return b""


def main() -> None:
    channel = socket.socket(fileno=os.dup(0)).makefile("rwb")
    # A reference that reads its input, as a debugger does, must not take the requests.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def count() -> int:
        return int(COUNT.unpack(channel.read(COUNT.size))[0])

    while True:
        output, *fields = (channel.read(count()) for _ in range(count()))
        reply = answer(output.decode(), fields)
        sys.stdout.flush()
        channel.write(COUNT.pack(len(reply)) + reply)
        channel.flush()


main()

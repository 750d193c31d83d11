"""Compiling and calling."""

from __future__ import annotations

import operator
import re
import warnings
from collections.abc import Iterable
from typing import Any, Literal

from . import _core
from ._arguments import Argument, current_stream, export, gpu_of, map_options, tensor_in
from ._counters import Counters, Counts
from ._errors import KernelWarning
from ._module import Arch, Function, Module


class Executable:
    """A compiled module on a device. Call it, or `executable[name]` if it exports several."""

    def __init__(self, program: _core.Program, gpu: int | None, exports: list[str]) -> None:
        self._program = program
        self._gpu = gpu
        self._parameters = {symbol: program.parameters(symbol) for symbol in exports}

    @property
    def device(self) -> str:
        """Where it runs, such as "the simulator (Simulated B200, sm_100a)"."""
        return self._program.device()

    @property
    def module(self) -> Module:
        """With its device code, so that it can be saved, and later compiled without NVRTC."""
        return Module(self._program.module())

    def inspect_source(self, kind: Literal["cuda", "ptx"] = "cuda") -> str:
        """The device code."""
        if kind not in ("cuda", "ptx"):
            raise ValueError(f'the kind of source is "cuda" or "ptx", not {kind!r}')
        return self._program.source(kind == "ptx")

    def __getitem__(self, symbol: str) -> Executable:
        if symbol not in self._parameters:
            raise KeyError(symbol)
        return Executable(self._program, self._gpu, [symbol])

    def __call__(self, /, *arguments: Argument, **named: Argument | None) -> Any:
        """Gives None, the returned number, or a tuple of them. Other threads run meanwhile.

        Two keywords are options, unless the function has a parameter of that name which is not
        given by position. `seed` picks the simulator's schedule for this call. `stream` is a CUDA
        stream's handle: by default PyTorch's current stream if a CUDA tensor of PyTorch is passed,
        and else CUDA's default stream.
        """
        return self._call(arguments, named, count=False)[0]

    def count(self, /, *arguments: Argument, **named: Argument | None) -> Counters:
        """Calls it in the same way, and gives what the simulator counted."""
        returned, lines = self._call(arguments, named, count=True)
        totals = {name: sum(vars(it)[name] for it in lines.values()) for name in vars(Counts())}
        return Counters(**totals, lines=lines, returned=returned)

    def _only_function(self) -> tuple[str, list[str]]:
        """Its symbol, and the names of its parameters."""
        if len(self._parameters) != 1:
            raise TypeError(f"pick a function by name: the module exports {list(self._parameters)}")
        return next(iter(self._parameters.items()))

    def _call(
        self, positional: tuple[Argument, ...], named: dict[str, Any], *, count: bool
    ) -> tuple[Any, dict[tuple[str, int], Counts]]:
        symbol, names = self._only_function()
        arguments = _bind(symbol, names, positional, named)
        stream, seed = named.get("stream"), named.get("seed")
        if seed is not None:
            _check_seed(seed)
        values = [tensor_in(argument) for argument in arguments]
        if stream is None:
            stream = current_stream(values)

        exported = []
        for name, argument in zip(names, values, strict=True):
            if (gpu := gpu_of(argument)) not in (None, self._gpu):
                here = self.device if self._gpu is None else f"cuda:{self._gpu}"
                raise ValueError(f"`{name}` is on cuda:{gpu}, but `{symbol}` runs on {here}")
            exported.append(export(name, argument, stream))

        maps = [map_options(argument) for argument in arguments]
        numbers, found, counted = self._program.call(symbol, exported, maps, stream, seed, count)
        for text in found:
            warnings.warn(text.rstrip(), KernelWarning, stacklevel=3)
        returned = tuple(numbers) if len(numbers) > 1 else numbers[0] if numbers else None
        return returned, {(file, line): Counts(*counts) for file, line, counts in counted}

    def __repr__(self) -> str:
        return f"<flatir.Executable {', '.join(self._parameters)} on {self.device}>"


def _bind(
    symbol: str, names: list[str], positional: tuple[Argument, ...], named: dict[str, Any]
) -> tuple[Argument, ...]:
    """The arguments in order. It takes them out of `named`, which then has only options."""
    if len(positional) == len(names) and not named:
        return positional
    signature = f"{symbol}({', '.join(names)})"
    rest = names[len(positional) :]
    for name in named:
        if name not in (*rest, "seed", "stream"):
            problem = "is given two values for" if name in names else "has no parameter"
            raise TypeError(f"{signature} {problem} `{name}`")
    missing = [f"`{name}`" for name in rest if name not in named]
    if missing or len(positional) > len(names):
        given = len(positional) + len(rest) - len(missing)
        lack = f", and lacks {', '.join(missing)}" if missing else ""
        raise TypeError(f"{signature} is given {given} arguments{lack}")
    return *positional, *(named.pop(name) for name in rest)


def _check_seed(seed: int) -> None:
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")


def _names(option: str, names: Iterable[str]) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{option} is a list of names, not one name")
    return list(names)


def compile(
    code: Module | Function,
    *,
    arch: Arch | None = None,
    device: str = "auto",
    check: bool = False,
    fast_math: bool = False,
    max_steps: int | None = None,
    allow: Iterable[str] = (),
    deny: Iterable[str] = (),
    seed: int = 0,
    seeds: int | None = None,
) -> Executable:
    """Compiles for a device: "sim", "cuda", "cuda:N", or "auto" for a GPU if one can run the code.

    `arch` is by default the card's, or the oldest that the kernels allow. `check` runs on the
    simulator with its checks for the script's rules, races and ordering. `max_steps` stops an
    endless loop.

    `allow` leaves out the findings of those names or kinds, and `deny` makes them errors. `seed`
    picks the simulator's schedule. With `seeds`, each call checks that many schedules from `seed`
    on, and leaves the results of the first. `deny` and `seeds` imply `check`.
    """
    if not re.fullmatch(r"auto|sim|cuda(:\d{1,4})?", device):
        raise ValueError(f'a device is "auto", "sim", "cuda" or "cuda:N", not {device!r}')
    if max_steps is not None and not 0 < max_steps < 2**64:
        raise ValueError(f"max_steps must be a positive count, not {max_steps}")
    _check_seed(seed)
    if seeds is not None and not 0 < seeds < 2**32:
        raise ValueError(f"seeds must be a positive count, not {seeds}")
    denied = _names("deny", deny)
    checking = (_names("allow", allow), denied, seed, seeds or 0)
    check = check or bool(denied) or seeds is not None
    choice, _, number = device.partition(":")
    ordinal = int(number or 0)
    program = _core.Program(
        code._handle, arch, choice, ordinal, check, fast_math, max_steps or 0, checking
    )
    return Executable(program, ordinal if program.on_gpu() else None, program.exports())

"""What a case is, and what it can do: make inputs, call the kernel, and judge its outputs."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import tirx_corpus
from sim_findings import Finding

from .function import Function, Parameter, functions_of
from .sides import Failure, Sides, memory_of
from .values import Argument, Array, Shape, bytes_of, exact, f32, owner, rounding_error

__all__ = ["CASES", "Case", "Failure", "Run", "case"]

Body: TypeAlias = Callable[["Run"], None]


@dataclass(frozen=True)
class Case:
    kernel: str
    # Changes to the first of the package's own configurations.
    settings: dict[str, Any]
    body: Body


CASES: list[Case] = []


def case(kernel: str, **settings: Any) -> Callable[[Body], Body]:
    def add(body: Body) -> Body:
        CASES.append(Case(kernel, settings, body))
        return body

    return add


def fitted(parameter: Parameter, value: Argument) -> Argument:
    """The same memory, with the element type and the rank that the parameter has."""
    if not isinstance(value, np.ndarray):
        return value
    assert value.flags.c_contiguous and value.nbytes == owner(value).nbytes, parameter.name
    return (value.reshape(-1) if parameter.rank == 1 else value).view(parameter.dtype)


class Run:
    def __init__(self, case: Case, flatir: Path, folder: Path, compare: bool, seeds: int) -> None:
        self.kernel = case.kernel
        self.settings = tirx_corpus.configurations(case.kernel)[0] | case.settings
        self.random = np.random.default_rng(0)
        # Where flatir's result is not TVM's. The case goes on with TVM's.
        self.differences: list[str] = []
        # What the checker finds on either side.
        self.findings: list[Finding] = []
        self.has_reference = False
        self._flatir, self._folder, self._compare, self._seeds = flatir, folder, compare, seeds
        self._called: set[int] = set()
        # Each array that was passed, and its bytes before its first call.
        self._initial: dict[int, tuple[Array, Array]] = {}
        self._uncompared: list[Array] = []
        self._has_outputs = False

    @cached_property
    def _functions(self) -> list[Function]:
        return functions_of(self.kernel, self.settings)

    def __getitem__(self, settings: str) -> list[Any]:
        """The values of some settings, whose names have spaces between them."""
        return [self.settings[name] for name in settings.split()]

    def normal(self, shape: Shape, dtype: Any, scale: float = 1.0, mean: float = 0.0) -> Array:
        return (self.random.standard_normal(shape, f32) * scale + mean).astype(dtype)

    def uniform(self, shape: Shape, dtype: Any, low: float, high: float) -> Array:
        return self.random.uniform(low, high, shape).astype(dtype)

    def room_for_addresses(self, size: int) -> Array:
        """A workspace that is not compared, since each side has its own device addresses."""
        workspace: Array = np.zeros(size, np.int8)
        self._uncompared.append(workspace)
        return workspace

    def call(self, *leading: Argument, function: int = 0, **named: Argument) -> None:
        """Runs a function both ways, and updates its arrays. It takes the names that it has."""
        called = self._functions[function]
        self._called.add(function)
        values = [*leading, *(named[it.name] for it in called.parameters[len(leading) :])]
        arguments = [fitted(*pair) for pair in zip(called.parameters, values, strict=True)]
        sides = Sides(self._flatir, self._folder / str(function), self._seeds, self.findings)
        sides.folder.mkdir(exist_ok=True)
        theirs = sides.by_tvm(called, arguments)
        try:
            ours = sides.by_flatir(called, arguments) if self._compare else {}
        except Failure as failure:
            self.differences.append(str(failure))
            ours = {}

        named_memory = zip(called.parameters, map(memory_of, arguments), strict=True)
        memories = {
            id(it): (parameter.name, it) for parameter, it in named_memory if it is not None
        }
        for key, (name, memory) in memories.items():
            self._initial.setdefault(key, (memory, bytes_of(memory).copy()))
            bytes_of(memory)[:] = theirs.get(key, bytes_of(memory))
            wrong = np.flatnonzero(ours.get(key, bytes_of(memory)) != bytes_of(memory))
            if wrong.size and key not in map(id, self._uncompared):
                self.differences.append(
                    f"{sides.folder}/run.sh: `{name}` differs from TVM's in {wrong.size} of "
                    f"{memory.nbytes} bytes, first in element {wrong[0] // memory.itemsize}"
                )

    def wrote(self, *outputs: Array) -> None:
        """Demands that views of the arguments be mostly new, finite, and not constant."""
        for index, view in enumerate(outputs):
            memory, initial = self._initial[id(owner(view))]
            offset = view.ctypes.data - memory.ctypes.data
            before = np.ndarray(view.shape, view.dtype, initial, offset, view.strides)
            bits = f"u{view.itemsize}"
            what = f"output {index} of shape {view.shape}"
            if np.mean(before.view(bits) != view.view(bits)) < 0.5:
                raise Failure(f"{what} is mostly unwritten")
            if not np.isfinite(exact(view)).all():
                raise Failure(f"{what} is not finite")
            if view.size > 1 and np.ptp(exact(view)) == 0:
                raise Failure(f"{what} is constant")
        self._has_outputs = True

    def agrees(self, found: Array, expected: Array, error: Array | float = 0.0) -> None:
        """Demands that numbers be within an error of a reference's."""
        assert found.shape == expected.shape, (found.shape, expected.shape)
        wrong = ~(np.abs(exact(found) - expected) <= error)
        if wrong.any():
            first = tuple(int(it) for it in np.argwhere(wrong)[0])
            raise Failure(
                f"{wrong.sum()} of {wrong.size} numbers miss the reference: at {first} is "
                f"{found[first]}, not {expected[first]} within {np.broadcast_to(error, wrong.shape)[first]:.3g}"
            )
        self.has_reference = True

    def matches(self, output: Array, expected: Array, error: Array | float) -> None:
        """The same for an output, which is computed within the error and then rounded once."""
        self.wrote(output)
        self.agrees(
            output, expected, error + rounding_error(np.abs(expected) + error, output.dtype)
        )

    def finish(self) -> None:
        assert self._has_outputs and len(self._called) == len(self._functions), self.kernel

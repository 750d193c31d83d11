# `./x reference` generates this file from the rows of the operators and the built-ins.
# fmt: off
# ruff: noqa
# mypy: ignore-errors

from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

from . import _values as v

class ValueMethods:
    def astype(self, dtype: v.DTypeLike) -> v.Value:
        """Converts the number to a dtype."""

class TensorMethods:
    def local(self, *more: Any, layout: v.Layout | None = None) -> v.Tensor:
        """This thread's own registers of a fragment, as a plain tensor."""
    def ptr_to(self, indices: Any) -> v.Value:
        """A pointer to the element at these indices."""
    def view(self, *more: Any, layout: v.Layout | None = None) -> v.Tensor:
        """The same memory with another shape or layout, or with another dtype."""

class PoolMethods:
    def alloc(self, shape: v.Shape, dtype: v.DTypeLike | None = None, align: v.Constant | None = None, layout: v.Layout | None = None, swizzle: v.Constant | None = None) -> v.Tensor:
        """The next tensor, aligned as its layout needs. `swizzle` is short for that
        `mma_shared_layout`."""
    def commit(self) -> None:
        """Does nothing. Apache TVM ends a pool so."""
    def move_base_to(self, offset: Any) -> None:
        """Places the next tensor at this offset in bytes, so that tensors can share memory."""

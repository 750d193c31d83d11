"""Modules and functions. Both are immutable, and compare by structure."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from . import _core
from ._errors import KernelWarning
from ._tvm import script_of

Arch = Literal["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_100f", "sm_120"]
Path = str | os.PathLike[str]


class _Code:
    """What a module shares with a function, whose handle is a module that holds only it."""

    def __init__(self, handle: _core.Module) -> None:
        self._handle = handle

    def script(self) -> str:
        """A script that parses back to an equal value."""
        return self._handle.script()

    def show(self) -> None:
        """Prints the script."""
        print(self.script(), end="")

    def save(self, path: Path, *, strip: bool = False) -> None:
        """Writes a .ftir file, without source locations if `strip` is set."""
        (self._handle.stripped() if strip else self._handle).save(os.fspath(path))

    def __bytes__(self) -> bytes:
        return self._handle.serialize()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._handle.equals(other._handle)

    def __hash__(self) -> int:
        return hash(self._handle.hash())

    def __repr__(self) -> str:
        return f"<flatir.{type(self).__name__} {', '.join(self._handle.names())}>"

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (type(self), bytes(self))


class Function(_Code):
    """One function, from `module[name]`."""

    @property
    def name(self) -> str:
        return self._handle.names()[0]

    def dump(self, at: str = "", *, hide: Sequence[str] = (), types: bool = False) -> str:
        """The tree, from the node at a path such as "body[0].value"."""
        return self._handle.dump(at, hide, types)

    def with_attr(self, key: str, value: bool | float | str) -> Function:
        """A new function, with the attribute set."""
        return Function(self._handle.with_attr(key, value))


class Module(_Code):
    """Functions by name, from `parse` or `load`."""

    def __getitem__(self, name: str) -> Function:
        if name not in self:
            raise KeyError(name)
        return Function(self._handle.only(name))

    def __contains__(self, name: object) -> bool:
        return name in self._handle.names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.names())

    def __len__(self) -> int:
        return len(self._handle.names())

    def dump(self, *, hide: Sequence[str] = (), types: bool = False) -> str:
        """The tree of every function."""
        return self._handle.dump("", hide, types)

    def check(self) -> None:
        """Raises an `Error` for whatever `flatir check` refuses, such as a call that does not fit."""
        self._handle.check()

    def with_function(self, function: Function) -> Module:
        """A new module, in which `function` is added or replaces the one of its name."""
        return Module(self._handle.with_functions(function._handle))

    def apply(
        self, *passes: str, arch: Arch | None = None, values: Mapping[str, int] | None = None
    ) -> Module:
        """The module after these passes, of which "standard" is the whole lowering.

        `values` holds the shape symbols and scalar parameters that "specialize" fixes.
        """
        return Module(self._handle.run_passes(passes, arch, values or {}))


def _restore(kind: type[_Code], data: bytes) -> _Code:
    return kind(_core.Module.read(data, "<pickle>", "", {}, []))


def _spell(definitions: Mapping[str, object]) -> dict[str, str]:
    return {
        name: repr(value) if isinstance(value, str) else str(value)
        for name, value in definitions.items()
    }


def _folders(include_dirs: Iterable[Path]) -> list[str]:
    if isinstance(include_dirs, (str, os.PathLike)):
        raise TypeError("include_dirs is a list of folders, not one folder")
    return [os.fspath(folder) for folder in include_dirs]


def _with_warnings(handle: _core.Module) -> Module:
    for text in handle.warnings():
        warnings.warn(text.decode(errors="replace").rstrip(), KernelWarning, stacklevel=3)
    return Module(handle)


def parse(
    source: str | bytes,
    factory: str = "",
    /,
    *,
    include_dirs: Iterable[Path] = (),
    **definitions: object,
) -> Module:
    """Reads a script, which is never run as Python, or the bytes of a packed module.

    `factory` picks one if the script has several. `definitions` are its arguments, or new values
    for top-level constants. Its imports are sought only in `include_dirs`.
    """
    data = source.encode() if isinstance(source, str) else source
    return _with_warnings(
        _core.Module.read(data, "<script>", factory, _spell(definitions), _folders(include_dirs))
    )


def load(
    path: Path, factory: str = "", /, *, include_dirs: Iterable[Path] = (), **definitions: object
) -> Module:
    """As `parse`, from a file, beside which imports are sought first.

    A packed module is mapped, and verified one function at a time.
    """
    path = os.fspath(path)
    name = os.path.basename(path)
    return _with_warnings(
        _core.Module.load(path, name, factory, _spell(definitions), _folders(include_dirs))
    )


def from_tvm(code: object, /) -> Module:
    """Takes a function or a module of Apache TVM 0.26 or 0.27, or of apache-tvm-tirx.

    It keeps what TVM's printout loses: that a tensor of one element is shared, and the types of
    shape symbols.
    """
    return _with_warnings(_core.Module.read(script_of(code).encode(), "<tvm>", "", {}, []))


def passes() -> dict[str, str]:
    """What each pass does, by the name that `Module.apply` takes."""
    return _core.passes()

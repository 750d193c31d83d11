"""Diagnostics as exceptions and warnings."""

import builtins
import functools


class Error(Exception):
    """A diagnostic, as the command line would print it.

    A failed assertion is also an instance of the built-in exception that it names, such as
    ValueError.
    """

    code = ""
    """Such as "E0401"."""
    kind = ""
    """The error kind of a failed assertion, and else empty."""

    def __str__(self) -> str:
        # KeyError's own would put the text in quotes.
        return Exception.__str__(self)

    def __reduce__(self) -> tuple[object, ...]:
        return error_for, (self.code, self.kind, str(self).encode())


class KernelWarning(UserWarning):
    """Something that reading a script or simulating a kernel found, which is not an error."""


@functools.cache
def _class_for(kind: str) -> type[Error]:
    if not kind:
        return Error
    builtin = getattr(builtins, kind, None)
    named = isinstance(builtin, type) and issubclass(builtin, Exception)
    # These take more than a message.
    plain = named and not kind.startswith("Unicode") and not kind.endswith("Group")
    bases = (Error, builtin) if plain and builtin is not None else (Error,)
    return type(kind.replace("\0", ""), bases, {"kind": kind, "__module__": "flatir"})


def error_for(code: str, kind: str, text: bytes) -> Error:
    error = _class_for(kind)(text.decode(errors="replace").rstrip())
    error.code = code
    return error


Error.__module__ = KernelWarning.__module__ = "flatir"

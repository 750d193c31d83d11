"""Store, lower, run and test GPU kernels written in TIRx, with or without a GPU.

>>> gemm = flatir.compile(flatir.load("gemm.py", M=128, N=128, K=64))
>>> gemm(A, B, D)
"""

from ._core import version as __version__
from ._errors import Error, KernelWarning
from ._executable import Executable, compile
from ._module import Function, Module, load, parse, passes

__all__ = [
    "Error",
    "Executable",
    "Function",
    "KernelWarning",
    "Module",
    "__version__",
    "compile",
    "load",
    "parse",
    "passes",
]

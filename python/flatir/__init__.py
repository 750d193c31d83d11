"""Store, lower, run and test GPU kernels written in TIRx, with or without a GPU.

>>> gemm = flatir.compile(flatir.load("gemm.py", M=128, N=128, K=64))
>>> gemm(A, B, D)
"""

from ._arguments import TensorMap
from ._core import version as __version__
from ._counters import Counters, Counts
from ._errors import Error, KernelWarning
from ._executable import Executable, compile
from ._module import Function, Module, from_tvm, load, parse, passes
from ._torch import custom_op

__all__ = [
    "Counters",
    "Counts",
    "Error",
    "Executable",
    "Function",
    "KernelWarning",
    "Module",
    "TensorMap",
    "__version__",
    "compile",
    "custom_op",
    "from_tvm",
    "load",
    "parse",
    "passes",
]

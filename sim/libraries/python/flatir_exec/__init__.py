"""Adapts Python's GPU libraries to the simulator, each just after the program has imported it.

It needs no flatir package, and imports nothing by itself, so that it adds little to Python's start.
"""

from __future__ import annotations

import importlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# A module, and the function of this package that adapts it.
ADAPTERS = {
    "cuda.bindings.nvrtc": ("line_info", "adapt_nvrtc"),
    "cuda.core": ("line_info", "adapt_cuda_core"),
    "numba.cuda.decorators": ("line_info", "adapt_numba"),
    "torch": ("pytorch", "adapt"),
    "triton._C.libtriton": ("triton", "adapt_cublas"),
    "triton.compiler.compiler": ("triton", "adapt_compiler"),
    "triton.runtime.autotuner": ("triton", "adapt_autotuner"),
    "triton.testing": ("triton", "adapt_timers"),
}

ENVIRONMENT = {
    # Each tensor is then an allocation, with bounds of its own.
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    # NVML would count the real cards.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "0",
    "TRITON_LIBCUDA_PATH": os.environ.get("FLATIR_EXEC", ""),
}


class Finder:
    """Lets the other finders find a module, and has its loader adapt it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        found = (it.find_spec(name, path, target) for it in sys.meta_path if it is not self)
        spec = next(filter(None, found), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_adapt(module: ModuleType) -> None:
            # A loader may serve other modules too, and a module may rename itself.
            is_wanted = module.__name__ == name
            load(module)
            if is_wanted:
                file, function = ADAPTERS[name]
                getattr(importlib.import_module(f"{__name__}.{file}"), function)(module)

        spec.loader.exec_module = load_and_adapt  # type: ignore[method-assign]
        return spec


def install() -> None:
    os.environ.update(ENVIRONMENT)
    sys.meta_path.insert(0, Finder())

"""Triton. Nothing here changes what it compiles or caches, which a real card may use later."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from . import driver

DTYPES = {
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
}


def parameters_in(ttgir: str) -> list[tuple[str, str]]:
    """In Triton's IR, constants are gone and tuples are flat, as they are in the PTX."""
    head = re.search(r"tt\.func public .*", ttgir)
    found = re.findall(r"%([\w.$-]+): (?:!tt\.ptr<(\w+))?", head[0] if head else "")
    # Without line information, the parameters only have numbers.
    named = [(name, DTYPES.get(pointee, "")) for name, pointee in found]
    return [] if named and named[0][0] == "arg0" else named


def adapt_compiler(module: Any) -> None:
    """Loads the PTX in place of the cubin, and says what its parameters are called."""
    load = module.CompiledKernel._init_handles

    @functools.wraps(load)
    def load_ptx(self: Any) -> None:
        if self.module is not None or "ptx" not in self.asm:
            return
        cubin, self.kernel = self.kernel, self.asm["ptx"].encode()
        try:
            load(self)
        finally:
            self.kernel = cubin
        driver.describe_parameters(self.function, parameters_in(self.asm.get("ttgir", "")))

    module.CompiledKernel._init_handles = load_ptx


def adapt_autotuner(module: Any) -> None:
    """Takes the first configuration that fits the card."""
    tuner = module.Autotuner
    prune, bench = tuner.prune_configs, tuner._bench

    def prune_configs(self: Any, keywords: dict[str, Any]) -> Any:
        self.cache_results = self._has_chosen = False
        return prune(self, keywords)

    def try_once(self: Any, *arguments: Any, **keywords: Any) -> list[float]:
        if not self._has_chosen:
            # Triton catches what a configuration that does not fit raises.
            def run(call: Callable[[], None], **_: Any) -> None:
                call()
                self._has_chosen = True

            self.do_bench = run
            bench(self, *arguments, **keywords)
            if self._has_chosen:
                # It only has to sort before the others.
                return [math.inf] * 2
        return [math.inf] * 3

    tuner.prune_configs, tuner._bench = prune_configs, try_once


def adapt_timers(module: Any) -> None:
    """A benchmark runs its function once, and takes infinitely long."""

    def do_bench(
        fn: Callable[[], object],
        *_: object,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        **__: object,
    ) -> float | list[float]:
        fn()
        if quantiles is not None and len(quantiles) > 1:
            return [math.inf] * len(quantiles)
        return [math.inf] if return_mode == "all" else math.inf

    module.do_bench = module.do_bench_cudagraph = do_bench


class CublasLt:
    """Triton's tests and tutorials take their reference products from this class."""

    def __init__(self, workspace: Any) -> None:
        pass

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        out.copy_(a.float() @ b.float().T)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"`flatir exec` does not serve cuBLAS's {name}; use PyTorch's product")


def adapt_cublas(module: Any) -> None:
    module.nvidia.cublas.CublasLt = CublasLt

"""The production kernels of the package tirx-kernels, and what Apache TVM makes of them."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import hashlib
import importlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock, patch

import tvm
from tvm.support import nvcc
from tvm.tirx.build import codegen_build, split_host_device_mods

ARCH = "sm_100a"
TARGET = tvm.target.Target({"kind": "cuda", "arch": ARCH}, host="llvm")
CACHE = Path(sys.prefix) / "nvrtc-cache"

# The package needs these only for its own references, and asks a card for the rest.
for absent in ("torch", "torch.nn", "torch.nn.functional", "triton", "deep_gemm", "flashinfer"):
    sys.modules[absent] = MagicMock(name=absent)
os.environ["TIRX_PREPARE_CUDA_ARCH"] = ARCH
os.environ.setdefault("TIRX_PREPARE_NUM_SMS", "148")
os.environ.setdefault("TIRX_DEEPGEMM_NUM_SMS_OVERRIDE", "148")
registry = importlib.import_module("tirx_kernels.registry")
# TVM would run NVRTC while it generates code. Here that is a step of its own.
tvm.register_global_func("tvm_callback_cuda_compile", lambda *_: bytearray(b"/"), override=True)


def names() -> list[str]:
    return sorted(registry.kernel_index())


def source_of(name: str) -> ModuleType:
    module: ModuleType = registry.load_kernel(name, strict=True)
    return module


def configurations(name: str) -> list[dict[str, Any]]:
    return [
        {key: value for key, value in row.items() if key != "label"}
        for row in source_of(name).CONFIGS
    ]


def functions_in(made: Any) -> Iterator[Any]:
    """A factory may give a function, a module, or any nesting of them."""
    if isinstance(made, tvm.tirx.PrimFunc):
        yield made
    elif isinstance(made, tvm.IRModule):
        yield from functions_in(list(made.functions.values()))
    elif isinstance(made, Mapping):
        yield from functions_in(list(made.values()))
    elif isinstance(made, list | tuple):
        for each in made:
            yield from functions_in(each)
    elif hasattr(made, "func"):
        yield made.func


def build(name: str, configuration: dict[str, Any]) -> list[Any]:
    """The kernel's functions, as TVM has them before any lowering."""
    # The package would trace every line of Python to record source spans, which printouts lack.
    with patch("sys.settrace"):
        return list(functions_in(source_of(name).get_kernel(**configuration)))


@dataclass(frozen=True)
class Lowered:
    host: Any
    device: Any
    cuda: str


def lower(function: Any) -> Lowered:
    with TARGET:
        module = tvm.tirx.transform.BindTarget(TARGET)(tvm.IRModule({"main": function}))
        pipeline, _, finish_device = tvm.tirx.get_tir_pipeline("tirx")
        host, devices = split_host_device_mods(pipeline(module))
        ((target, device),) = devices.items()
        return Lowered(
            host, device, codegen_build(finish_device()(device), target).inspect_source()
        )


def compile_cuda(cuda: str) -> bytes:
    """The PTX that TVM gets from NVRTC with its own flags, fast math among them."""
    kept = CACHE / f"{hashlib.sha256(cuda.encode()).hexdigest()}.ptx"
    if not kept.exists():
        ptx = nvcc.compile_cuda(cuda, target_format="ptx", arch=ARCH, compiler="nvrtc")
        CACHE.mkdir(exist_ok=True)
        kept.write_bytes(ptx.rstrip(b"\0"))
    return kept.read_bytes()


@dataclass(frozen=True)
class Sample:
    """One function of a kernel, in one configuration."""

    kernel: str
    configuration: int
    part: int
    printout: str
    # As `tvm.ir.save_json` gives it.
    saved: str

    def __str__(self) -> str:
        return f"{self.kernel}[{self.configuration}].{self.part}"

    def function(self) -> Any:
        return tvm.ir.load_json(self.saved)


def samples(name: str, configuration: int) -> list[Sample]:
    """None if the package cannot build it without PyTorch, a card or several of them."""
    kept = CACHE / f"{name}.{configuration}.json"
    if not kept.exists():
        try:
            functions = build(name, configurations(name)[configuration])
        except Exception:  # noqa: BLE001 (each kernel fails in a way of its own)
            functions = []
        CACHE.mkdir(exist_ok=True)
        kept.write_text(json.dumps([[it.script(), tvm.ir.save_json(it)] for it in functions]))
    parts = enumerate(json.loads(kept.read_text()))
    return [Sample(name, configuration, part, *texts) for part, texts in parts]


def other_samples(name: str) -> list[Sample]:
    """Of the last configuration that builds, unless that is the first."""
    for configuration in reversed(range(1, len(configurations(name)))):
        if found := samples(name, configuration):
            return found
    return []

"""What TVM makes of a kernel's functions. Tracing and lowering are slow, so this is cached."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import hashlib
import pickle
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import tirx_corpus
import tvm


@dataclass(frozen=True)
class Parameter:
    name: str
    # Of a scalar, or of a tensor's elements. Empty for a tensor map.
    dtype: str
    # None for a scalar or a tensor map.
    rank: int | None = None


@dataclass(frozen=True)
class Function:
    printout: str
    parameters: list[Parameter]
    # The module of the host function, as JSON.
    host: str
    cuda: str
    kernel_name: str
    kernel_parameters: list[Parameter]
    # What the host function passes after the kernel's arguments, such as "blockIdx.x".
    launch_tags: list[str]


def parameter(variable: Any) -> Parameter:
    kind = variable.ty
    if isinstance(kind, tvm.ir.PrimType):
        return Parameter(variable.name, str(kind.dtype))
    if hasattr(kind, "shape"):
        return Parameter(variable.name, str(kind.dtype), len(kind.shape))
    return Parameter(variable.name, "")


def describe(function: Any) -> Function:
    lowered = tirx_corpus.lower(function)
    ((name, kernel),) = lowered.device.functions.items()
    return Function(
        printout=function.script(),
        parameters=[parameter(it) for it in function.params],
        host=tvm.ir.save_json(lowered.host),
        cuda=lowered.cuda,
        kernel_name=name.name_hint,
        kernel_parameters=[parameter(it) for it in kernel.params],
        launch_tags=[str(tag) for tag in kernel.attrs["tirx.kernel_launch_params"]],
    )


def functions_of(kernel: str, settings: dict[str, Any]) -> list[Function]:
    key = repr((kernel, settings, version("apache-tvm"), version("tirx-kernels")))
    kept = tirx_corpus.CACHE / f"{hashlib.sha256(key.encode()).hexdigest()}.functions"
    if not kept.exists():
        made = [describe(it) for it in tirx_corpus.build(kernel, settings)]
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(pickle.dumps(made))
    functions: list[Function] = pickle.loads(kept.read_bytes())
    return functions

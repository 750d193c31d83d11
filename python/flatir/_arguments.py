"""From Python's numbers and any library's tensors to what the runtime takes."""

import numbers
import operator
import sys
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, SupportsFloat

_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13
_DLPACK_VERSION = (1, 0)
# DLPack reserves 0, and calls CUDA's default stream 1.
_DLPACK_DEFAULT_STREAM = 1
# NumPy cannot export the types of ml_dtypes, so those that flatir has travel as unsigned integers.
_FOREIGN_TO_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")


class Tensor(Protocol):
    """Anything that exports DLPack, such as a NumPy array or a PyTorch tensor."""

    def __dlpack__(self, *, stream: Any = ...) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


@dataclass(frozen=True)
class TensorMap:
    """The argument for a `T.TensorMap()` parameter. Each list starts at the outermost dimension.

    `box` is what one copy moves. `shape`, `strides` and `type` are by default the tensor's own.
    `swizzle`, `atom`, `strides` and `offset` count bytes, and the last dimension has no stride.
    """

    tensor: Tensor
    box: Sequence[int]
    _: KW_ONLY
    swizzle: int = 0
    atom: int = 16
    type: str = ""
    shape: Sequence[int] = ()
    strides: Sequence[int] = ()
    offset: int = 0
    steps: Sequence[int] = ()
    fill: Literal["zero", "nan"] = "zero"

    def _options(self) -> str:
        """As the command line spells them."""
        lists = {key: getattr(self, key) for key in ("box", "shape", "strides", "steps")}
        given = {key: "x".join(map(str, numbers)) for key, numbers in lists.items()}
        given |= {
            key: str(getattr(self, key)) for key in ("swizzle", "atom", "type", "offset", "fill")
        }
        return ",".join(f"{key}={value}" for key, value in given.items() if value)


Argument = Tensor | TensorMap | SupportsFloat


def tensor_in(argument: Argument) -> Any:
    """The tensor of a tensor map, and any other argument as it is."""
    return argument.tensor if isinstance(argument, TensorMap) else argument


def map_options(argument: Argument) -> str:
    """Empty unless it is a tensor map."""
    return argument._options() if isinstance(argument, TensorMap) else ""


def _device_of(argument: Any) -> tuple[int | None, int]:
    return argument.__dlpack_device__() if hasattr(argument, "__dlpack_device__") else (None, 0)


def gpu_of(argument: Any) -> int | None:
    """The ordinal of the GPU that holds a tensor. Managed memory belongs to none."""
    kind, ordinal = _device_of(argument)
    return int(ordinal) if kind == _DLPACK_CUDA else None


def current_stream(arguments: Iterable[object]) -> int:
    """PyTorch's current stream if one of its CUDA tensors is among them, and else the default."""
    torch = sys.modules.get("torch")
    for argument in arguments:
        if torch and isinstance(argument, torch.Tensor) and argument.is_cuda:
            return int(torch.cuda.current_stream(argument.device).cuda_stream)
    return 0


def export(name: str, argument: Any, stream: int) -> float | tuple[object, str]:
    """A number, or a capsule and the dtype to read it as. Nothing is copied."""
    numpy = sys.modules.get("numpy")
    # In newer releases, NumPy's scalars export DLPack too.
    if not hasattr(argument, "__dlpack__") or (numpy and isinstance(argument, numpy.generic)):
        return _number(name, argument)
    dtype = getattr(getattr(argument, "dtype", None), "name", "")
    in_numpy = numpy is not None and isinstance(argument, numpy.ndarray)
    try:
        if in_numpy and dtype in _FOREIGN_TO_NUMPY:
            return _capsule(argument.view(f"u{argument.itemsize}")), dtype
        # NumPy has no streams, even for managed memory that it has imported.
        if in_numpy or _device_of(argument)[0] not in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED):
            return _capsule(argument), ""
        # The producer makes this stream wait for whatever is still writing the tensor.
        return _capsule(argument, stream=stream or _DLPACK_DEFAULT_STREAM), ""
    except BufferError as refusal:
        raise BufferError(f"`{name}` cannot be shared: {refusal}") from None


def _capsule(tensor: Any, **stream: int) -> object:
    # Only a versioned capsule can say that its tensor is read-only. Older producers know no versions.
    try:
        return tensor.__dlpack__(max_version=_DLPACK_VERSION, **stream)
    except TypeError:
        return tensor.__dlpack__(**stream)


def _number(name: str, argument: Any) -> float:
    # NumPy's scalars, of which its bool is no `numbers.Number`.
    value = argument.item() if hasattr(argument, "item") else argument
    if isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral) and -(2**63) <= operator.index(value) < 2**64:
        return operator.index(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"`{name}` must be a number or a DLPack tensor, not {type(argument).__name__}")

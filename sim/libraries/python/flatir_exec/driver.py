"""What the adapters need of our libcuda, whose own additions are in extensions.h."""

import ctypes
from collections.abc import Iterable

_library = ctypes.CDLL("libcuda.so.1")
_library.flatirHostPointer.restype = ctypes.c_void_p


def _check(status: int) -> None:
    if status != 0:
        text = ctypes.c_char_p()
        _library.cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"CUDA error: {(text.value or b'').decode()}")


def host_pointer(address: int) -> int:
    return int(_library.flatirHostPointer(ctypes.c_uint64(address)) or 0)


def queue_work(name: str, stream: int, ranges: Iterable[tuple[int, int, bool]]) -> None:
    """Each range is an address, a size, and whether it is written."""
    words = [word for triple in ranges for word in triple]
    array = (ctypes.c_uint64 * len(words))(*words)
    count = ctypes.c_size_t(len(words) // 3)
    _check(_library.flatirQueueWork(name.encode(), ctypes.c_void_p(stream), array, count))


def copy(target: int, source: int, size: int, stream: int) -> None:
    words = map(ctypes.c_uint64, (target, source, size, stream))
    _check(_library.cuMemcpyAsync(*words))


def synchronize(stream: int) -> None:
    _check(_library.cuStreamSynchronize(ctypes.c_void_p(stream)))


def free_without_waiting() -> None:
    _library.flatirFreeWithoutWaiting()


def describe_parameters(function: int, parameters: Iterable[tuple[str, str]]) -> None:
    """Each is a name, and the dtype that it points to or ""."""
    text = "".join(f"{name} {dtype}\n" for name, dtype in parameters)
    _library.flatirDescribeParameters(ctypes.c_void_p(function), text.encode())

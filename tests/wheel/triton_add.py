"""A Triton program for `flatir exec`. It takes its memory from the driver, to spare PyTorch's 5 GB."""

import ctypes

import numpy as np
import triton
import triton.language as tl

COUNT = 1000


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x_ptr + at, at < n) + tl.load(y_ptr + at, at < n)
    tl.store(out_ptr + at, total, at < n)


class Managed:
    dtype = tl.float32

    def __init__(self, values):
        pointer = ctypes.POINTER(ctypes.c_float)()
        assert cuda.cuMemAllocManaged(ctypes.byref(pointer), ctypes.c_size_t(4 * COUNT), 1) == 0
        self.array = np.ctypeslib.as_array(pointer, (COUNT,))
        self.array[:] = values

    def data_ptr(self):
        return self.array.ctypes.data


cuda = ctypes.CDLL("libcuda.so.1")
triton.runtime.driver.active.set_current_device(0)
x, y = np.random.default_rng(0).standard_normal((2, COUNT), np.float32)
out = Managed(np.nan)
add[(4,)](Managed(x), Managed(y), out, COUNT, BLOCK=256)
assert cuda.cuCtxSynchronize() == 0
np.testing.assert_array_equal(out.array, x + y)
print("the sums are right")

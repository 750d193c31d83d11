"""Triton kernels for the tests beside this file. Those that a comment marks are wrong."""

import triton
import triton.language as tl


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x_ptr + at, at < n) + tl.load(y_ptr + at, at < n)
    tl.store(out_ptr + at, total, at < n)


@triton.jit
def add_total(x_ptr, COUNT: tl.constexpr):
    at = x_ptr + tl.arange(0, COUNT)
    x = tl.load(at)
    tl.store(at, x + tl.sum(x))


@triton.jit
def unmasked(out_ptr, BLOCK: tl.constexpr):
    tl.store(out_ptr + tl.arange(0, BLOCK), 1.0)  # past the end


@triton.jit
def last_wins(x_ptr, total_ptr):
    tl.store(total_ptr + 3, tl.load(x_ptr + tl.program_id(0)))  # every block stores


@triton.autotune(
    [
        # No card has this much shared memory.
        triton.Config({"BLOCK": 64, "DEPTH": 64}, num_stages=40),
        triton.Config({"BLOCK": 64, "DEPTH": 32}, num_stages=2),
        triton.Config({"BLOCK": 32, "DEPTH": 32}, num_stages=2),
    ],
    key=["n"],
)
@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, n, BLOCK: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, n, DEPTH):
        k = start + tl.arange(0, DEPTH)
        a = tl.load(a_ptr + rows * n + k[None, :])
        total = tl.dot(a, tl.load(b_ptr + k[:, None] * n + columns), total)
    tl.store(c_ptr + rows * n + columns, total)

"""Small kernels that Triton compiles, with no GPU, for each architecture."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from sim_case import Argument, Array, Case, TensorMap, small_integers
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TYPE_NAMES = {
    "float32": "fp32",
    "float16": "fp16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "int32": "i32",
    "int8": "i8",
    "uint8": "u8",
    "float64": "fp64",
}


@triton.jit
def elementwise_kernel(
    x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.tensor, block: tl.constexpr
) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    a = tl.load(x + at, at < n)
    b = tl.load(y + at, at < n).to(tl.float32)
    value = tl.where(a > 0, tl.sqrt(tl.abs(a)), tl.sigmoid(a)) * b + (at // 7 % 5).to(tl.float32)
    tl.store(out + at, value.to(tl.bfloat16), at < n)


@triton.jit
def softmax_kernel(x: tl.tensor, out: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    at = tl.arange(0, block)
    row = tl.load(x + tl.program_id(0) * n + at, at < n, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * n + at, weights / tl.sum(weights), at < n)


@triton.jit
def scatter_add_kernel(
    keys: tl.tensor, values: tl.tensor, out: tl.tensor, n: tl.tensor, block: tl.constexpr
) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.atomic_add(out + tl.load(keys + at, at < n), tl.load(values + at, at < n), at < n)


@triton.jit
def locked_sum_kernel(
    values: tl.tensor, lock: tl.tensor, out: tl.tensor, block: tl.constexpr
) -> None:
    at = tl.arange(0, block)
    prefix = tl.cumsum(tl.load(values + tl.program_id(0) * block + at))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out + at, tl.load(out + at) + prefix)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def matmul_kernel(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    mn_major: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * tile[0] + tl.arange(0, tile[0]))[:, None]
    columns = (tl.program_id(1) * tile[1] + tl.arange(0, tile[1]))[None, :]
    total = tl.zeros((tile[0], tile[1]), tl.float32)
    for start in range(0, k, tile[2]):
        ks = start + tl.arange(0, tile[2])
        a_at = ks[None, :] * m + rows if mn_major[0] else rows * k + ks[None, :]
        b_at = ks[:, None] * n + columns if mn_major[1] else columns * k + ks[:, None]
        x = tl.load(a + a_at, (rows < m) & (ks[None, :] < k), 0.0)
        y = tl.load(b + b_at, (columns < n) & (ks[:, None] < k), 0.0)
        total = tl.dot(x, y, total)
    tl.store(d + rows * n + columns, total.to(d.dtype.element_ty), (rows < m) & (columns < n))


@triton.jit
def tma_matmul_kernel(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    mn_major: tl.constexpr,
    split: tl.constexpr,
) -> None:
    row = tl.program_id(0) * tile[0]
    column = tl.program_id(1) * tile[1]
    total = tl.zeros((tile[0], tile[1]), tl.float32)
    for start in tl.range(0, k, tile[2], warp_specialize=split):
        x = a.load([start, row]).T if mn_major[0] else a.load([row, start])
        y = b.load([start, column]) if mn_major[1] else b.load([column, start]).T
        total = tl.dot(x, y, total)
    d.store([row, column], total.to(d.dtype))


@triton.jit
def chained_kernel(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor, rows: tl.constexpr
) -> None:
    at = tl.arange(0, rows)[:, None] * 64 + tl.arange(0, 64)[None, :]
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    first = tl.maximum(tl.dot(tl.load(a + at), tl.load(b + square)), 0).to(tl.float16)
    tl.store(d + at, tl.dot(first, tl.load(c + square)))


@triton.jit
def reverse_kernel(x: tl.tensor, out: tl.tensor) -> None:
    block = x.load([0, 0, 2, tl.program_id(0) * 4, 0])
    out.store([0, 0, 0, (tl.num_programs(0) - 1 - tl.program_id(0)) * 4, 0], block + 1)


@triton.jit
def quantise_kernel(x: tl.tensor, out: tl.tensor, block: tl.constexpr) -> None:
    at = tl.arange(0, block)
    tl.store(out + at, (tl.load(x + at).to(tl.float32) * 0.3).to(out.dtype.element_ty))


@triton.jit
def sort_kernel(x: tl.tensor, out: tl.tensor, rows: tl.constexpr, columns: tl.constexpr) -> None:
    at = tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)[None, :]
    values = tl.load(x + at)
    tl.store(out + at, tl.sort(values) + tl.argmax(values, 1)[:, None])


@triton.jit
def attention_kernel(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, n: tl.tensor
) -> None:
    queries = tl.make_tensor_descriptor(q, [n, 64], [64, 1], [128, 64])
    keys = tl.make_tensor_descriptor(k, [n, 64], [64, 1], [64, 64])
    values = tl.make_tensor_descriptor(v, [n, 64], [64, 1], [64, 64])
    results = tl.make_tensor_descriptor(out, [n, 64], [64, 1], [128, 64])
    top = tl.program_id(0) * 128
    query = queries.load([top, 0])
    peak = tl.full((128,), -1e30, tl.float32)
    weight = tl.zeros((128,), tl.float32)
    total = tl.zeros((128, 64), tl.float32)
    for start in range(0, top + 128, 64):
        is_past = start + tl.arange(0, 64)[None, :] <= top + tl.arange(0, 128)[:, None]
        scores = tl.where(is_past, tl.dot(query, keys.load([start, 0]).T) / 8, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        fade, weights = tl.exp(peak - higher), tl.exp(scores - higher[:, None])
        total = tl.dot(weights.to(tl.float16), values.load([start, 0]), total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(weights, 1)
    results.store([top, 0], total / weight[:, None])


@dataclass(frozen=True)
class Descriptor:
    array: Array
    block: Sequence[int]


def build(
    kernel: Any,
    arch: int,
    grid: Sequence[int],
    values: Sequence[Array | Descriptor | int],
    constants: dict[str, Any],
    **rest: Any,
) -> Case:
    def type_of(value: Array | Descriptor | int) -> str:
        if isinstance(value, Descriptor):
            return f"tensordesc<{TYPE_NAMES[value.array.dtype.name]}{list(value.block)}>"
        return "i32" if isinstance(value, int) else "*" + TYPE_NAMES[value.dtype.name]

    signature = dict(zip(kernel.arg_names, map(type_of, values), strict=False))
    aligned = {
        (at,): [["tt.divisibility", 16]]
        for at, value in enumerate(values)
        if isinstance(value, np.ndarray) or (isinstance(value, int) and value % 16 == 0)
    }
    source = ASTSource(
        kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
    compiled = triton.compile(
        source, target=GPUTarget("cuda", arch, 32), options={"enable_fp_fusion": True}
    )

    # A descriptor is a tensor map, then its shape and strides. Two scratch pointers come last.
    arguments: list[Argument] = []
    maps = iter(compiled.metadata.tensordesc_meta or ())
    for value in values:
        if isinstance(value, Descriptor):
            layout, array = next(maps), value.array
            swizzle = (0, 32, 64, 128)[layout["swizzle"]]
            arguments.append(TensorMap(array, layout["block_size"], swizzle))
            arguments += [f"s32:{extent}" for extent in array.shape]
            arguments += [f"s64:{stride // array.itemsize}" for stride in array.strides]
        else:
            arguments.append(f"s32:{value}" if isinstance(value, int) else value)
    threads = 32 * compiled.metadata.num_warps
    shared = compiled.metadata.shared
    scratch = np.zeros(compiled.metadata.global_scratch_size * math.prod(grid), np.uint8)
    return Case(compiled.asm["ptx"], grid, threads, shared, [*arguments, scratch, "null"], **rest)


def elementwise(arch: int) -> Case:
    x, y = np.random.default_rng(1).standard_normal((2, 3001), np.float32)
    y, out = y.astype(np.float16), np.zeros(x.size, ml_dtypes.bfloat16)
    curve = np.where(x > 0, np.sqrt(np.abs(x)), 1 / (1 + np.exp(-x)))
    expected = curve * y + np.arange(x.size) // 7 % 5
    return build(
        elementwise_kernel,
        arch,
        [3],
        [x, y, out, x.size],
        {"block": 1024},
        output=out,
        expected=expected,
        tolerance=2**-8,
    )


def softmax(arch: int) -> Case:
    x = 4 * np.random.default_rng(2).standard_normal((9, 781), np.float32)
    out, weights = np.zeros_like(x), np.exp(x.astype(np.float64))
    return build(
        softmax_kernel,
        arch,
        [9],
        [x, out, 781],
        {"block": 1024},
        uses=["shfl.sync", "ex2.approx"],
        output=out,
        expected=weights / weights.sum(1, keepdims=True),
        tolerance=1e-5,
    )


def scatter_add(arch: int) -> Case:
    keys = np.random.default_rng(3).integers(0, 50, 5000, np.int32)
    values, out = small_integers([5000], np.float32, 4), np.zeros(50, np.float32)
    return build(
        scatter_add_kernel,
        arch,
        [10],
        [keys, values, out, 5000],
        {"block": 512},
        uses=["atom."],
        output=out,
        expected=np.bincount(keys, values, 50),
    )


def locked_sum(arch: int) -> Case:
    values, out = small_integers([12, 256], np.int32, 5), np.zeros(256, np.int32)
    return build(
        locked_sum_kernel,
        arch,
        [12],
        [values, np.zeros(1, np.int32), out],
        {"block": 256},
        uses=[".cas."],
        output=out,
        expected=values.cumsum(1).sum(0),
    )


def matmul(
    arch: int,
    tile: tuple[int, int, int],
    mn_major: tuple[bool, bool] = (False, False),
    dtype: Any = np.float16,
    tma: bool = False,
    split: bool = False,
) -> Case:
    m, n, k = 208, 144, 272
    a, b = small_integers([m, k], dtype, 6), small_integers([n, k], dtype, 7)
    d = np.zeros((m, n), dtype)
    expected = (a.astype(np.float32) @ b.astype(np.float32).T).astype(dtype)
    grid = [triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1])]
    operands = [
        Descriptor(x.T.copy(), (tile[2], rows)) if transposed else Descriptor(x, (rows, tile[2]))
        for x, rows, transposed in zip((a, b), tile, mn_major, strict=False)
    ]
    constants: dict[str, Any] = {"tile": tile, "mn_major": mn_major}
    uses = [{80: "mma.sync", 90: "wgmma.mma_async", 100: "tcgen05.mma"}[arch]]
    outcome = {"output": d, "expected": expected}
    if tma:
        uses += ["cp.async.bulk.tensor", *(["setmaxnreg"] if split else [])]
        return build(
            tma_matmul_kernel,
            arch,
            grid,
            [*operands, Descriptor(d, tile[:2]), k],
            constants | {"split": split},
            uses=uses,
            **outcome,
        )
    return build(
        matmul_kernel,
        arch,
        grid,
        [operands[0].array, operands[1].array, d, m, n, k],
        constants,
        uses=[*uses, "cp.async"],
        **outcome,
    )


def chained(arch: int, rows: int) -> Case:
    """The second product takes A from registers, or from tensor memory."""
    a = small_integers([rows, 64], np.float16, 8)
    b, c = small_integers([64, 64], np.float16, 9), small_integers([64, 64], np.float16, 10)
    d = np.zeros((rows, 64), np.float32)
    expected = np.maximum(a.astype(np.float32) @ b, 0) @ c
    return build(
        chained_kernel,
        arch,
        [1],
        [a, b, c, d],
        {"rows": rows},
        uses=["tcgen05.st"] if arch == 100 else [],
        output=d,
        expected=expected,
    )


def five_dimensions(arch: int) -> Case:
    x = small_integers([2, 2, 3, 8, 24], np.float32, 11)
    out, block = np.zeros_like(x), (2, 2, 2, 4, 32)
    expected = np.zeros_like(x)
    expected[:, :, 0] = np.roll(x[:, :, 2], 4, axis=2) + 1
    expected[:, :, 1] = 1
    return build(
        reverse_kernel,
        arch,
        [2],
        [Descriptor(x, block), Descriptor(out, block)],
        {},
        uses=["tensor.5d"],
        output=out,
        expected=expected,
    )


def quantise(arch: int, source: Any, target: Any) -> Case:
    """Every number of one 8-bit format, scaled and rounded to the other, which saturates."""
    x = np.arange(256, dtype=np.uint8).view(source)
    x[np.isnan(x)] = 0
    out, limit = np.zeros(256, target), float(ml_dtypes.finfo(target).max)
    expected = (x.astype(np.float32) * np.float32(0.3)).clip(-limit, limit).astype(target)
    return build(
        quantise_kernel,
        arch,
        [1],
        [x, out],
        {"block": 256},
        uses=["e4m3x2", "e5m2x2"],
        output=out,
        expected=expected,
    )


def sort(arch: int) -> Case:
    x = np.random.default_rng(12).permutation(1024).reshape(4, 256).astype(np.int32)
    out, expected = np.zeros_like(x), np.sort(x) + x.argmax(1, keepdims=True)
    constants = {"rows": 4, "columns": 256}
    return build(sort_kernel, arch, [1], [x, out], constants, output=out, expected=expected)


def attention(arch: int) -> Case:
    """Causal, with tensor maps that the kernel makes for itself where the card has TMA."""
    n = 200
    q, k = np.random.default_rng(13).standard_normal((2, n, 64)).astype(np.float16)
    v = np.random.default_rng(14).uniform(1, 2, (n, 64)).astype(np.float16)
    weights = np.tril(np.exp(q.astype(np.float64) @ k.astype(np.float64).T / 8))
    out = np.zeros((n, 64), np.float32)
    return build(
        attention_kernel,
        arch,
        [2],
        [q, k, v, out, n],
        {},
        uses=["tensormap.replace"] if arch >= 90 else [],
        output=out,
        expected=weights @ v / weights.sum(1, keepdims=True),
        # The weights are rounded to float16.
        tolerance=2**-11,
    )


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    layouts = {"K-major": (False, False), "MN-major": (True, True)}
    for arch in (80, 90, 100):
        name = f"triton sm_{arch}"
        for simple in (elementwise, softmax, scatter_add, locked_sum, sort, attention):
            yield f"{name} {simple.__name__}", partial(simple, arch)
        for layout, mn_major in layouts.items():
            # The tile's contiguous extent picks the swizzle: 128, 64 and 32 bytes.
            tiles = [(128, 128, 64), (64, 32, 32), (128, 16, 16)]
            for tile in tiles:
                yield f"{name} matmul {layout} {tile}", partial(matmul, arch, tile, mn_major)
            for tile in tiles if arch >= 90 else []:
                yield (
                    f"{name} TMA matmul bf16 {layout} {tile}",
                    partial(matmul, arch, tile, mn_major, ml_dtypes.bfloat16, tma=True),
                )
        yield (
            f"{name} matmul MN-major unswizzled",
            partial(matmul, arch, (128, 8, 32), (False, True)),
        )
        yield f"{name} matmul tf32", partial(matmul, arch, (64, 64, 32), dtype=np.float32)
        for rows in (64, 128):
            yield f"{name} chained matmuls, {rows} rows", partial(chained, arch, rows)
        if arch >= 90:
            yield f"{name} TMA in five dimensions", partial(five_dimensions, arch)
            e4m3, e5m2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
            yield f"{name} quantise to e4m3", partial(quantise, arch, e5m2, e4m3)
            yield f"{name} quantise to e5m2", partial(quantise, arch, e4m3, e5m2)
    yield (
        "triton sm_100 specialised warps",
        partial(matmul, 100, (128, 128, 64), (False, True), tma=True, split=True),
    )

# Upstream's `T.cuda` helpers that take several statements. `T.cuda.a.b` is `_cuda_a_b` here, with
# upstream's parameters. Those that are one expression are operators, in ir/operators/cuda.cc.


@T.inline
def _at(pointer, dtype, count=1):
    return T.decl_buffer((count,), dtype, data=pointer)


# ---- Descriptors of the tensor cores ----


def _matrix_descriptor(addr, ldo, sdo):
    """The fields that wgmma and tcgen05 share. Each counts units of 16 bytes."""
    start = T.cuda.cvta_generic_to_shared(addr) >> 4
    return T.uint64(start & 0x3FFF) | T.uint64(ldo & 0x3FFF) << 16 | T.uint64(sdo & 0x3FFF) << 32


@T.inline
def _cuda_wgmma_encode_matrix_descriptor(desc, addr, ldo, sdo, swizzle):
    """Writes wgmma's descriptor of a matrix in shared memory. `swizzle` counts none, 32, 64 and 128
    bytes."""
    _at(desc, "uint64")[0] = _matrix_descriptor(addr, ldo, sdo) | (0, 3, 2, 1)[swizzle] << 62


@T.inline
def _cuda_tcgen05_encode_matrix_descriptor(desc, addr, ldo, sdo, swizzle):
    """Writes tcgen05's descriptor of a matrix in shared memory. `swizzle` counts none, 32, 64 and
    128 bytes, and then 128 bytes in pieces of 32."""
    _at(desc, "uint64")[0] = _matrix_descriptor(addr, ldo, sdo) | 1 << 46 | (0, 6, 4, 2, 1)[swizzle] << 61


# For each type of input: the kind of product that takes it, its number there, and its bits.
_INPUTS = {
    "float16": ("f16", 0, 16), "bfloat16": ("bf16", 1, 16), "tf32": ("tf32", 2, 32), "tensor_float32": ("tf32", 2, 32),
    "float8_e4m3fn": ("f8f6f4", 0, 8), "float8_e5m2": ("f8f6f4", 1, 8), "float6_e2m3fn": ("f8f6f4", 3, 6),
    "float6_e3m2fn": ("f8f6f4", 4, 6), "float4_e2m1fn": ("f8f6f4", 5, 4), "uint8": ("i8", 0, 8), "int8": ("i8", 1, 8),
}


def _flag(value, bit):
    return T.uint32(T.bool(value)) << bit


def _instruction_descriptor(a, b, M, N, trans_a, trans_b, neg_a, neg_b, is_sparse):
    """`a` and `b` are rows of _INPUTS."""
    assert M in (64, 128, 256) and N % 8 == 0 and 8 <= N <= 256, "tcgen05.mma has no such shape"
    assert a[0] == b[0], "tcgen05.mma cannot multiply these two types"
    flags = _flag(is_sparse, 2) | _flag(neg_a, 13) | _flag(neg_b, 14) | _flag(trans_a, 15) | _flag(trans_b, 16)
    return flags | (a[1] << 7 | b[1] << 10 | N // 8 << 17 | M // 16 << 24)


@T.inline
def _cuda_tcgen05_encode_instr_descriptor(
    desc, d_dtype, a_dtype, b_dtype, M, N, K, trans_a, trans_b, n_cta_groups=1,
    neg_a=False, neg_b=False, sat_d=False, is_sparse=False,
):
    """Writes the instruction descriptor of a tcgen05 product."""
    a, b = T.meta_var((_INPUTS[a_dtype], _INPUTS[b_dtype]))
    assert K == (256 // max(a[2], 8)) * (2 if is_sparse else 1), "tcgen05.mma has no such K for these types"
    common = _instruction_descriptor(a, b, M, N, trans_a, trans_b, neg_a, neg_b, is_sparse)
    _at(desc, "uint32")[0] = common | _flag(sat_d, 3) | {"float16": 0, "float32": 1, "int32": 2}[d_dtype] << 4


@T.inline
def _cuda_tcgen05_encode_instr_descriptor_block_scaled(
    desc, d_dtype, a_dtype, b_dtype, sfa_dtype, sfb_dtype, sfa_tmem_addr, sfb_tmem_addr, M, N, K,
    trans_a, trans_b, n_cta_groups=1, neg_a=False, neg_b=False, is_sparse=False,
):
    """Writes the instruction descriptor of a tcgen05 product with scales."""
    assert d_dtype == "float32" and sfa_dtype == sfb_dtype, "a scaled product gives float32, and has one type of scale"
    # Two 4-bit inputs make one of the mxf4 kinds, which number that type otherwise.
    is_packed = T.meta_var(a_dtype == b_dtype == "float4_e2m1fn")
    a, b = T.meta_var((("mxf4", 1, 4), ("mxf4", 1, 4)) if is_packed else (_INPUTS[a_dtype], _INPUTS[b_dtype]))
    assert K == (64 if is_packed else 32) * (2 if is_sparse else 1) or (is_packed and K == 96), "tcgen05.mma has no such K for these types"
    common = _instruction_descriptor(a, b, M, N, trans_a, trans_b, neg_a, neg_b, is_sparse)
    scales = T.meta_var({"float8_e4m3fn": 0, "float8_e8m0fnu": 1}[sfa_dtype])
    _at(desc, "uint32")[0] = common | scales << 23 | _flag(K == 96, 31)


@T.inline
def _cuda_runtime_instr_desc(desc, sf_id):
    """Picks the scale factors of both A and B, in an instruction descriptor."""
    word = _at(desc, "uint32")
    chosen = T.uint32(sf_id)
    word[0] = word[0] & 0x9FFFFFCF | chosen << 29 | chosen << 4


@T.inline
def _cuda_wgmma_noop_barrier(reg):
    """Keeps the CUDA compiler from moving uses of a register across this point."""
    T.asm("", updates=[reg])


def _cuda_sm100_2sm_leader_smem_addr(ptr):
    """The same address in the first block of a pair. Bit 24 picks the block."""
    return T.cuda.cvta_generic_to_shared(ptr) & 0xFEFFFFFF


# ---- Conversions ----


def _cuda_half2float(src):
    """Widens a float16 to float32."""
    return T.float32(T.float16(src))


def _cuda_bfloat162float(src):
    """Widens a bfloat16 to float32."""
    return T.float32(T.bfloat16(src))


@T.inline
def _convert(source, dest):
    for i in T.unroll(source.shape[0]):
        dest[i] = source[i]


@T.inline
def _cuda_float22half2(dst, src):
    """Rounds the two float32 at `src` to two float16 at `dst`."""
    floats = _at(src, "float32", 2)
    T.ptx["cvt.rn.f16x2.f32"](_at(dst, "uint32")[0], floats[1], floats[0])


@T.inline
def _cuda_half8tofloat8(src_addr, dst_addr):
    """Widens eight float16 in memory to float32."""
    _convert(_at(src_addr, "float16", 8), _at(dst_addr, "float32", 8))


@T.inline
def _cuda_float8tohalf8(src_addr, dst_addr):
    """Rounds eight float32 in memory to float16."""
    _convert(_at(src_addr, "float32", 8), _at(dst_addr, "float16", 8))


# ---- Memory ----


def _bit_type(dtype):
    return ".b64" if dtype.bits == 64 else ".b32" if dtype.bits == 32 else ".b16" if dtype.bits == 16 else ".b8"


@T.inline
def _cuda_wait_until(dst, ptr, predicate, scope="gpu", space="global", ptx_type=None, backoff_ns=0):
    """Polls a word until the predicate holds, and then acquires what its writer released."""
    word = T.meta_var(scope + "." + space + _bit_type(dst.dtype))
    T.ptx["ld.relaxed." + word](dst, ptr)
    while not (predicate(dst) if callable(predicate) else predicate):
        if backoff_ns:
            T.cuda.nano_sleep(backoff_ns)
        T.ptx["ld.relaxed." + word](dst, ptr)
    acquired = T.local_scalar(dst.dtype)
    T.ptx["ld.acquire." + word](acquired, ptr)


# ---- Reductions ----

_COMBINE = {"sum": lambda a, b: a + b, "max": lambda a, b: T.max(a, b), "min": lambda a, b: T.min(a, b)}


@T.inline
def _cuda_warp_reduce(value, op, width=32):
    """Gives every lane the "sum", "max" or "min" over its group of `width` lanes."""
    assert width in (2, 4, 8, 16, 32), "a warp reduces over 2, 4, 8, 16 or 32 lanes"
    total = T.local_scalar(value.dtype)
    total = value
    for distance in (16, 8, 4, 2, 1):
        if distance < width:
            total = _COMBINE[op](total, T.cuda.shfl_xor(total, distance))
    return total


@T.inline
def _cuda_cta_reduce(value, op, num_warps, scratch):
    """Gives every thread the "sum", "max" or "min" over the block. `scratch` points to shared
    memory, with an element for each warp."""
    assert num_warps in (1, 2, 4, 8, 16, 32), "a block reduces over 1, 2, 4, 8, 16 or 32 warps"
    partial = _at(scratch, value.dtype, num_warps)
    rank = T.cuda.thread_rank()
    of_warp = _cuda_warp_reduce(value, op)
    if rank % 32 == 0:
        partial[rank // 32] = of_warp
    T.cuda.cta_sync()
    if num_warps > 1:
        if rank < 32:
            of_block = _cuda_warp_reduce(partial[rank % num_warps], op, num_warps)
            T.cuda.warp_sync()
            if rank == 0:
                partial[0] = of_block
        T.cuda.cta_sync()
    total = partial[0]
    return total


@T.inline
def _cuda_warp_sum(value, width=32):
    """Gives every lane the sum over its group of `width` lanes."""
    return _cuda_warp_reduce(value, "sum", width)


@T.inline
def _cuda_warp_max(value, width=32):
    """Gives every lane the maximum over its group of `width` lanes."""
    return _cuda_warp_reduce(value, "max", width)


@T.inline
def _cuda_warp_min(value, width=32):
    """Gives every lane the minimum over its group of `width` lanes."""
    return _cuda_warp_reduce(value, "min", width)


@T.inline
def _cuda_cta_sum(value, num_warps, scratch):
    """Gives every thread the sum over the block, as `cta_reduce` does."""
    return _cuda_cta_reduce(value, "sum", num_warps, scratch)


@T.inline
def _cuda_cta_max(value, num_warps, scratch):
    """Gives every thread the maximum over the block, as `cta_reduce` does."""
    return _cuda_cta_reduce(value, "max", num_warps, scratch)


@T.inline
def _cuda_cta_min(value, num_warps, scratch):
    """Gives every thread the minimum over the block, as `cta_reduce` does."""
    return _cuda_cta_reduce(value, "min", num_warps, scratch)

# D = A B^T + C for one tile, by each family of tensor cores. A and B are first multiplied by
# `scale`, and C by its square, which moves the sums to any range.

from flatir.pieces import (
    BarrierRing,
    PipelineState,
    mma_fragments,
    wgmma_a_fragment,
    wgmma_fragment,
)
from flatir.script import S, SwizzleMode, T, TCol, TileLayout, TLane, Tx, tid_in_wg

M, N = 128, 48


def products(family="mma.sync", dtype="float16", b_dtype=None, alpha=1, beta=1):
    b_dtype = b_dtype or dtype
    K = 1024 // T.DataType(dtype).bits
    sums_dtype = "int32" if dtype in ("int8", "uint8") else "float32"
    options = dict(is_AB_tf32=True) if dtype == "float32" else dict()

    @T.inline
    def held(rows, columns, dtype, layout, source):
        tile = T.alloc_local((rows, columns), dtype, layout=layout)
        Tx.wg.copy(tile, source)
        return tile

    @T.inline
    def by_mma_sync(a, b, D):
        layouts = T.meta_var(mma_fragments(M, N, K, (4, 1), transpose_B=True, dtype=dtype))
        sums = held(M, N, sums_dtype, layouts[0], D)
        left, right = held(M, K, dtype, layouts[1], a), held(N, K, b_dtype, layouts[2], b)
        Tx.wg.gemm(sums, left, right, sums, transpose_B=True, alpha=alpha, beta=beta, **options)
        Tx.wg.copy(D, sums)

    @T.inline
    def by_wgmma(a, b, D):
        sums = held(M, N, sums_dtype, wgmma_fragment(M, N), D)
        left = a if family == "wgmma" else held(M, K, dtype, wgmma_a_fragment(M, K, dtype), a)
        Tx.wg.gemm_async(sums, left, b, accum=True, **options)
        T.ptx.wgmma.commit_group()
        T.ptx.wgmma.wait_group(0)
        Tx.wg.copy(D, sums)

    @T.inline
    def by_tcgen05(a, b, D, pool, thread):
        base, done = pool.alloc((1,), "uint32"), BarrierRing(pool, 1)
        if thread < 32:
            T.ptx.tcgen05.alloc(base.data, 128)
        if thread == 0:
            done.init()
        T.cuda.cta_sync()

        @T.inline
        def in_tmem(source, first):
            shape = T.meta_var(source.shape)
            by_row = TileLayout(S[shape : (1 @ tid_in_wg, 1)])
            rows = held(shape[0], shape[1], source.dtype, by_row, source)
            tile = T.decl_buffer(
                shape, source.dtype, scope="tmem", allocated_addr=base[0] + first,
                layout=TileLayout(S[shape : (1 @ TLane, 1 @ TCol)]),
            )
            Tx.wg.copy_async(tile, rows)
            T.ptx.tcgen05.wait.st()
            return tile, rows

        sums, result = in_tmem(D, 0)
        left = a if family == "tcgen05" else in_tmem(a, 64)[0]
        T.ptx.tcgen05.fence.before_thread_sync()
        T.cuda.cta_sync()
        if thread == 0:
            T.ptx.tcgen05.fence.after_thread_sync()
            Tx.gemm_async(sums, left, b, accum=True, **options)
            T.ptx.tcgen05.commit(done.at(0))
        done.wait(PipelineState(1))
        T.ptx.tcgen05.fence.after_thread_sync()
        Tx.wg.copy_async(result, sums)
        T.ptx.tcgen05.wait.ld()
        Tx.wg.copy(D, result)
        T.cuda.cta_sync()
        if thread < 32:
            T.ptx.tcgen05.dealloc(base[0], 128)

    @T.function
    def product(
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), b_dtype), C: T.Tensor((M, N), sums_dtype),
        D: T.Tensor((M, N), sums_dtype), scale: T.float32,
    ):
        T.device_entry()
        thread = T.thread_id([128])
        pool = T.SMEMPool()
        a = pool.alloc((M, K), dtype, swizzle=SwizzleMode.SWIZZLE_128B_ATOM)
        b = pool.alloc((N, K), b_dtype, swizzle=SwizzleMode.SWIZZLE_128B_ATOM)
        Tx.cta.mul(a, A, scale, compute="float32")
        Tx.cta.mul(b, B, scale, compute="float32")
        Tx.cta.map(D, lambda c: c * scale * scale, C)
        if family != "mma.sync":
            T.ptx.fence.proxy_async("shared::cta")
        T.cuda.cta_sync()
        if family == "mma.sync":
            by_mma_sync(a, b, D)
        elif family in ("wgmma", "wgmma from registers"):
            by_wgmma(a, b, D)
        else:
            by_tcgen05(a, b, D, pool, thread)

    @T.function
    def reference(
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), b_dtype), C: T.Tensor((M, N), sums_dtype),
        D: T.Tensor((M, N), sums_dtype), scale: T.float32,
    ):
        for i, j in T.grid(M, N):
            total: T.float64 = 0
            for k in range(K):
                a = T.cast(T.float32(A[i, k]) * scale, dtype)
                total += T.float64(a) * T.float64(T.cast(T.float32(B[j, k]) * scale, b_dtype))
            D[i, j] = alpha * total + beta * T.float64(C[i, j] * scale * scale)

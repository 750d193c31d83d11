# D = A B^T on Blackwell's tensor cores, in its simplest form. Each block owns one tile of D and
# walks K: its threads fill shared memory, and one of them issues the MMAs into tensor memory.
#
# The spelling is Apache TVM's, so that both compilers can be timed on this one file.

from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


def blackwell_tile(M=128, N=128, K=64, dtype="float16", TILE_N=128, TILE_K=64):
    TILE_M = 128
    assert M % TILE_M == 0 and N % TILE_N == 0 and K % TILE_K == 0, "the tiles must fit evenly"
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    a_layout = mma_shared_layout(dtype, swizzle, (TILE_M, TILE_K))
    b_layout = mma_shared_layout(dtype, swizzle, (TILE_N, TILE_K))
    in_tmem = TileLayout(S[(TILE_M, TILE_N) : (1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(TILE_M, TILE_N) : (1 @ tid_in_wg, 1)])

    @T.prim_func
    def gemm(A: T.Buffer((M, K), dtype), B: T.Buffer((N, K), dtype), D: T.Buffer((M, N), dtype)):
        T.device_entry()
        tile_m, tile_n = T.cta_id([M // TILE_M, N // TILE_N])
        warpgroup = T.warpgroup_id([1])
        warp = T.warp_id_in_wg([4])
        lane = T.lane_id([32])
        top = T.meta_var(tile_m * TILE_M)
        left = T.meta_var(tile_n * TILE_N)

        pool = T.SMEMPool()
        a_tile = pool.alloc((TILE_M, TILE_K), dtype, align=1024, layout=a_layout)
        b_tile = pool.alloc((TILE_N, TILE_K), dtype, align=1024, layout=b_layout)
        multiplied = pool.alloc((1,), "uint64", align=8)
        tmem_base = pool.alloc((1,), "uint32")
        pool.commit()

        if warp == 0:
            T.ptx.tcgen05.alloc(T.address_of(tmem_base), n_cols=TILE_N, cta_group=1)
            T.ptx.tcgen05.relinquish_alloc_permit(cta_group=1)
            if lane == 0:
                T.ptx.mbarrier.init(multiplied.ptr_to([0]), 1)
        T.cuda.cta_sync()
        sums = T.decl_buffer(
            (TILE_M, TILE_N), "float32", scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

        for k in T.serial(K // TILE_K):
            Tx.cta.copy(a_tile[:, :], A[top : top + TILE_M, k * TILE_K : (k + 1) * TILE_K])
            Tx.cta.copy(b_tile[:, :], B[left : left + TILE_N, k * TILE_K : (k + 1) * TILE_K])
            # Tensor cores read through another path than the one that the threads wrote by.
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.cta_sync()
            if warp == 0:
                if T.ptx.elect_sync():
                    T.ptx.tcgen05.fence.after_thread_sync()
                    Tx.gemm_async(
                        sums[:, :], a_tile[:, :], b_tile[:, :], accum=k > 0, dispatch="tcgen05"
                    )
                    T.ptx.tcgen05.commit(multiplied.ptr_to([0]), cta_group=1)
            T.ptx.mbarrier.try_wait(multiplied.ptr_to([0]), k % 2)

        wide = T.alloc_local((TILE_N,), "float32")
        narrow = T.alloc_local((TILE_N,), dtype)
        rows = wide.view(TILE_M, TILE_N, layout=row_per_thread)
        T.ptx.tcgen05.fence.after_thread_sync()
        Tx.wg.copy_async(rows[:, :], sums[:, :])
        T.ptx.tcgen05.wait.ld()
        Tx.cast(narrow[:], wide[:])
        Tx.copy(D[top + warp * 32 + lane, left : left + TILE_N], narrow[:])

        T.ptx.tcgen05.fence.before_thread_sync()
        T.cuda.cta_sync()
        if warp == 0:
            T.ptx.tcgen05.fence.after_thread_sync()
            T.ptx.tcgen05.dealloc(tmem_base[0], n_cols=TILE_N, cta_group=1)

    return gemm

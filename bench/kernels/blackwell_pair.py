# The GEMM of bench/gemm/sm_100a.py in Apache TVM's spelling, so that TVM can be timed on the same
# work. TVM's TMA needs constant shapes, and here the tiles must fit them evenly.

from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


def blackwell_pair(M=4096, N=4096, K=4096, dtype="float16", STAGES=6, GROUP=8, PAIRS=74):
    assert M % 256 == 0 and N % 256 == 0 and K % 64 == 0, "the tiles must fit evenly"
    ROWS, COLUMNS = M // 256, N // 256
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    staged = mma_shared_layout(dtype, swizzle, (STAGES, 128, 64))
    stripped = mma_shared_layout(dtype, swizzle, (2, 128, 64))
    in_tmem = TileLayout(S[(128, 512) : (1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(128, 64) : (1 @ tid_in_wg, 1)])

    @T.prim_func
    def gemm(A: T.Buffer((M, K), dtype), B: T.Buffer((N, K), dtype), D: T.Buffer((M, N), dtype)):
        T.device_entry()
        block = T.cta_id([2 * PAIRS])
        rank, _ = T.cta_id_in_cluster([2, 1])
        warpgroup = T.warpgroup_id([2])
        warp = T.warp_id_in_wg([4])
        lane = T.lane_id([32])

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, 128, 64), dtype, align=1024, layout=staged)
        b_tiles = pool.alloc((STAGES, 128, 64), dtype, align=1024, layout=staged)
        d_strips = pool.alloc((2, 128, 64), dtype, align=1024, layout=stripped)
        full = pool.alloc((STAGES,), "uint64", align=8)
        empty = pool.alloc((STAGES,), "uint64", align=8)
        summed = pool.alloc((2,), "uint64", align=8)
        drained = pool.alloc((2,), "uint64", align=8)
        tmem_base = pool.alloc((1,), "uint32")
        pool.commit()

        # A pair allocates together, so each block must know that the other has started.
        T.cuda.cluster_sync()
        if warpgroup == 0 and warp == 0:
            if lane == 0:
                for i in T.unroll(STAGES):
                    T.ptx.mbarrier.init(full.ptr_to([i]), 1)
                    T.ptx.mbarrier.init(empty.ptr_to([i]), 1)
                for i in T.unroll(2):
                    T.ptx.mbarrier.init(summed.ptr_to([i]), 1)
                    T.ptx.mbarrier.init(drained.ptr_to([i]), 2)
                T.ptx.fence.mbarrier_init()
            T.ptx.tcgen05.alloc(T.address_of(tmem_base), n_cols=512, cta_group=2)
            T.ptx.tcgen05.relinquish_alloc_permit(cta_group=2)
        T.cuda.cluster_sync()
        sums = T.decl_buffer(
            (128, 512), "float32", scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

        tile: T.int32 = block // 2
        top: T.int32 = 0
        left: T.int32 = 0
        stage: T.int32 = 0
        phase: T.int32 = 0
        turn: T.int32 = 0

        @T.inline
        def locate():
            band: T.let = tile // (GROUP * COLUMNS) * GROUP
            height: T.let = T.min(ROWS - band, GROUP)
            top = (2 * (band + tile % (GROUP * COLUMNS) % height) + rank) * 128
            left = tile % (GROUP * COLUMNS) // height * 256

        @T.inline
        def advance():
            stage = stage + 1
            if stage == STAGES:
                stage = 0
                phase = phase ^ 1

        if warpgroup == 0:
            wide = T.alloc_local((64,), "float32")
            narrow = T.alloc_local((64,), dtype)
            strip = wide.view(128, 64, layout=row_per_thread)
            while tile < ROWS * COLUMNS:
                locate()
                T.ptx.mbarrier.try_wait(summed.ptr_to([turn % 2]), turn // 2 % 2)
                T.ptx.tcgen05.fence.after_thread_sync()
                for i in T.unroll(4):
                    first = T.meta_var(turn % 2 * 256 + i * 64)
                    Tx.wg.copy_async(strip[:, :], sums[:, first : first + 64])
                    T.ptx.tcgen05.wait.ld()
                    T.ptx.tcgen05.fence.before_thread_sync()
                    if warp == 0 and lane == 0:
                        T.ptx.cp_async.bulk.wait_group(1)
                    T.cuda.warpgroup_sync(1)
                    if i == 3 and warp == 0 and lane == 0:
                        T.ptx.mbarrier.arrive(drained.ptr_to([turn % 2]), remote=0, pred=True)
                    Tx.cast(narrow[:], wide[:])
                    Tx.copy(d_strips[i % 2, warp * 32 + lane, :], narrow[:])
                    T.ptx.fence.proxy_async("shared::cta")
                    T.cuda.warpgroup_sync(1)
                    if warp == 0 and lane == 0:
                        start = T.meta_var(left + i * 64)
                        Tx.copy_async(
                            D[top : top + 128, start : start + 64],
                            d_strips[i % 2, :, :],
                            dispatch="tma_auto",
                        )
                        T.ptx.cp_async.bulk.commit_group()
                tile = tile + PAIRS
                turn = turn + 1
            if warp == 0 and lane == 0:
                T.ptx.cp_async.bulk.wait_group(0, read=False)
        elif warp == 0:
            if T.ptx.elect_sync():
                while tile < ROWS * COLUMNS:
                    locate()
                    for k in T.serial(K // 64):
                        T.ptx.mbarrier.try_wait(empty.ptr_to([stage]), phase ^ 1)
                        if rank == 0:
                            T.ptx.mbarrier.arrive.expect_tx(full.ptr_to([stage]), 4 * 128 * 64 * 2)
                        leader: T.let = T.reinterpret(
                            T.handle("uint64", "shared").ty,
                            T.ptx.mapa(full.ptr_to([stage]), 0, "", "u64", "uint64"),
                        )
                        half = T.meta_var(left + rank * 128)
                        Tx.copy_async(
                            a_tiles[stage, :, :],
                            A[top : top + 128, k * 64 : k * 64 + 64],
                            dispatch="tma_auto",
                            cta_group=2,
                            mbar=leader,
                        )
                        Tx.copy_async(
                            b_tiles[stage, :, :],
                            B[half : half + 128, k * 64 : k * 64 + 64],
                            dispatch="tma_auto",
                            cta_group=2,
                            mbar=leader,
                        )
                        advance()
                    tile = tile + PAIRS
        elif warp == 1 and rank == 0:
            if T.ptx.elect_sync():
                while tile < ROWS * COLUMNS:
                    T.ptx.mbarrier.try_wait(drained.ptr_to([turn % 2]), turn // 2 % 2 ^ 1)
                    for k in T.serial(K // 64):
                        T.ptx.mbarrier.try_wait(full.ptr_to([stage]), phase)
                        T.ptx.tcgen05.fence.after_thread_sync()
                        target = T.meta_var(turn % 2 * 256)
                        Tx.gemm_async(
                            sums[:, target : target + 256],
                            a_tiles[stage, :, :],
                            b_tiles[stage, :, :],
                            accum=k > 0,
                            dispatch="tcgen05",
                            cta_group=2,
                        )
                        T.ptx.tcgen05.commit(empty.ptr_to([stage]), cta_group=2, cta_mask=3)
                        advance()
                    T.ptx.tcgen05.commit(summed.ptr_to([turn % 2]), cta_group=2, cta_mask=3)
                    tile = tile + PAIRS
                    turn = turn + 1

        T.cuda.warp_sync()
        T.cuda.cluster_sync()
        if warpgroup == 0 and warp == 0:
            T.ptx.tcgen05.fence.after_thread_sync()
            T.ptx.tcgen05.dealloc(tmem_base[0], n_cols=512, cta_group=2)

    return gemm

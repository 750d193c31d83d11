# Kernels that use what only Apache TVM's Python has: barrier classes, pipeline states and a tile
# scheduler. Their printouts, in which all of that is expanded, are the cases in golden/cases/tvm/.

from tvm.backend.cuda.lang.pipeline import MBarrier, PipelineState, TCGen05Bar, TMABar
from tvm.backend.cuda.lang.tile_scheduler import ClusterPersistentScheduler2D
from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import S, TCol, TileLayout, TLane, tid_in_wg


def swizzled(*shape):
    return mma_shared_layout("float16", SwizzleMode.SWIZZLE_128B_ATOM, shape)


@T.prim_func
def ring_copy(X: T.Buffer((40, 128), "float16"), Y: T.Buffer((40, 128), "float16")):
    """One thread moves strips of X to Y by TMA, through a ring of two stages."""
    T.device_entry()
    block = T.cta_id([1])
    group = T.warpgroup_id([1])
    warp = T.warp_id_in_wg([4])
    lane = T.lane_id([32])
    pool = T.SMEMPool()
    landed = TMABar(pool, 2)
    pool.move_base_to(1024)
    ring = pool.alloc((2, 8, 128), "float16", layout=swizzled(2, 8, 128))
    landed.init(1)
    pool.commit()
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    if warp == 1 and lane == 0:
        at = PipelineState(2, phase=0)
        for strip in range(5):
            rows = T.meta_var(slice(strip * 8, strip * 8 + 8))
            landed.arrive(at.stage, 8 * 128 * 2)
            Tx.copy_async(
                ring[at.stage, :, :],
                X[rows, :],
                dispatch="tma_auto",
                mbar=landed.ptr_to([at.stage]),
            )
            landed.wait(at.stage, at.phase)
            Tx.copy_async(Y[rows, :], ring[at.stage, :, :], dispatch="tma_auto")
            T.ptx.cp_async.bulk.commit_group()
            T.ptx.cp_async.bulk.wait_group(0, False)
            at.advance()


@T.prim_func
def pair_gemm(
    A: T.Buffer((256, 64), "float16"),
    B: T.Buffer((192, 64), "float16"),
    D: T.Buffer((256, 192), "float32"),
):
    """One pair of blocks takes the three tiles of D in turn, with a single stage."""
    T.device_entry()
    block = T.cta_id([2])
    rank, _ = T.cta_id_in_cluster([2, 1])
    group = T.warpgroup_id([2])
    warp = T.warp_id_in_wg([4])
    lane = T.lane_id([32])
    pool = T.SMEMPool()
    base = pool.alloc((1,), "uint32")
    loaded = TMABar(pool, 1)
    multiplied = TCGen05Bar(pool, 1)
    drained = MBarrier(pool, 1)
    pool.move_base_to(1024)
    a = pool.alloc((128, 64), "float16", layout=swizzled(128, 64))
    b = pool.alloc((32, 64), "float16", layout=swizzled(32, 64))
    loaded.init(1)
    multiplied.init(1)
    drained.init(256)
    pool.commit()
    # A pair allocates together, so each block must know that the other has started.
    T.cuda.cluster_sync()
    if group == 0 and warp == 0:
        T.ptx.tcgen05.alloc(T.address_of(base), n_cols=64, cta_group=2)
        T.ptx.tcgen05.relinquish_alloc_permit(cta_group=2)
    T.ptx.fence.proxy_async("shared::cta")
    T.ptx.fence.mbarrier_init()
    T.cuda.cluster_sync()
    in_tmem = T.meta_var(TileLayout(S[(128, 64) : (1 @ TLane, 1 @ TCol)]))
    sums = T.decl_buffer((128, 64), "float32", scope="tmem", allocated_addr=base[0], layout=in_tmem)
    leader_loaded = loaded.remote_view(0)
    leader_drained = drained.remote_view(0)
    tiles = ClusterPersistentScheduler2D(
        "tiles", num_m_tiles=1, num_n_tiles=3, l2_group_size=1, num_clusters=1
    )
    tiles.init(block // 2)
    parity: T.int32 = 0

    while tiles.valid():
        left = T.meta_var(tiles.n_idx * 64)
        if group == 0:
            multiplied.wait(0, parity)
            T.ptx.tcgen05.fence.after_thread_sync()
            row = T.alloc_local((64,), "float32")
            rows = row.view(128, 64, layout=TileLayout(S[(128, 64) : (1 @ tid_in_wg, 1)]))
            Tx.wg.copy_async(rows[:, :], sums[:, :])
            T.ptx.tcgen05.wait.ld()
            Tx.copy(D[rank * 128 + warp * 32 + lane, left : left + 64], row[:])
            T.ptx.tcgen05.fence.before_thread_sync()
            leader_drained.arrive(0)
        elif warp == 0:
            if T.filter(lane, T.ptx.elect_sync()):
                how = T.meta_var(
                    dict(dispatch="tma_auto", cta_group=2, mbar=leader_loaded.ptr_to([0]))
                )
                Tx.copy_async(a[:, :], A[rank * 128 : rank * 128 + 128, :], **how)
                Tx.copy_async(b[:, :], B[left + rank * 32 : left + rank * 32 + 32, :], **how)
                if rank == 0:
                    leader_loaded.arrive(0, 2 * (128 + 32) * 64 * 2)
                    loaded.wait(0, parity)
                    drained.wait(0, parity ^ 1)
                    T.ptx.tcgen05.fence.after_thread_sync()
                    Tx.gemm_async(sums[:, :], a[:, :], b[:, :], dispatch="tcgen05", cta_group=2)
                    multiplied.arrive(0, cta_group=2, cta_mask=3)
                multiplied.wait(0, parity)
        parity = parity ^ 1
        tiles.next_tile()

    T.cuda.cluster_sync()
    if group == 0 and warp == 0:
        T.ptx.tcgen05.dealloc(base[0], n_cols=64, cta_group=2)

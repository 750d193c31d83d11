"""Blackwell GEMMs in Apache TVM's spelling of TIRx. D = A·Bᵀ, with float32 results."""

# TVMScript's annotations are values, which a type checker cannot read.
# mypy: ignore-errors

from tvm.backend.cuda.tile_primitive.tma_utils import SwizzleMode, mma_shared_layout
from tvm.script import tirx as T
from tvm.script.tirx import tile as Tx
from tvm.tirx.layout import tcgen05_atom_layout, tmem_datapath_layout


def by_threads(
    M: int, N: int, K: int, dtype: str, swizzle: int, transposed: bool, load_shape: str
) -> object:
    """Threads copy the operands, which are stored (K, M) and (K, N) if transposed."""
    tile = (64, 128) if transposed else (128, 64)
    layout = mma_shared_layout(dtype, SwizzleMode(swizzle), tile)

    @T.prim_func
    def kernel(
        A: T.Buffer((K, M) if transposed else (M, K), dtype),
        B: T.Buffer((K, N) if transposed else (N, K), dtype),
        D: T.Buffer((M, N), "float32"),
    ):
        T.device_entry()
        bx, by = T.cta_id([M // 128, N // 128])
        _group = T.warpgroup_id([1])
        warp = T.warp_id_in_wg([4])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        address = pool.alloc((1,), "uint32")
        done = pool.alloc((1,), "uint64", align=8)
        pool.move_base_to(1024)
        a = pool.alloc(tile, dtype, layout=layout)
        b = pool.alloc(tile, dtype, layout=layout)
        pool.commit()

        if warp == 0:
            if lane == 0:
                T.ptx.mbarrier.init(done.ptr_to([0]), 1)
            T.ptx.tcgen05.alloc(T.address_of(address), n_cols=128, cta_group=1)
        T.cuda.cta_sync()
        total = T.decl_buffer(
            (128, 128), "float32", scope="tmem", allocated_addr=address[0],
            layout=tmem_datapath_layout("D", 128, 128),
        )  # fmt: skip

        for k in range(K // 64):
            if transposed:
                Tx.cta.copy(a[:, :], A[k * 64 : k * 64 + 64, bx * 128 : bx * 128 + 128])
                Tx.cta.copy(b[:, :], B[k * 64 : k * 64 + 64, by * 128 : by * 128 + 128])
            else:
                Tx.cta.copy(a[:, :], A[bx * 128 : bx * 128 + 128, k * 64 : k * 64 + 64])
                Tx.cta.copy(b[:, :], B[by * 128 : by * 128 + 128, k * 64 : k * 64 + 64])
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.cta_sync()
            if warp == 0:  # noqa: SIM102
                if T.ptx.elect_sync():
                    Tx.gemm_async(
                        total[:, :], a[:, :], b[:, :], transA=transposed, transB=transposed,
                        accum=k > 0, dispatch="tcgen05", cta_group=1,
                    )  # fmt: skip
                    T.ptx.tcgen05.commit(done.ptr_to([0]), cta_group=1)
            T.ptx.mbarrier.try_wait(done.ptr_to([0]), k % 2)

        T.ptx.tcgen05.fence.after_thread_sync()
        own = T.alloc_local((128,), "float32")
        result = own.view(128, 128, layout=tcgen05_atom_layout(load_shape, (128, 128), "float32"))
        Tx.wg.copy_async(result[:, :], total[:, :])
        T.ptx.tcgen05.wait.ld()
        Tx.wg.copy(D[bx * 128 : bx * 128 + 128, by * 128 : by * 128 + 128], result[:, :])
        T.cuda.cta_sync()
        if warp == 0:
            T.ptx.tcgen05.relinquish_alloc_permit(cta_group=1)
            T.ptx.tcgen05.dealloc(address[0], n_cols=128, cta_group=1)

    return kernel


def by_pairs(M: int, N: int, K: int, dtype: str, swizzle: int, rows: int) -> object:
    """TMA feeds a pair of blocks, each with `rows` of A and half of the 128 rows of B."""
    a_layout = mma_shared_layout(dtype, SwizzleMode(swizzle), (rows, 64))
    b_layout = mma_shared_layout(dtype, SwizzleMode(swizzle), (64, 64))

    @T.prim_func
    def kernel(
        A: T.Buffer((M, K), dtype), B: T.Buffer((N, K), dtype), D: T.Buffer((M, N), "float32")
    ):
        T.device_entry()
        bx, by = T.cta_id([M // rows, N // 128])
        rank, _ = T.cta_id_in_cluster([2, 1])
        _group = T.warpgroup_id([1])
        warp = T.warp_id_in_wg([4])
        lane = T.lane_id([32])
        pool = T.SMEMPool()
        address = pool.alloc((1,), "uint32")
        full = pool.alloc((1,), "uint64", align=8)
        done = pool.alloc((1,), "uint64", align=8)
        pool.move_base_to(1024)
        a = pool.alloc((rows, 64), dtype, layout=a_layout)
        b = pool.alloc((64, 64), dtype, layout=b_layout)
        pool.commit()

        # A pair allocates together, so each block must know that the other has started.
        T.cuda.cluster_sync()
        if warp == 0:
            if lane == 0:
                T.ptx.mbarrier.init(full.ptr_to([0]), 1)
                T.ptx.mbarrier.init(done.ptr_to([0]), 1)
            T.ptx.tcgen05.alloc(T.address_of(address), n_cols=128, cta_group=2)
        T.ptx.fence.mbarrier_init()
        T.cuda.cluster_sync()
        total = T.decl_buffer(
            (rows, 128), "float32", scope="tmem", allocated_addr=address[0],
            layout=tmem_datapath_layout("A" if rows == 128 else "B", rows, 128),
        )  # fmt: skip
        leader: T.let = T.reinterpret(
            T.handle("uint64", "shared").ty, T.ptx.mapa(full.ptr_to([0]), 0, "", "u64", "uint64")
        )

        for k in range(K // 64):
            if warp == 0:  # noqa: SIM102
                if T.ptx.elect_sync():
                    top = T.meta_var(by * 128 + rank * 64)
                    Tx.copy_async(
                        a[:, :], A[bx * rows : bx * rows + rows, k * 64 : k * 64 + 64],
                        dispatch="tma_auto", cta_group=2, mbar=leader,
                    )  # fmt: skip
                    Tx.copy_async(
                        b[:, :], B[top : top + 64, k * 64 : k * 64 + 64],
                        dispatch="tma_auto", cta_group=2, mbar=leader,
                    )  # fmt: skip
                    if rank == 0:
                        T.ptx.mbarrier.arrive.expect_tx(full.ptr_to([0]), 2 * (rows + 64) * 64 * 2)
                        T.ptx.mbarrier.try_wait(full.ptr_to([0]), k % 2)
                        Tx.gemm_async(
                            total[:, :], a[:, :], b[:, :],
                            accum=k > 0, dispatch="tcgen05", cta_group=2,
                        )  # fmt: skip
                        T.ptx.tcgen05.commit(done.ptr_to([0]), cta_group=2, cta_mask=3)
            T.ptx.mbarrier.try_wait(done.ptr_to([0]), k % 2)
            T.cuda.cta_sync()

        T.ptx.tcgen05.fence.after_thread_sync()
        own = T.alloc_local((rows,), "float32")
        result = own.view(rows, 128, layout=tcgen05_atom_layout("32x32b", (rows, 128), "float32"))
        Tx.wg.copy_async(result[:, :], total[:, :])
        T.ptx.tcgen05.wait.ld()
        Tx.wg.copy(D[bx * rows : bx * rows + rows, by * 128 : by * 128 + 128], result[:, :])
        T.cuda.cluster_sync()
        if warp == 0:
            T.ptx.tcgen05.relinquish_alloc_permit(cta_group=2)
            T.ptx.tcgen05.dealloc(address[0], n_cols=128, cta_group=2)

    return kernel

# As Apache TVM 0.26 prints it; bench/peers/tvm_printouts.py has the source.
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@T.prim_func
def pair_gemm(A: T.Buffer((256, 64), "float16"), B: T.Buffer((192, 64), "float16"), D: T.Buffer((256, 192), "float32")):
    T.attr({"tirx.device_entry": T.bool(True)})
    block = T.cta_id([2])
    rank, _ = T.cta_id_in_cluster([2, 1])
    group = T.warpgroup_id([2])
    warp = T.warp_id_in_wg([4])
    lane = T.lane_id([32])
    pool_buf = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
    base = T.decl_scalar(T.uint32, data=pool_buf.data, elem_offset=0, scope="shared.dyn")
    buffer = T.decl_buffer((1,), "uint64", data=pool_buf.data, elem_offset=1, scope="shared.dyn", align=8)
    buffer_1 = T.decl_buffer((1,), "uint64", data=pool_buf.data, elem_offset=2, scope="shared.dyn", align=8)
    drained_buf = T.decl_buffer((1,), "uint64", data=pool_buf.data, elem_offset=3, scope="shared.dyn", align=8)
    a = T.decl_buffer((128, 64), "float16", data=pool_buf.data, elem_offset=512, scope="shared.dyn", layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[8192:1])))
    b = T.decl_buffer((32, 64), "float16", data=pool_buf.data, elem_offset=8704, scope="shared.dyn", layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[2048:1])))
    if T.cuda.thread_rank() == 0:
        for i in T.unroll(1):
            T.ptx.mbarrier.init(T.address_of(buffer[i]), 1)
    if T.cuda.thread_rank() == 0:
        for i in T.unroll(1):
            T.ptx.mbarrier.init(T.address_of(buffer_1[i]), 1)
    if T.cuda.thread_rank() == 0:
        for i in T.unroll(1):
            T.ptx.mbarrier.init(T.address_of(drained_buf[i]), 256)
    with T.attr({"tirx.dyn_smem_bytes": T.int64(21504)}):
        T.evaluate(0)
    T.cuda.cluster_sync()
    if group == 0 and warp == 0:
        T.ptx.tcgen05.alloc(T.address_of(base), 64, 2)
        T.ptx.tcgen05.relinquish_alloc_permit(2)
    T.ptx.fence.proxy_async("shared::cta")
    T.ptx.fence.mbarrier_init()
    T.cuda.cluster_sync()
    sums = T.decl_buffer((128, 64), scope="tmem", layout=T.TileLayout(T.S[(128, 64):(1 @ Axis.TLane, 1 @ Axis.TCol)]), allocated_addr=base[0])
    remote_mbar_ptr: T.let[T.handle("uint64", "shared")] = T.reinterpret(T.handle("uint64", "shared").ty, T.ptx.mapa(T.address_of(buffer[0]), 0, "", "u64", "uint64"))
    buffer_2 = T.decl_scalar(T.uint64, data=remote_mbar_ptr, elem_offset=0, scope="shared")
    remote_mbar_ptr_1: T.let[T.handle("uint64", "shared")] = T.reinterpret(T.handle("uint64", "shared").ty, T.ptx.mapa(T.address_of(drained_buf[0]), 0, "", "u64", "uint64"))
    buffer_3 = T.decl_scalar(T.uint64, data=remote_mbar_ptr_1, elem_offset=0, scope="shared")
    buffer_4: T.int32
    buffer_5: T.int32
    buffer_6: T.int32
    tiles_tile_count: T.int32
    buffer_6 = block // 2
    tiles_tile_count = 0
    if T.bitwise_and(T.bool(True), block // 2 < 3):
        group_id: T.let[T.int32] = block // 2 // 3
        within_group: T.let[T.int32] = block // 2 % 3
        tile_row: T.let[T.int32] = group_id
        tile_col: T.let[T.int32] = within_group
        buffer_4 = tile_row
        buffer_5 = tile_col
    else:
        buffer_4 = 0
        buffer_5 = 0
    parity: T.int32 = 0
    while buffer_6 < 3:
        if group == 0:
            T.ptx.mbarrier.try_wait(T.address_of(buffer_1[0]), T.bitwise_xor(parity, 0))
            T.ptx.tcgen05.fence.after_thread_sync()
            row = T.alloc_local((64,))
            rows = row.view(128, 64, layout=T.TileLayout(T.S[(128, 64):(1 @ Axis.tid_in_wg, 1)]))
            T.wg.copy_async(rows[0:128, 0:64], sums[0:128, 0:64])
            T.ptx.tcgen05.wait.ld()
            T.tile.copy(D[rank * 128 + warp * 32 + lane, buffer_5 * 64:buffer_5 * 64 + 64], row[0:64])
            T.ptx.tcgen05.fence.before_thread_sync()
            actual_pred: T.bool = T.bool(True)
            T.ptx.mbarrier.arrive(T.address_of(drained_buf[0]), 0, actual_pred, "", "", "shared::cluster", 0, 1, 1)
        else:
            if warp == 0:
                if T.filter(lane, T.ptx.elect_sync()):
                    T.tile.copy_async(a[0:128, 0:64], A[rank * 128:rank * 128 + 128, 0:64], dispatch="tma_auto", cta_group=2, mbar=T.address_of(buffer_2))
                    T.tile.copy_async(b[0:32, 0:64], B[buffer_5 * 64 + rank * 32:buffer_5 * 64 + rank * 32 + 32, 0:64], dispatch="tma_auto", cta_group=2, mbar=T.address_of(buffer_2))
                    if rank == 0:
                        actual_pred: T.bool = T.bool(True)
                        T.ptx.mbarrier.arrive.expect_tx(T.address_of(buffer[0]), 40960, 0, actual_pred, "", "", "shared::cluster", 1, 1)
                        T.ptx.mbarrier.try_wait(T.address_of(buffer[0]), T.bitwise_xor(parity, 0))
                        T.ptx.mbarrier.try_wait(T.address_of(drained_buf[0]), T.bitwise_xor(T.bitwise_xor(parity, 1), 0))
                        T.ptx.tcgen05.fence.after_thread_sync()
                        T.tile.gemm_async(sums[0:128, 0:64], a[0:128, 0:64], b[0:32, 0:64], False, False, False, dispatch="tcgen05", cta_group=2)
                        T.ptx.tcgen05.commit(T.address_of(buffer_1[0]), 2, 3)
                    T.ptx.mbarrier.try_wait(T.address_of(buffer_1[0]), T.bitwise_xor(parity, 0))
        parity = T.bitwise_xor(parity, 1)
        buffer_6 = buffer_6 + 1
        tiles_tile_count = tiles_tile_count + 1
        if T.bitwise_and(T.bool(True), buffer_6 < 3):
            group_id: T.let[T.int32] = buffer_6 // 3
            within_group: T.let[T.int32] = buffer_6 % 3
            tile_row: T.let[T.int32] = group_id
            tile_col: T.let[T.int32] = within_group
            buffer_4 = tile_row
            buffer_5 = tile_col
        else:
            buffer_4 = 0
            buffer_5 = 0
    T.cuda.cluster_sync()
    if group == 0 and warp == 0:
        T.ptx.tcgen05.dealloc(base, 64, 2)

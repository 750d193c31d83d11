# As Apache TVM 0.26 prints it; bench/peers/tvm_printouts.py has the source.
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@T.prim_func
def gemm(A: T.Buffer((128, 128), "float16"), B: T.Buffer((64, 128), "float16"), D: T.Buffer((128, 64), "float16")):
    T.attr({"tirx.device_entry": T.bool(True)})
    tile_m, tile_n = T.cta_id([1, 2])
    warpgroup = T.warpgroup_id([1])
    warp = T.warp_id_in_wg([4])
    lane = T.lane_id([32])
    pool_buf = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
    a_tile = T.decl_buffer((128, 64), "float16", data=pool_buf.data, scope="shared.dyn", align=1024, layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[8192:1])))
    b_tile = T.decl_buffer((32, 64), "float16", data=pool_buf.data, elem_offset=8192, scope="shared.dyn", align=1024, layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[2048:1])))
    multiplied = T.decl_buffer((1,), "uint64", data=pool_buf.data, elem_offset=2560, scope="shared.dyn", align=8)
    tmem_base = T.decl_scalar(T.uint32, data=pool_buf.data, elem_offset=5122, scope="shared.dyn")
    with T.attr({"tirx.dyn_smem_bytes": T.int64(20492)}):
        T.evaluate(0)
    if warp == 0:
        T.ptx.tcgen05.alloc(T.address_of(tmem_base), 32, 1)
        T.ptx.tcgen05.relinquish_alloc_permit(1)
        if lane == 0:
            T.ptx.mbarrier.init(T.address_of(multiplied[0]), 1)
    T.cuda.cta_sync()
    sums = T.decl_buffer((128, 32), scope="tmem", layout=T.TileLayout(T.S[(128, 32):(1 @ Axis.TLane, 1 @ Axis.TCol)]), allocated_addr=tmem_base[0])
    for k in range(2):
        T.cta.copy(a_tile[0:128, 0:64], A[tile_m * 128:tile_m * 128 + 128, k * 64:k * 64 + 64])
        T.cta.copy(b_tile[0:32, 0:64], B[tile_n * 32:tile_n * 32 + 32, k * 64:k * 64 + 64])
        T.ptx.fence.proxy_async("shared::cta")
        T.cuda.cta_sync()
        if warp == 0:
            if T.ptx.elect_sync():
                T.ptx.tcgen05.fence.after_thread_sync()
                T.tile.gemm_async(sums[0:128, 0:32], a_tile[0:128, 0:64], b_tile[0:32, 0:64], False, False, k > 0, dispatch="tcgen05")
                T.ptx.tcgen05.commit(T.address_of(multiplied[0]), 1, 0)
        T.ptx.mbarrier.try_wait(T.address_of(multiplied[0]), k % 2)
    wide = T.alloc_local((32,))
    narrow = T.alloc_local((32,), "float16")
    rows = wide.view(128, 32, layout=T.TileLayout(T.S[(128, 32):(1 @ Axis.tid_in_wg, 1)]))
    T.ptx.tcgen05.fence.after_thread_sync()
    T.wg.copy_async(rows[0:128, 0:32], sums[0:128, 0:32])
    T.ptx.tcgen05.wait.ld()
    T.tile.cast(narrow[0:32], wide[0:32])
    T.tile.copy(D[tile_m * 128 + warp * 32 + lane, tile_n * 32:tile_n * 32 + 32], narrow[0:32])
    T.ptx.tcgen05.fence.before_thread_sync()
    T.cuda.cta_sync()
    if warp == 0:
        T.ptx.tcgen05.fence.after_thread_sync()
        T.ptx.tcgen05.dealloc(tmem_base, 32, 1)

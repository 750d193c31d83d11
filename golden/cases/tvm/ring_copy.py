# As Apache TVM 0.26 prints it; bench/peers/tvm_printouts.py has the source.
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@T.prim_func
def ring_copy(X: T.Buffer((40, 128), "float16"), Y: T.Buffer((40, 128), "float16")):
    T.attr({"tirx.device_entry": T.bool(True)})
    block = T.cta_id([1])
    group = T.warpgroup_id([1])
    warp = T.warp_id_in_wg([4])
    lane = T.lane_id([32])
    pool_buf = T.alloc_buffer((0,), "uint8", scope="shared.dyn")
    buffer = T.decl_buffer((2,), "uint64", data=pool_buf.data, scope="shared.dyn", align=8)
    ring = T.decl_buffer((2, 8, 128), "float16", data=pool_buf.data, elem_offset=512, scope="shared.dyn", layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[(2, 8, 2, 64):(1024, 64, 512, 1)])))
    if T.cuda.thread_rank() == 0:
        for i in T.unroll(2):
            T.ptx.mbarrier.init(T.address_of(buffer[i]), 1)
    with T.attr({"tirx.dyn_smem_bytes": T.int64(5120)}):
        T.evaluate(0)
    T.ptx.fence.proxy_async("shared::cta")
    T.cuda.cta_sync()
    if warp == 1 and lane == 0:
        at_stage: T.int32
        at_phase: T.int32
        at_stage = 0
        at_phase = 0
        for strip in range(5):
            T.ptx.mbarrier.arrive.expect_tx(T.address_of(buffer[at_stage]), 2048, "", "", "shared", 0, 0)
            T.tile.copy_async(ring[at_stage, 0:8, 0:128], X[strip * 8:strip * 8 + 8, 0:128], dispatch="tma_auto", mbar=T.address_of(buffer[at_stage]))
            T.ptx.mbarrier.try_wait(T.address_of(buffer[at_stage]), T.bitwise_xor(at_phase, 0))
            T.tile.copy_async(Y[strip * 8:strip * 8 + 8, 0:128], ring[at_stage, 0:8, 0:128], dispatch="tma_auto")
            T.ptx.cp_async.bulk.commit_group()
            T.ptx.cp_async.bulk.wait_group(0, T.bool(False))
            at_stage = at_stage + 1
            if at_stage == 2:
                at_stage = 0
                at_phase = T.bitwise_xor(at_phase, 1)

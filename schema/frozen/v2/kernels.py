# The source of compiled.ftir and lowered.ftir. Between them, these kernels use all that a host
# function and its kernels agree on: hidden parameters, sites, attributes and tensor maps.
from widen import widen_into

@T.ir_module
class Module:
    # Its early return keeps it a device function, which takes `n` as a hidden parameter.
    @T.function(private=True)
    def at[n](X: T.Tensor((n,), "float32"), i: T.int32) -> T.float32:
        if i < 0:
            return 0.0
        return X[i]

    @T.function
    def gather[n](X: T.Tensor((n,), "float32"), I: T.Tensor((4,), "int32"), Y: T.Tensor((4,))):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=4))
        t = T.cuda.thread_idx("x")
        assert I[t] != 99, ("ValueError", ["99 is reserved"])
        Y[t] = Module.at(X, I[t]) + 1.0

    @T.function
    def scale(a: T.float32, X: T.Tensor((8,), "float32"), Y: T.Tensor((8,), "float32")):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=2))
        first = T.cuda.thread_idx("x") * 4
        for i in T.vectorized(4):
            Y[first + i] = a * X[first + i]

    # The second kernel reads what the first left in a tensor of the host's.
    @T.function
    def reverse(ordered: T.bool, X: T.Tensor((64,), "int32"), Y: T.Tensor((64,), "int32")):
        doubled = T.alloc_buffer((64,), "int32")
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=2, block=32)):
            i = T.cuda.block_idx("x") * 32 + T.cuda.thread_idx("x")
            doubled[i] = 2 * X[i]
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64)):
            t = T.cuda.thread_idx("x")
            staged = T.alloc_shared((64,), "int32")
            staged[t] = doubled[t]
            if ordered:
                T.cuda.cta_sync()
            Y[t] = staged[63 - t]

    @T.function
    def copy_rows[m](X: T.Tensor((m, 64), "float16"), Y: T.Tensor((m, 64), "float16")):
        T.device_entry(launch=T.cuda.LaunchConfig(programmatic_stream_serialization=True))
        top = T.cta_id([2]) * 8
        T.cta_id_in_cluster([2])
        T.thread_id([1])
        pool = T.SMEMPool()
        rows = pool.alloc((8, 64), "float16", swizzle=3)
        arrived = pool.alloc((1,), "uint64", align=8)
        T.ptx.griddepcontrol.wait()
        T.ptx.mbarrier.init(arrived.ptr_to([0]), 1)
        T.ptx.fence.proxy_async("shared::cta")
        T.ptx.mbarrier.arrive.expect_tx(arrived.ptr_to([0]), 1024)
        Tx.copy_async(rows, X[top : top + 8, :], mbar=arrived.ptr_to([0]))
        T.ptx.mbarrier.try_wait(arrived.ptr_to([0]), 0)
        Tx.copy_async(Y[top : top + 8, :], rows)
        T.ptx.cp_async.bulk.commit_group()
        T.ptx.cp_async.bulk.wait_group(0, read=False)

    # What version 2 adds: the storage types, and lines of another file. It also prints.
    @T.function
    def dequantize(
        codes: T.Tensor((8,), "float4_e2m1fn"),
        scales: T.Tensor((2,), "float8_e8m0fnu"),
        offsets: T.Tensor((8,), "int4"),
        Y: T.Tensor((8,), "float32"),
    ):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=8))
        t = T.cuda.thread_idx("x")
        widen_into(Y, t, codes, scales, offsets[t])
        if t == 3:
            T.print("element", t, "is", Y[t])

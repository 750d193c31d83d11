from widen import widen_into


@T.ir_module
class Module:
    T.module_attrs({"producer": "flatir", "sizes": (1, T.int64(-2), T.uint64(18446744073709551615))})
    T.module_global_infos({"element": T.float8_e4m3fn})

    @T.function(private=True)
    def arithmetic(x: T.int32, y: T.int32) -> T.Tuple(T.int32, T.bool):
        quotients = T.truncdiv(x, y) + T.truncmod(x, y) - x // y * (x % y) + T.ceildiv(x, y)
        bits = (x << 1 & y >> 2 | ~x) ^ T.min(x, T.max(y, 0))
        ordered = x == y or x != y and not x < y or x <= y or x > y or x >= y
        return T.Let(quotients + bits, lambda total: T.Select(ordered, total, 0)), True

    @T.function
    def main[n: T.int64](
        A: T.Tensor((n, 8), T.float16, align=16),
        p: T.Ptr(T.uint8, scope="shared"),
        handle: T.Opaque("lib.handle"),
    ):
        T.func_attr({"note": "größe \"quoted\"\n"})
        numbers: T.let = (T.int8(-1), T.int16(2), T.uint16(3), T.uint32(4), T.float8_e5m2("inf"))
        floats: T.let = (T.bfloat16(-0.0), T.float32("nan"), T.float64(0.1))
        first = Module.arithmetic(7, 2)[0]
        assert n > 0, ("ValueError", ["A ", "is empty"])
        for i in T.parallel(1, n, step=2, annotations={"lib.hint": True}):
            for j in T.vectorized(8):
                if j == first:
                    continue
                else:
                    A[i, j] = A[0, j] / 2
            for k in T.unroll(2):
                A[i, 0:2] = T.Shuffle([A[i, 0:4] + 1], [3, 0])
        while True:
            break
        with T.region("lib.scan", handle, attrs={"axis": 0}, params=[T.int32], results=[T.bool]) as (step, done):
            T.call("lib.map", T.Lambda([T.float32], lambda v: v * v), T.int8(step), T.bool, ty_args=[T.int8x4])
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=n, block=32)):
            S = T.alloc_buffer((8, 8), T.float16, "shared.dyn", layout=T.ComposeLayout(3, 1, 3, T.S[64:1]))
            R = T.alloc_local((64,), T.float16, layout=T.S[(32, 2):(1 @ Axis.laneid, 1)] + T.R[2:1 @ Axis.warpid] + 4)
            M = T.decl_buffer((1,), T.float32, scope="tmem", allocated_addr=0)
            Tx.cta.copy(S, A[0:8, :], dispatch="any")
        return

    @T.function
    def stored(
        codes: T.Tensor((8,), T.float4_e2m1fn),
        scales: T.Tensor((2,), T.float8_e8m0fnu),
        Y: T.Tensor((8,)),
        signed: T.Tensor((2,), "int4"),
        unsigned: T.Tensor((2,), "uint4"),
        wide: T.Tensor((1,), "uint128"),
    ):
        widen_into(Y, 0, codes, scales, signed[1])
        wide[0] = T.Cast("uint128", unsigned[0])

# One small function for each construct that flatir exchanges with apache-tvm-tirx.

from tvm_tirx.script import tirx as T


@T.function
def arithmetic(x: T.int32, y: T.int32) -> T.int32:
    return (x + y) * (x - y) // (y % 7) + T.min(x, T.max(y, -3))


@T.function
def truncation(x: T.int64, y: T.int64) -> T.int64:
    return T.truncdiv(x, y) + T.truncmod(x, y)


@T.function
def ceiling(x: T.int32) -> T.int32:
    return T.ceildiv(x, 8)


@T.function
def bits(x: T.uint32, y: T.uint32) -> T.uint32:
    return (x << 3 & y >> 2 | ~x) ^ y


@T.function
def logic(x: T.int32, y: T.int32) -> T.bool:
    return x == y or x != 3 and not x < y or x <= 9 or x > 2 * y or y >= 5


@T.function
def floats(x: T.float32, h: T.float16) -> T.float64:
    return T.float64(-x / T.float32(h) + T.float32("inf")) * 0.1


@T.function
def functions(x: T.float32) -> T.float32:
    return T.fma(T.exp(x), T.sqrt(x), T.tanh(T.abs(x)) + T.floor(x) + T.log2(x) + T.round(x))


@T.function
def choices(x: T.int32) -> T.int32:
    return T.Select(x > 0, x, 1) + (x if x < 0 else 2)


@T.function
def same_bits(x: T.float32) -> T.uint32:
    return T.reinterpret(T.uint32, x)


@T.function
def let(x: T.int32) -> T.int32:
    return T.Let(x * x, lambda square: square + square)


@T.function
def identities(x: T.int32) -> T.int32:
    return T.Add(1, 2) * (x + 0) * (x * 1)


@T.function
def tuples(x: T.int32) -> T.Tuple(T.int32, T.bool):
    pair: T.let = (x, x > 0)
    return pair[0], pair[1]


@T.function
def loops[n, m: T.int64](A: T.Tensor((n, m), T.float32)):
    for i in range(1, n, 2):
        for j in T.parallel(m):
            A[i, j] = 0
        for k in T.unroll(0, 4, step=2):
            A[i, k] = 1
        for v in T.vectorized(4):
            A[i, v] = 2
        for u in T.serial(8, unroll=4):
            A[i, u] = 3


@T.function
def control[n](A: T.Tensor((n,), T.int32)):
    assert n > 0, ("ValueError", ["A ", 'is "empty"\n'])
    while A[0] > 1:
        if A[0] % 2 == 0:
            A[0] = A[0] // 2
            continue
        elif A[0] == 7:
            break
        else:
            A[0] = A[0] - 1


@T.function
def early_exit(A: T.Tensor((1,), T.int32)):
    if A[0] < 0:
        return
    A[0] = 1


@T.function
def scalars[n](A: T.Tensor((n,), T.bfloat16)) -> T.float32:
    total: T.float32 = 0
    for i in range(n):
        x = T.float32(A[i])
        total += x
    return total


@T.function
def vectors(A: T.Tensor((16,), T.float32), x: T.float32):
    A[0:4] = A[4:8] * x + A[8:16:2]
    A[0:2] = T.Shuffle([A[0:4]], [3, 0])


@T.function
def attributes(A: T.Tensor((4,), T.int8, align=16)):
    T.func_attr({"tirx.noalias": True, "note": "größe", "level": 2})
    A[0] = 1


@T.function
def views(A: T.Tensor((4, 8), T.float32)):
    flat = A.view(32)
    row = T.decl_buffer((8,), T.float32, data=A.ptr_to([1, 0]))
    flat[0] = row[1]


@T.function
def layouts(A: T.Tensor((8, 64), T.float16, layout=T.TileLayout(T.S[(8, 64) : (1, 8)] + 4))):
    B = T.alloc_local((8, 64), T.float16, layout=T.ComposeLayout(3, 3, 3, T.TileLayout(T.S[512:1])))
    B[0, 0] = A[0, 0]


@T.function
def kernel[n](A: T.Tensor((n,), T.float32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=(n // 64, 2), block=64))
    lane = T.cuda.thread_idx("x")
    staged = T.alloc_shared((64,), T.float32)
    staged[lane] = A[T.cuda.block_idx("x") * T.cuda.block_dim("x") + lane]
    T.cuda.cta_sync()
    A[lane] = staged[63 - lane]


@T.function
def cluster(A: T.Tensor((1,), T.int32)):
    T.device_entry(
        launch=T.cuda.LaunchConfig(
            grid=2, block=32, cluster=2, programmatic_stream_serialization=True
        ),
        kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=2),
    )
    T.cuda.warp_sync()
    T.cuda.cluster_sync()
    A[0] = T.cuda.grid_dim("x")


@T.function
def instructions(X: T.Tensor((64,), T.float32), Y: T.Tensor((32,), T.uint32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    lane = T.cuda.thread_idx("x")
    pair = T.alloc_local((2,), T.float32)
    words = T.alloc_local((2,), T.uint32)
    staged = T.alloc_shared((32,), T.uint32)
    slot = T.cuda.cvta_generic_to_shared(staged.ptr_to([lane]))
    T.ptx["ld.global.nc.v2.f32"](pair[0], pair[1], X.ptr_to([2 * lane]))
    T.ptx["fma.rn.f32"](pair[0], pair[0], pair[1], T.float32(0.5))
    T.ptx["cvt.rn.bf16x2.f32"](words[0], pair[1], pair[0])
    T.ptx["shfl_sync.bfly.b32"](words[1], words[0], T.uint32(1), T.uint32(31), T.uint32(0xFFFFFFFF))
    T.ptx["st.shared.b32"](slot, words[1])
    T.ptx["bar.sync"](T.uint32(0))
    T.ptx["ld.shared.b32"](words[0], slot)
    T.ptx["red.global.add.u32"](Y.ptr_to([lane]), words[0], pred=lane < 16)


@T.function(private=True)
def square(x: T.int32) -> T.int32:
    return x * x


@T.function
def calls(x: T.int32) -> T.int32:
    return square(x + 1)

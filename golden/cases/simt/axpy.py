from flatir.script import T

dtype = "float32"
n = T.dynamic("n")
Vector = T.Tensor((n,), dtype)


@T.function
def axpy(a: T.DataType(dtype), X: Vector, Y: Vector):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=T.ceildiv(n, 128), block=128))
    i = T.cuda.block_idx("x") * 128 + T.cuda.thread_idx("x")
    if i < n:
        Y[i] += a * X[i]


@T.function
def reference(a: T.DataType(dtype), X: Vector, Y: Vector):
    for i in range(n):
        Y[i] += a * X[i]

# Arithmetic and conversions in one type, four elements to a thread.

from flatir.script import T

dtype = "float32"
N = 512
Vector = T.Tensor((N,), dtype)


def formula(a, b):
    return T.Select(a < b, a * b + a, T.max(a - b, b))


@T.function
def elementwise(A: Vector, B: Vector, C: Vector, Wide: T.Tensor((N,), T.float64)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=2, block=N // 8))
    first = (T.cuda.block_idx("x") * (N // 8) + T.cuda.thread_idx("x")) * 4
    for i in T.vectorized(4):
        C[first + i] = formula(A[first + i], B[first + i])
    for i in T.unroll(4):
        Wide[first + i] = A[first + i]


@T.function
def reference(A: Vector, B: Vector, C: Vector, Wide: T.Tensor((N,), T.float64)):
    for i in range(N):
        C[i] = formula(A[i], B[i])
        Wide[i] = A[i]

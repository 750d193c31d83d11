# The dense GEMMs with alpha, beta and a batch, beside a plain loop in float64.

from flatir.script import T, dict, range

from ..sm_80 import sm_80
from ..sm_90a import sm_90a
from ..sm_100a import sm_100a

KERNELS = dict(
    sm_80=(sm_80, dict(TILE_M=64, TILE_N=64)),
    cooperative=(sm_90a, dict(TILE=(64, 64, 2), MAX_BLOCKS=2)),
    ping_pong=(sm_90a, dict(TILE=(64, 64, 1), MAX_BLOCKS=1, SCHEDULE="ping_pong")),
    stream_k=(sm_90a, dict(TILE=(64, 64, 1), MAX_BLOCKS=3, SCHEDULE="stream_k")),
    sm_100a=(sm_100a, dict(TILE_N=128, MAX_BLOCKS=2)),
)


def case(kernel, dtype="float16", out="float16", transposed=False):
    factory, options = KERNELS[kernel]
    orders = dict(transpose_A=transposed, transpose_B=not transposed)
    factory(dtype, out=out, scale=True, batch=True, **orders, **options)
    factor = T.int32 if out == "int32" else T.float32

    @T.function
    def reference[L, M, N, K](
        A: T.Tensor((L, K, M) if transposed else (L, M, K), dtype),
        B: T.Tensor((L, K, N) if transposed else (L, N, K), dtype),
        C: T.Tensor((L, M, N), out),
        D: T.Tensor((L, M, N), out),
        alpha: factor,
        beta: factor,
    ):
        for item, i, j in T.grid(L, M, N):
            total: T.float64 = 0
            for k in range(K):
                a = A[item, k, i] if transposed else A[item, i, k]
                total += T.float64(a) * T.float64(B[item, k, j] if transposed else B[item, j, k])
            D[item, i, j] = alpha * total + (0.0 if beta == 0 else beta * T.float64(C[item, i, j]))

# rms_norm.py beside a plain loop in float64.

from flatir.script import T, range

from ..rms_norm import rms_norm


def case(dtype="float16"):
    rms_norm(dtype, MAX_BLOCKS=2)

    @T.function
    def reference[M, N](
        X: T.Tensor((M, N), dtype), W: T.Tensor((N,), dtype), Y: T.Tensor((M, N), dtype),
        epsilon: T.float32,
    ):
        for i in range(M):
            squares: T.float64 = 0
            for j in range(N):
                squares += T.float64(X[i, j]) * T.float64(X[i, j])
            for j in range(N):
                Y[i, j] = T.float64(X[i, j]) / T.sqrt(squares / N + epsilon) * T.float64(W[j])

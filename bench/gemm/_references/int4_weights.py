# int4_weights.py beside a plain loop in float64.

from flatir.script import T, range

from ..int4_weights import int4_weights


def case(TILE_M=16, TILE_N=32):
    int4_weights(TILE_M, TILE_N)

    @T.function
    def reference[M, N, K, BLOCKS](
        A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "int4"),
        SFB: T.Tensor((BLOCKS, N), "float16"), D: T.Tensor((M, N), "float16"),
    ):
        for i, j in T.grid(M, N):
            total: T.float64 = 0
            for k in range(K):
                total += T.float64(A[i, k]) * T.float64(B[j, k]) * T.float64(SFB[k // 128, j])
            D[i, j] = total

# fp8_blocks.py beside a plain loop in float64.

from flatir.script import T, range

from ..fp8_blocks import fp8_blocks


def case(CLUSTER=2, dtype="float8_e4m3fn"):
    fp8_blocks(dtype, "float32", CLUSTER, STAGES=2, MAX_BLOCKS=2)

    @T.function
    def reference[M, N, K, PADDED_M, BLOCKS_N, BLOCKS_K](
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((N, K), dtype),
        SFA: T.Tensor((BLOCKS_K, PADDED_M), "float32"),
        SFB: T.Tensor((BLOCKS_N, BLOCKS_K), "float32"),
        D: T.Tensor((M, N), "float32"),
    ):
        for i, j in T.grid(M, N):
            total: T.float64 = 0
            for k in range(K):
                a = T.float64(A[i, k]) * SFA[k // 128, i]
                total += a * T.float64(B[j, k]) * SFB[j // 128, k // 128]
            D[i, j] = total

# grouped.py beside a plain loop in float64.

from flatir.script import T, range

from ..grouped import grouped


def case(dtype="float16", out="float16", TILE_M=128, TILE_N=None):
    grouped(dtype, out, TILE_M, TILE_N, STAGES=2, MAX_BLOCKS=2)

    @T.function
    def reference[M, N, K, G](
        A: T.Tensor((M, K), dtype), B: T.Tensor((G, N, K), dtype), sizes: T.Tensor((G,), "int32"),
        D: T.Tensor((M, N), out),
    ):
        row: T.int32 = 0
        for group in range(G):
            for _ in range(sizes[group]):
                for j in range(N):
                    total: T.float64 = 0
                    for k in range(K):
                        total += T.float64(A[row, k]) * T.float64(B[group, j, k])
                    D[row, j] = total
                row += 1

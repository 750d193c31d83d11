# block_scaled.py beside a plain loop in float64.

from flatir.script import T, range

from ..block_scaled import block_scaled


def case(format="mxfp8", TILE_N=256, STAGES=2):
    block_scaled(format, "float32", TILE_N, STAGES, MAX_BLOCKS=2)
    dtype, factor, BLOCK = dict(
        mxfp8=("float8_e4m3fn", "float8_e8m0fnu", 32), nvfp4=("float4_e2m1fn", "float8_e4m3fn", 16)
    )[format]

    def scaled(X, SF, row, k):
        block = k // BLOCK
        of_block = SF[row // 128, block // 4, row % 32, row % 128 // 32, block % 4]
        return T.float64(X[row, k]) * T.float64(of_block)

    @T.function
    def reference[M, N, K, BANDS_A, BANDS_B, CHUNKS](
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((N, K), dtype),
        SFA: T.Tensor((BANDS_A, CHUNKS, 32, 4, 4), factor),
        SFB: T.Tensor((BANDS_B, CHUNKS, 32, 4, 4), factor),
        D: T.Tensor((M, N), "float32"),
    ):
        b = T.alloc_buffer((N, K), "float64")
        for j, k in T.grid(N, K):
            b[j, k] = scaled(B, SFB, j, k)
        for i in range(M):
            for j in range(N):
                D[i, j] = 0
            for k in range(K):
                a = scaled(A, SFA, i, k)
                for j in range(N):
                    D[i, j] = D[i, j] + a * b[j, k]

# The softmax of each row, for any card. A warp holds a whole row in float32 registers, so X is read
# once and Y written once.

from flatir.script import R, S, T, TileLayout, Tx, laneid, warpid


def softmax(dtype="float16", MAX_COLUMNS=1024, WARPS=4):
    assert MAX_COLUMNS % 256 == 0, "each lane holds whole runs of 8 elements"
    RUNS = MAX_COLUMNS // 256
    row_per_warp = TileLayout(S[(WARPS, RUNS, 32, 8) : (1 @ warpid, 8, 1 @ laneid, 1)])
    one_per_warp = TileLayout(S[WARPS : 1 @ warpid] + R[32 : 1 @ laneid])

    @T.function
    def rows[M, N](X: T.Tensor((M, N), dtype), Y: T.Tensor((M, N), dtype)):
        assert N % 8 == 0 and N <= MAX_COLUMNS, (
            "ValueError",
            ["N must be a multiple of 8, and at most MAX_COLUMNS"],
        )
        T.device_entry()
        top = T.cta_id([T.ceildiv(M, WARPS)]) * WARPS
        T.warp_id([WARPS])
        x = T.alloc_local((WARPS, MAX_COLUMNS), "float32", layout=row_per_warp)
        peak = T.alloc_local((WARPS, 1), "float32", layout=one_per_warp)
        total = T.alloc_local((WARPS, 1), "float32", layout=one_per_warp)

        # The padding changes no maximum, and adds nothing to a sum of exponentials.
        Tx.cta.cast(x, X[top : top + WARPS, 0:MAX_COLUMNS], clip=True, padding=T.float32("-inf"))
        Tx.cta.max(peak, x)
        Tx.cta.sub(x, x, peak)
        Tx.cta.exp(x, x)
        Tx.cta.sum(total, x)
        Tx.cta.reciprocal(total, total)
        Tx.cta.mul(x, x, total)
        Tx.cta.cast(Y[top : top + WARPS, 0:MAX_COLUMNS], x, clip=True)

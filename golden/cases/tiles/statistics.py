# Each element less the highest of its row, plus the sum of its column, where both span warps. Two
# warpgroups each do that twice, so that each reduction's shared memory is used again.

from flatir.pieces import mma_fragments
from flatir.script import T, Tx


@T.function
def statistics(X: T.Tensor((4, 32, 32)), Y: T.Tensor((4, 32, 32)), sums: T.Tensor((4, 32))):
    T.device_entry()
    group = T.warpgroup_id([2])
    x = T.alloc_local((32, 32), layout=mma_fragments(32, 32, 16, (2, 2))[0])
    highest, total = T.alloc_reduced(x), T.alloc_reduced(x, axis=0)
    for tile in T.serial(2 * group, 2 * group + 2, unroll=False):
        Tx.wg.copy(x, X[tile, :, :])
        Tx.wg.max(highest, x, barrier=1 + group)
        Tx.wg.sum(total, x, axes=0, barrier=1 + group)
        Tx.wg.sum(sums[tile, :], x, accum=True, barrier=1 + group)
        Tx.wg.map(Y[tile, :, :], lambda v, high, column: v - high + column, x, highest, total)


@T.function
def reference(X: T.Tensor((4, 32, 32)), Y: T.Tensor((4, 32, 32)), sums: T.Tensor((4, 32))):
    for tile, i, j in T.grid(4, 32, 32):
        high: T.float32 = X[tile, i, 0]
        column: T.float32 = 0
        for k in range(32):
            high = T.max(high, X[tile, i, k])
            column += X[tile, k, j]
        Y[tile, i, j] = X[tile, i, j] - high + column
        sums[tile, i] += X[tile, i, j]

# Y = X / sqrt(mean(X^2) + epsilon) * W for each row, on any card. A block holds a whole row in
# registers, so X is read once and Y written once. The host picks the least block that can.

from flatir.script import S, T, TileLayout, Tx, tx

# Threads, and the runs of 8 elements that each holds.
BLOCKS = ((32, 2), (128, 2), (256, 2), (256, 4), (512, 4))


@T.inline
def launch(X, W, Y, epsilon, THREADS, RUNS, blocks):
    M, N = T.meta_var(X.shape)
    WIDTH = T.meta_var(THREADS * RUNS * 8)
    T.device_entry()
    block = T.cta_id([blocks])
    T.thread_id([THREADS])
    layout = TileLayout(S[(RUNS, THREADS, 8) : (8, 1 @ tx, 1)])
    x = T.alloc_local((WIDTH,), "float32", layout=layout)
    squares = T.alloc_local((WIDTH,), "float32", layout=layout)
    factor = T.alloc_reduced(x)
    for row in T.serial(block, M, step=blocks, unroll=False):
        Tx.cta.cast(x, X[row, 0:WIDTH], clip=True)
        Tx.cta.mul(squares, x, x)
        Tx.cta.sum(factor, squares)
        Tx.cta.fma(factor, factor, 1.0 / T.float32(N), epsilon)
        Tx.cta.rsqrt(factor)
        Tx.cta.map(Y[row, 0:WIDTH], lambda v, f, w: v * f * w, x, factor, W[0:WIDTH], clip=True)


def rms_norm(dtype="float16", MAX_BLOCKS=None):
    @T.function
    def norm[M, N](
        X: T.Tensor((M, N), dtype), W: T.Tensor((N,), dtype), Y: T.Tensor((M, N), dtype),
        epsilon: T.float32,
    ):
        assert N % 8 == 0 and N <= 16384, ("ValueError", ["N must be a multiple of 8, up to 16384"])
        blocks = T.min(M, MAX_BLOCKS) if MAX_BLOCKS else M
        widths = T.meta_var([0, *[threads * runs * 8 for threads, runs in BLOCKS]])
        for i, shape in enumerate(BLOCKS):
            if widths[i] < N <= widths[i + 1]:
                launch(X, W, Y, epsilon, *shape, blocks)

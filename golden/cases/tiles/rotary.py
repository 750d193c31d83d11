# Functions of an element and its indices: rotary embedding of a fragment, a mask, and weights that
# are dequantised on their way to shared memory. Rows from `used` on are left as they are.

from flatir.pieces import mma_fragments
from flatir.script import T, Tx


@T.function
def rotate(
    X: T.Tensor((32, 32)), W: T.Tensor((32, 32), "int4"), scales: T.Tensor((32, 2)),
    used: T.int32, Y: T.Tensor((32, 32)),
):
    T.device_entry()
    T.thread_id([64])
    layout = mma_fragments(32, 32, 16, (2, 1))[0]
    x = T.alloc_local((32, 32), layout=layout)
    y = T.alloc_local((32, 32), layout=layout)
    weights = T.alloc_shared((32, 32), "float16")
    Tx.cta.map(weights, lambda w, i, j: T.float32(w) * scales[i, j // 16], W)
    Tx.cta.copy(x, X, clip=(used, 30), padding=1)
    T.cuda.cta_sync()

    def turned(own, other, i, j):
        angle = T.float32(i) * T.exp2(T.float32(j % 16) * -0.5)
        return own * T.cos(angle) + (-other if j < 16 else other) * T.sin(angle)

    Tx.cta.map(y[:, 0:16], turned, x[:, 0:16], x[:, 16:32])
    Tx.cta.map(y[:, 16:32], turned, x[:, 16:32], x[:, 0:16])
    Tx.cta.map(Y, lambda v, w, i, j: v if j <= i else T.float32(w), y, weights, clip=(used, 32))


@T.function
def reference(
    X: T.Tensor((32, 32)), W: T.Tensor((32, 32), "int4"), scales: T.Tensor((32, 2)),
    used: T.int32, Y: T.Tensor((32, 32)),
):
    for i, j in T.grid(T.min(used, 32), 16):
        angle = T.float64(i) / T.pow(T.float64(2), T.float64(j) / 2)
        low, high = X[i, j], X[i, j + 16] if j < 14 else 1.0
        Y[i, j] = low * T.cos(angle) - high * T.sin(angle)
        Y[i, j + 16] = high * T.cos(angle) + low * T.sin(angle)
    for i, j in T.grid(T.min(used, 32), 32):
        if j > i:
            Y[i, j] = T.float16(T.float32(W[i, j]) * scales[i, j // 16])

from flatir.script import T, Tx


@T.function
def activations(X: T.Tensor((6,)), Y: T.Tensor((6, 6))):
    T.device_entry()
    T.thread_id([32])
    Tx.cta.gelu(Y[0, :], X)
    Tx.cta.gelu_tanh(Y[1, :], X)
    Tx.cta.abs(Y[2, :], X)
    Tx.cta.rsqrt(Y[3, :], X)
    Tx.cta.select(Y[4, :], X, X, 7)
    Tx.cta.map(Y[5, :], lambda x: 2 * T.int32(T.isnan(T.sqrt(x))) + T.int32(T.isinf(1 / x)), X)

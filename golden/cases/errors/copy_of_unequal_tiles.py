from flatir.script import T, Tx


@T.function
def copy(A: T.Tensor((8, 8), T.float32), B: T.Tensor((8, 8), T.float32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    Tx.cta.copy(B[:, :], A[:4, :])

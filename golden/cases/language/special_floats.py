from flatir.script import T

ON_DEVICE = False
dtype = "float32"


@T.function
def identities(X: T.Tensor((3,), dtype), R: T.Tensor((6,), dtype)):
    if ON_DEVICE:
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    infinity, minus_two, minus_zero = X[0], X[1], X[2]
    R[0] = infinity * 0.0
    R[1] = infinity - infinity
    R[2] = minus_two * 0.0
    R[3] = minus_zero + 0.0
    R[4] = T.min(0.0, minus_zero)
    R[5] = T.max(R[0], minus_two)

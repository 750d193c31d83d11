from flatir.script import T, range

ON_DEVICE = False


@T.function
def divide[n](A: T.Tensor((n, 2), T.int32), R: T.Tensor((n, 4), T.int32)):
    if ON_DEVICE:
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    for i in range(n):
        a, b = A[i, 0], A[i, 1]
        for j, result in enumerate((a // b, a % b, T.ceildiv(a, b), T.truncdiv(a, b))):
            R[i, j] = result

from flatir.script import T


@T.function
def gather[m, n](Table: T.Tensor((m,), T.int32), Index: T.Tensor((n,), T.int32), Out: T.Tensor((n,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n))
    i = T.cuda.thread_idx("x")
    assert 0 <= Index[i] < m, ("IndexError", ['an index is outside the "table" (100%s)'])
    Out[i] = Table[Index[i]]

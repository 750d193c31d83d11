# The second kernel may start while the first still runs, so it must wait before it reads.

from flatir.script import T


def early_start(WAITS=True, TRIGGERS=True):
    @T.function
    def twice(A: T.Tensor((32,)), B: T.Tensor((32,)), C: T.Tensor((32,))):
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32)):
            if TRIGGERS:
                T.ptx.griddepcontrol.launch_dependents()
            B[T.cuda.thread_idx("x")] = A[T.cuda.thread_idx("x")] + 1
        early = T.cuda.LaunchConfig(grid=1, block=32, programmatic_stream_serialization=True)
        with T.device_entry(launch=early):
            if WAITS:
                T.ptx.griddepcontrol.wait()
            C[T.cuda.thread_idx("x")] = B[31 - T.cuda.thread_idx("x")] + 1

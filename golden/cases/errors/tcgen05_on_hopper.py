from flatir.script import T


@T.function
def give_up_tensor_memory():
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    T.ptx.tcgen05.relinquish_alloc_permit()

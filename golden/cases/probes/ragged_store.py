# TMA stores a box of 16 elements into a row that has fewer. The rest of the buffer shows whether
# the store stops at the row's end, as the simulator's does, or goes on to a multiple of 16 bytes.

from flatir.script import T, Tx


@T.function
def store(length: T.int32, buffer: T.Tensor((16,), "int16")):
    row = T.decl_buffer((length,), "int16", data=buffer.data)
    T.device_entry()
    T.thread_id([1])
    ones = T.alloc_shared((16,), "int16")
    Tx.fill(ones, 1)
    T.ptx.fence.proxy_async("shared::cta")
    Tx.copy_async(row[0:16], ones)
    T.ptx.cp_async.bulk.commit_group()
    T.ptx.cp_async.bulk.wait_group(0, read=False)

# Apache TVM prints `cell` as a local, and 0.27 leaves out the type of `n`.

import tvm
from tvm.script import tirx as T


@T.prim_func
def function(x: T.handle, y: T.handle):
    n = T.int64()
    X = T.match_buffer(x, (n,), "int32")
    Y = T.match_buffer(y, (n,), "int32")
    T.device_entry()
    block = T.cta_id([1])
    thread = T.thread_id([2])
    cell = T.alloc_shared((1,), "int32")
    if thread == 1:
        cell[0] = 0
    T.cuda.cta_sync()
    if thread == 0:
        cell[0] = X[0]
    T.cuda.cta_sync()
    Y[thread] = cell[0]


module = tvm.IRModule({"function": function})
version = f"Apache TVM {tvm.__version__}"

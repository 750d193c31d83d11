# The same kernel for apache-tvm-tirx.

from __future__ import annotations

import tvm_tirx
from tvm_tirx.script import tirx as T


@T.function
def function[n: T.int64](X: T.Tensor((n,), T.int32), Y: T.Tensor((n,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=2))
    thread = T.cuda.thread_idx("x")
    cell = T.alloc_shared((1,), T.int32)
    if thread == 1:
        cell[0] = 0
    T.cuda.cta_sync()
    if thread == 0:
        cell[0] = X[0]
    T.cuda.cta_sync()
    Y[thread] = cell[0]


module = tvm_tirx.ir.IRModule({"function": function})
version = "apache-tvm-tirx"

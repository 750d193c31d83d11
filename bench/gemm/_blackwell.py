# What the Blackwell kernels have in common: an accumulator in tensor memory, from its allocation to
# its release.

from flatir.script import S, T, TCol, TileLayout, TLane, Tx, laneid, tid_in_wg


@T.inline
def allocate_tmem(base, columns):
    """One warp calls this. The address lands in `base`, which is in shared memory."""
    T.ptx.tcgen05.alloc(base.data, columns)
    T.ptx.tcgen05.relinquish_alloc_permit()


@T.inline
def sums_in_tmem(base, rows, columns, first: T.int32 = 0, dtype="float32"):
    """A row in each lane, from column `first` on. A barrier must have followed the allocation."""
    layout = TileLayout(S[(rows, columns) : (1 @ TLane, 1 @ TCol)])
    sums = T.decl_buffer(
        (rows, columns), dtype, scope="tmem", allocated_addr=base[0] + first, layout=layout
    )
    return sums


@T.inline
def row_per_thread(rows, columns, dtype="float32"):
    """Registers to read the accumulator into: 128 rows for a warpgroup, or 32 for a warp."""
    layout = TileLayout(S[(rows, columns) : (1 @ (laneid if rows == 32 else tid_in_wg), 1)])
    result = T.alloc_local((rows, columns), dtype, layout=layout)
    return result


@T.inline
def read_sums(result, sums, K):
    """A warpgroup calls this once the products have ended. If K is 0, nothing wrote the sums."""
    if K > 0:
        T.ptx.tcgen05.fence.after_thread_sync()
        Tx.wg.copy_async(result, sums)
        T.ptx.tcgen05.wait.ld()
    else:
        Tx.wg.zero(result)


@T.inline
def free_tmem(base, columns):
    """The warp that allocated calls this, after a barrier that all readers have passed."""
    T.ptx.tcgen05.fence.after_thread_sync()
    T.ptx.tcgen05.dealloc(base[0], columns)

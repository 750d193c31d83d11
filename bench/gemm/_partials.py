# How blocks that each sum a part of K combine their parts. Each leaves its part in global memory,
# and the last to arrive adds them all up in the order of K. So no block waits for another, and the
# result does not depend on which was last.

from flatir.script import T, Tx, dict


@T.inline
def Partials(tiles, slots, rows, columns, dtype):
    """Make it on the host, where it clears a count for each tile by a kernel of its own."""
    parts = T.alloc_buffer((slots, rows, columns), dtype)
    arrived = T.alloc_buffer((tiles,), "int32")
    with T.device_entry():
        first = T.cta_id([T.ceildiv(tiles, 256)]) * 256
        T.thread_id([256])
        Tx.cta.zero(arrived[first : first + 256], clip=True)

    @T.inline
    def combine(team, sums, tile, own, count, slot_of):
        """`sums` is part `own` of `count`. Gives whether it has now become the sum of them all.

        `team` has the scope of its threads, their `sync`, which one `leads`, and a `mailbox` in
        shared memory for that one to tell the others."""
        is_whole: T.bool = True
        if count > 1:
            team.scope.copy(parts[slot_of(own), :, :], sums)
            team.sync()
            if team.leads:
                team.mailbox[0] = T.cuda.fetch_add(arrived.ptr_to([tile]), 1, order="acq_rel")
            team.sync()
            is_whole = team.mailbox[0] == count - 1
            if is_whole:
                team.scope.copy(sums, parts[slot_of(0), :, :])
                for part in T.serial(1, count, unroll=False):
                    team.scope.add(sums, sums, parts[slot_of(part), :, :])
        return is_whole

    return dict(combine=combine)

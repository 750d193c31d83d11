# Four blocks of a warp each. `chain` is passed from block to block by a release and an acquire.

from flatir.script import T, Tx


@T.function
def atomics(
    words: T.Tensor((8,), "int32"), wide: T.Tensor((2,), "int64"), steps: T.Tensor((3,)),
    floats: T.Tensor((3,)), turn: T.Tensor((1,), "int32"), chain: T.Tensor((1,), "int32"),
    votes: T.Tensor((4,), "uint32"),
):
    T.device_entry()
    block, lane = T.cta_id([4]), T.thread_id([32])
    rank = block * 32 + lane
    T.cuda.fetch_add(words.ptr_to([0]), rank)
    T.cuda.fetch_min(words.ptr_to([1]), -rank)
    T.cuda.fetch_max(words.ptr_to([2]), rank - 100)
    T.cuda.fetch_or(words.ptr_to([3]), 1 << block)
    T.cuda.fetch_and(words.ptr_to([4]), ~(1 << block))
    T.cuda.fetch_xor(words.ptr_to([5]), rank + 1)
    is_first = T.cuda.compare_exchange(words.ptr_to([6]), 0, 5) == 0
    T.cuda.fetch_add(words.ptr_to([7]), T.int32(is_first))
    T.cuda.fetch_add(wide.ptr_to([0]), T.int64(-1) << 33)
    T.cuda.fetch_add(wide.ptr_to([0]), T.cuda.exchange(wide.ptr_to([1]), T.int64(3)))
    Tx.cta.atomic_add(floats, steps)

    if lane == 0:
        while T.cuda.load_acquire(turn.data) != block:
            pass
        chain[0] = chain[0] * 10 + block + 1
        T.cuda.store_release(turn.data, block + 1)
    T.cuda.warp_sync()

    found = [
        T.cuda.all_sync(0xFFFFFFFF, lane < 32) * 2 + T.cuda.all_sync(0xFFFFFFFF, lane < 31),
        T.cuda.match_any_sync(0xFFFFFFFF, lane % 16),
        T.cuda.reduce_max_sync_u32(0xFFFFFFFF, lane * lane),
        T.cuda.shfl_up(lane * 10, 2),
    ]
    if rank == 5:
        for i, vote in enumerate(found):
            votes[i] = vote

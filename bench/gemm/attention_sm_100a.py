# FlashAttention forward for Blackwell; _attention.py says what it computes. A block has two halves
# of 128 queries, each with a warp that multiplies and four that weigh, so the tensor cores
# work for one while the other is in its softmax. A thread has one query, and so needs no shuffles.
# The weights go back into tensor memory in the place of their scores, for the next product to take.

from _attention import Heads, Softmax, Stream, Tiles, load_tiles
from _blackwell import allocate_tmem, free_tmem, row_per_thread, sums_in_tmem
from flatir.pieces import BarrierRing, PipelineState
from flatir.script import T, Tx

ROWS, KEYS, STRIP, LOADER = 128, 128, 32, 10


@T.inline
def in_pairs(scope, scores, totals, scale, bias):
    """As `exponentiate`, with Blackwell's instructions that work on two floats at once."""
    x, pack = T.meta_var((scores.local(), T.cuda.make_float2))
    scales, biases = pack(scale, scale), pack(bias.local()[0], bias.local()[0])
    total: T.uint64 = pack(totals.local()[0], 0.0)
    for j in T.serial(0, KEYS, step=2, unroll=True):
        powers = T.local_scalar("uint64")
        T.ptx.fma.rn.f32x2(powers, pack(x[j], x[j + 1]), scales, biases)
        x[j] = T.cuda.exp2_approx(T.cuda.float2_x(powers))
        x[j + 1] = T.cuda.exp2_approx(T.cuda.float2_y(powers))
        total = T.cuda.fadd2_rn(total, pack(x[j], x[j + 1]))
    totals.local()[0] = T.cuda.float2_x(total) + T.cuda.float2_y(total)


@T.inline
def rescale(sums, correction):
    """Multiplies a strip of each row by the row's correction, two floats at once."""
    x, pack = T.meta_var((sums.local(), T.cuda.make_float2))
    factors = pack(correction.local()[0], correction.local()[0])
    for j in T.serial(0, STRIP, step=2, unroll=True):
        pair = T.cuda.fmul2_rn(pack(x[j], x[j + 1]), factors)
        x[j] = T.cuda.float2_x(pair)
        x[j + 1] = T.cuda.float2_y(pair)


def attention_sm_100a(dtype="float16", D=128, causal=False, STAGES=2, MAX_BLOCKS=None):
    queries, keys = Heads(dtype, D)

    @T.function
    def attention(Q: queries, K: keys, V: keys, O: queries):
        # Causal tiles differ in length, so there the card deals them out.
        resident = T.meta_var(MAX_BLOCKS or (None if causal else T.cuda.sm_count()))
        tiles = Tiles(Q, K, causal, 2 * ROWS, KEYS, resident)
        T.device_entry(kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=1))
        block = T.cta_id([tiles.blocks])
        thread = T.thread_id([384])
        warp = T.cuda.shfl(thread // 32, 0)
        half = warp // 4 if warp < 8 else warp % 2

        pool = T.SMEMPool()
        q = Stream(pool, Q, 1, 2 * ROWS, readers=2)
        k = Stream(pool, K, STAGES, KEYS, readers=2)
        v = Stream(pool, V, STAGES, KEYS, readers=2)
        # One of each for each half.
        scored = BarrierRing(pool, 2)
        weighed = BarrierRing(pool, 2, arrivals=ROWS)
        summed = BarrierRing(pool, 2)
        tmem_base = pool.alloc((1,), "uint32")
        if warp == LOADER:
            allocate_tmem(tmem_base, 512)
        if thread == 0:
            for stream in (q, k, v):
                stream.full.init()
                stream.empty.init()
            for ring in (scored, weighed, summed):
                ring.init()
            T.ptx.fence.mbarrier_init()
        T.cuda.cta_sync()
        held_scores = sums_in_tmem(tmem_base, ROWS, KEYS, half * 256)
        held_weights = sums_in_tmem(tmem_base, ROWS, KEYS, half * 256, dtype)
        held_sums = sums_in_tmem(tmem_base, ROWS, D, half * 256 + KEYS)

        @T.inline
        def wait(ring, phase):
            ring.wait(dict(stage=half, phase=phase))
            T.ptx.tcgen05.fence.after_thread_sync()

        @T.inline
        def multiply():
            at_q, at_k, at_v = PipelineState(1), PipelineState(STAGES), PipelineState(STAGES)
            phase: T.int32 = 0
            for tile in tiles.of(block):
                at = tiles.locate(tile)
                if at.steps > 0:
                    q.full.wait(at_q)
                    for step in T.serial(at.steps, unroll=False):
                        k.full.wait(at_k)
                        T.ptx.tcgen05.fence.after_thread_sync()
                        own = q.tiles[0, half * ROWS : half * ROWS + ROWS, :]
                        Tx.gemm_async(held_scores, own, k.tiles[at_k.stage, :, :])
                        T.ptx.tcgen05.commit(scored.at(half))
                        T.ptx.tcgen05.commit(k.empty.at(at_k.stage))
                        if step == at.steps - 1:
                            T.ptx.tcgen05.commit(q.empty.at(0))
                        v.full.wait(at_v)
                        wait(weighed, phase)
                        values = v.tiles[at_v.stage, :, :]
                        Tx.gemm_async(held_sums, held_weights, values, transB=True, accum=step > 0)
                        T.ptx.tcgen05.commit(v.empty.at(at_v.stage))
                        T.ptx.tcgen05.commit(summed.at(half))
                        # Products into different places may overtake each other.
                        wait(summed, phase)
                        phase = phase ^ 1
                        at_k.advance()
                        at_v.advance()
                    at_q.advance()

        @T.inline
        def weigh():
            phase: T.int32 = 0
            scores = row_per_thread(32, KEYS)
            weights = row_per_thread(32, KEYS, dtype)
            strip = row_per_thread(32, STRIP)
            own = warp % 4 * 32

            @T.inline
            def read_strip(i):
                Tx.warp.copy_async(strip, held_sums[own : own + 32, i : i + STRIP])
                T.ptx.tcgen05.wait.ld()

            for tile in tiles.of(block):
                at = tiles.locate(tile)
                top = at.top + half * ROWS + own
                softmax = Softmax(Tx.warp, scores, D, slack=8.0, exponentiate=in_pairs)
                for step in T.serial(at.steps, unroll=False):
                    wait(scored, phase)
                    Tx.warp.copy_async(scores, held_scores[own : own + 32, :])
                    T.ptx.tcgen05.wait.ld()
                    tiles.mask(Tx.warp, scores, top, step)
                    softmax.weigh()
                    Tx.warp.cast(weights, scores)
                    Tx.warp.copy_async(held_weights[own : own + 32, :], weights)
                    moved = softmax.correction.local()[0] != 1.0
                    if step > 0 and T.cuda.any_sync(0xFFFFFFFF, moved):
                        for i in T.serial(0, D, step=STRIP, unroll=True):
                            read_strip(i)
                            rescale(strip, softmax.correction)
                            Tx.warp.copy_async(held_sums[own : own + 32, i : i + STRIP], strip)
                    T.ptx.tcgen05.wait.st()
                    T.ptx.tcgen05.fence.before_thread_sync()
                    weighed.arrive(half)
                    phase = phase ^ 1

                softmax.finish()
                if at.steps > 0:
                    wait(summed, phase ^ 1)
                for i in T.serial(0, D, step=STRIP, unroll=True):
                    if at.steps > 0:
                        read_strip(i)
                    else:
                        Tx.warp.zero(strip)
                    result = O[at.head, top : top + 32, i : i + STRIP]
                    Tx.warp.mul(result, strip, softmax.correction, compute="float32", clip=True)
            T.ptx.tcgen05.fence.before_thread_sync()

        if warp < 8:
            T.ptx.setmaxnreg.inc(232)
            weigh()
        else:
            T.ptx.setmaxnreg.dec(40)
            if warp < LOADER and T.ptx.elect_sync():
                multiply()
            elif warp == LOADER and T.ptx.elect_sync():
                load_tiles(tiles, block, q, k, v)

        T.cuda.warp_sync()
        T.cuda.cta_sync()
        if warp == LOADER:
            free_tmem(tmem_base, 512)

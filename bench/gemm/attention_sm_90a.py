# FlashAttention forward for Hopper; _attention.py says what it computes. Two consumers have 64
# queries each. A consumer starts the next scores and the product of the last weights with V, and
# weighs those scores while that product runs. The two take turns to start theirs, so that the
# tensor cores work for one while the other is in its softmax.

from _attention import Heads, Softmax, Stream, Tiles, load_tiles
from _hopper import LAUNCH, Block, Strips, registers
from flatir.pieces import PipelineState
from flatir.script import T, Tx


def attention_sm_90a(
    dtype="float16", D=128, causal=False, KEYS=128, STAGES=2, TURNS=True, MAX_BLOCKS=None
):
    queries, keys = Heads(dtype, D)

    @T.function
    def attention(Q: queries, K: keys, V: keys, O: queries):
        # Causal tiles differ in length, so there the card deals them out.
        resident = T.meta_var(MAX_BLOCKS or (None if causal else T.cuda.sm_count()))
        tiles = Tiles(Q, K, causal, 128, KEYS, resident)
        T.device_entry(**LAUNCH)
        block = Block(tiles.blocks, 2)
        pool = T.SMEMPool()
        strips = Strips(O, block, pool, D)
        q = Stream(pool, Q, 1, 128, readers=2)
        k = Stream(pool, K, STAGES, KEYS, readers=2)
        v = Stream(pool, V, STAGES, KEYS, readers=2)
        block.start((q.full, q.empty, k.full, k.empty, v.full, v.empty))

        @T.inline
        def produce():
            load_tiles(tiles, block.index, q, k, v)

        @T.inline
        def consume(consumer):
            at_q, at_k, at_v = PipelineState(1), PipelineState(STAGES), PipelineState(STAGES)
            scores = registers(64, KEYS, "float32")
            weights = registers(64, KEYS, dtype)
            sums = registers(64, D, "float32")
            output = strips.of(consumer)
            own = consumer * 64

            @T.inline
            def await_keys(step, steps):
                if step < steps:
                    k.full.wait(at_k)

            @T.inline
            def start_scores():
                Tx.wg.gemm_async(scores, q.tiles[0, own : own + 64, :], k.tiles[at_k.stage, :, :])
                T.ptx.wgmma.commit_group()

            @T.inline
            def start_values():
                v.full.wait(at_v)
                Tx.wg.gemm_async(sums, weights, v.tiles[at_v.stage, :, :], transB=True, accum=True)
                T.ptx.wgmma.commit_group()

            @T.inline
            def release(stream, state):
                if block.thread == 0:
                    stream.empty.arrive(state.stage)
                state.advance()

            @T.inline
            def await_turn():
                if TURNS:
                    T.ptx.bar.sync(1 + consumer, 256)

            @T.inline
            def pass_turn():
                if TURNS:
                    T.ptx.bar.arrive(2 - consumer, 256)

            if consumer == 1:
                pass_turn()
            for tile in tiles.of(block.index):
                at = tiles.locate(tile)
                softmax = Softmax(Tx.wg, scores, D)
                Tx.wg.zero(sums)
                if at.steps > 0:
                    q.full.wait(at_q)
                    k.full.wait(at_k)
                    start_scores()
                    T.ptx.wgmma.wait_group(0)
                    release(k, at_k)
                    tiles.mask(Tx.wg, scores, at.top + own, 0)
                    softmax.weigh()
                    Tx.wg.cast(weights, scores)
                    await_keys(1, at.steps)
                    for step in T.serial(1, at.steps, unroll=False):
                        await_turn()
                        start_scores()
                        start_values()
                        pass_turn()
                        T.ptx.wgmma.wait_group(1)
                        release(k, at_k)
                        tiles.mask(Tx.wg, scores, at.top + own, step)
                        softmax.weigh()
                        # Without this loop between them, the assembler would move the wait for
                        # the product above the softmax, and the two would no longer overlap.
                        await_keys(step + 1, at.steps)
                        T.ptx.wgmma.wait_group(0)
                        release(v, at_v)
                        Tx.wg.cast(weights, scores)
                        Tx.wg.mul(sums, sums, softmax.correction)
                    release(q, at_q)
                    start_values()
                    T.ptx.wgmma.wait_group(0)
                    release(v, at_v)
                softmax.finish()
                Tx.wg.mul(sums, sums, softmax.correction)
                output.store_all(sums, at.head, at.top + own, 0)
            # The last turn that was passed on is taken, so that no barrier is left half full.
            if consumer == 0:
                await_turn()
            output.finish()

        block.specialise(produce, consume)

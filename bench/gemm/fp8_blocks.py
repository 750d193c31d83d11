# D = A B^T in fp8 for Hopper, with a float32 factor for each 128 elements of a row of A and for
# each 128 by 128 of B. Each step multiplies one such block, and the threads then scale its sums and
# add them up. While one consumer does that, the tensor cores work for the other.

from _dense import Form, Problem
from _hopper import LAUNCH, Block, Ring, Stages, Strips, registers, stages_for
from _schedules import Tiles
from flatir.pieces import PipelineState
from flatir.script import T, Tx

SIDE = 128


def fp8_blocks(
    dtype="float8_e4m3fn", out="bfloat16", CLUSTER=2, STAGES=None, GROUP=8, MAX_BLOCKS=None
):
    form = Form(dtype, out)

    @T.function
    def gemm(
        A: form.A,
        B: form.B,
        # TMA loads these with A, so the factors of one block are a row, padded to 16 bytes.
        SFA: T.Tensor((T.ceildiv(form.K, SIDE), T.ceildiv(form.M, 4) * 4), "float32"),
        SFB: T.Tensor((T.ceildiv(form.N, SIDE), T.ceildiv(form.K, SIDE)), "float32"),
        D: form.D,
    ):
        problem = Problem(form, A, B, D)
        tiles = Tiles(problem, MAX_BLOCKS, SIDE, SIDE, SIDE, CLUSTER, GROUP)
        T.device_entry(**LAUNCH)
        block = Block(tiles.blocks, 2, CLUSTER)
        pool = T.SMEMPool()
        count = T.meta_var(STAGES or stages_for(problem, 2, SIDE, SIDE, SIDE, more_bytes=4 * SIDE))
        stages = Stages(problem, pool, count, SIDE, SIDE, SIDE)
        strips = Strips(D, block, pool, SIDE)
        staged = pool.alloc((count, SIDE), "float32", align=128)
        # Each warp reads its own rows' factors, so each frees the stage.
        ring = Ring(problem, block, pool, stages, readers=8, more_bytes=4 * SIDE)
        block.start(ring.barriers)

        @T.inline
        def load(state, item, top, left, step):
            ring.load(state, item, top, left, step)
            Tx.copy_async(
                staged[state.stage, :], SFA[step, top : top + SIDE], mbar=ring.full.at(state.stage)
            )

        @T.inline
        def consume(consumer):
            use = PipelineState(count)
            partial = registers(64, SIDE, "float32")
            sums = registers(64, SIDE, "float32")
            factors = T.alloc_reduced(sums)
            output = strips.of(consumer)
            own, lane = consumer * 64, block.thread % 32

            @T.inline
            def step(of_b):
                ring.full.wait(use)
                Tx.wg.mul(factors, staged[use.stage, own : own + 64], of_b)
                T.cuda.warp_sync()
                ring.start_product(partial, use.stage, own, False)
                T.ptx.wgmma.wait_group(0)
                if lane == 0:
                    ring.used.arrive(use.stage)
                Tx.wg.fma(sums, partial, factors, sums)
                use.advance()

            for tile in tiles.of(block.index):
                top, left = tiles.corner(block, tile)
                Tx.wg.zero(sums)
                # Each lane fetches one of B's next 32 factors, so a step reads no global memory.
                for first in T.serial(0, tiles.steps, step=32, unroll=False):
                    of_b = SFB[left // SIDE, T.min(first + lane, tiles.steps - 1)]
                    for i in T.serial(T.min(tiles.steps - first, 32), unroll=False):
                        step(T.cuda.shfl(of_b, i))
                output.store_all(sums, 0, top + own, left)
            output.finish()

        tiles.specialise(block, ring, load, consume)

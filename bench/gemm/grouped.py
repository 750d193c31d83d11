# Many products in one launch on Hopper, as a mixture of experts has them. The rows of A are sorted
# into groups, and each group has its own B:
#
#     D[begin:end] = A[begin:end] B[g]^T, where end - begin = sizes[g]
#
# Only the card knows the sizes. They must not be negative, or add up to more than M. Rows after the
# last group are left as they are.

from _dense import Form, Problem, elements_in, is_fp8
from _hopper import LAUNCH, Block, Consumer, Ring, Stages, stages_for
from flatir.pieces import PipelineState, grouped_tile
from flatir.script import T, Tx


def grouped(
    dtype="float16", out=None, TILE_M=128, TILE_N=None, STAGES=None, GROUP=8, MAX_BLOCKS=None
):
    assert TILE_M in (64, 128), "TILE_M is 64 or 128"
    form = Form(dtype, out)
    TILE_N, TILE_K = TILE_N or (128 if is_fp8(dtype) else 256), elements_in(128, dtype)
    CONSUMERS, G = TILE_M // 64, T.dynamic("G")

    @T.function
    def gemm(
        A: form.A, B: T.Tensor((G, form.N, form.K), dtype), sizes: T.Tensor((G,), "int32"),
        D: form.D,
    ):
        problem = Problem(form, A, B, D)
        steps, columns = T.ceildiv(problem.K, TILE_K), T.ceildiv(problem.N, TILE_N)
        most_tiles = (T.ceildiv(problem.M, TILE_M) + G) * columns if problem.M > 0 else 0
        blocks = T.min(MAX_BLOCKS or T.cuda.sm_count(), most_tiles)

        T.device_entry(**LAUNCH)
        block = Block(blocks, CONSUMERS)
        pool = T.SMEMPool()
        count = T.meta_var(STAGES or stages_for(problem, 0, TILE_M, TILE_N, TILE_K))
        stages = Stages(problem, pool, count, TILE_M, TILE_N, TILE_K)
        ring = Ring(problem, block, pool, stages, readers=CONSUMERS)
        block.start(ring.barriers)

        @T.inline
        def for_each_tile(work):
            """The tiles are numbered on from one group to the next, and dealt out in turn."""
            begin: T.int32 = 0
            tile: T.int32 = block.index
            for group in T.serial(G, unroll=False):
                size = sizes[group]
                rows = T.ceildiv(size, TILE_M)
                while tile < rows * columns:
                    row, column = grouped_tile(tile, rows, columns, GROUP)
                    work(group, begin + row * TILE_M, column * TILE_N, begin + size)
                    tile = tile + blocks
                tile = tile - rows * columns
                begin = begin + size

        @T.inline
        def produce():
            state = PipelineState(count, producer=True)

            @T.inline
            def load(group, top, left, end):
                for step in T.serial(steps, unroll=False):
                    ring.load(state, group, top, left, step)
                    state.advance()

            for_each_tile(load)

        @T.inline
        def consume(consumer):
            product = Consumer(problem, block, ring, consumer * 64, 64, TILE_N)

            # A group's last tile also sums rows of the next, which TMA could not leave out.
            @T.inline
            def multiply(group, top, left, end):
                product.multiply(steps)
                first = top + consumer * 64
                result = D[first : first + 64, left : left + TILE_N]
                problem.narrow(Tx.wg, result, product.sums, clip=(end, problem.N))

            for_each_tile(multiply)

        block.specialise(produce, consume)

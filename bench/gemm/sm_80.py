# The dense GEMM for Ampere, and any later card. Each block computes one tile, by the main loop of
# _ampere.py. _dense.py has the forms that the options in lower case choose.

from _ampere import Multiplier
from _dense import Form, Problem, box, elements_in, is_fp8, swizzle_for
from flatir.pieces import grouped_tile, launch_tuned
from flatir.script import T, Tx


@T.inline
def multiply_tiles(problem, TILE_M, TILE_N, TILE_K, STAGES, WARPS, GROUP):
    rows, columns = T.ceildiv(problem.M, TILE_M), T.ceildiv(problem.N, TILE_N)
    T.device_entry()
    block = T.cta_id([rows * columns * (1 if problem.batch is None else problem.batch)])
    T.thread_id([32 * WARPS[0] * WARPS[1]])
    item = block // (rows * columns)
    row, column = grouped_tile(block % (rows * columns), rows, columns, GROUP)
    top, left = row * TILE_M, column * TILE_N

    pool = T.SMEMPool()
    loop = Multiplier(problem, pool, TILE_M, TILE_N, TILE_K, STAGES, WARPS)
    loop.multiply(item, top, left, problem.K, T.ceildiv(problem.K, TILE_K))

    # The result leaves through the same shared memory, so that whole rows are stored at once.
    pool.move_base_to(0)
    d_tile = pool.alloc((TILE_M, TILE_N), problem.out, swizzle=swizzle_for(TILE_N, problem.out))
    T.cuda.cta_sync()
    problem.finish(Tx.cta, d_tile, loop.sums, item, top, left)
    T.cuda.cta_sync()
    Tx.cta.copy(box(problem.D, item, top, TILE_M, left, TILE_N), d_tile, clip=True)


def sm_80(
    dtype="float16", TILE_M=128, TILE_N=128, TILE_K=None, STAGES=4, WARPS=None, GROUP=8, TABLE=None,
    out=None, transpose_A=False, transpose_B=True, scale=False, batch=False,
):
    form = Form(dtype, out, transpose_A, transpose_B, scale, batch)

    @T.function
    def gemm(A: form.A, B: form.B, D: form.D, C: form.C, alpha: form.factor, beta: form.factor):
        problem = Problem(form, A, B, D, C, alpha, beta)

        @T.inline
        def launch(
            TILE_M=TILE_M, TILE_N=TILE_N, TILE_K=TILE_K, STAGES=STAGES, WARPS=WARPS, GROUP=GROUP
        ):
            depth = T.meta_var(TILE_K or elements_in(64, dtype))
            # fp8 has two sets of sums, so more warps share the tile.
            warps = T.meta_var(WARPS or ((2, 4) if is_fp8(dtype) else (2, 2)))
            multiply_tiles(problem, TILE_M, TILE_N, depth, STAGES, warps, GROUP)

        launch_tuned(TABLE, problem.sizes, launch)

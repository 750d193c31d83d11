# The main loop for Ampere, and any later card. cp.async keeps several stages of shared memory in
# flight, and while one slice of K is multiplied, ldmatrix fetches the next into other registers.

from _dense import elements_in, is_fp8
from flatir.pieces import mma_fragments
from flatir.script import T, Tx, dict


@T.inline
def Multiplier(problem, pool, TILE_M, TILE_N, TILE_K, STAGES, WARPS):
    a, b, dtype = T.meta_var((problem.a, problem.b, problem.dtype))
    DEPTH = T.meta_var(elements_in(32, dtype))
    SLICES = T.meta_var(TILE_K // DEPTH)
    assert STAGES >= 2 and TILE_K % (2 * DEPTH) == 0, (
        "two stages, of an even number of slices, at least"
    )
    orders = dict(transpose_A=a.transposed, transpose_B=not b.transposed)
    layouts = T.meta_var(mma_fragments(TILE_M, TILE_N, DEPTH, WARPS, dtype=dtype, **orders))

    a_tiles = a.stages(pool, STAGES, TILE_M, TILE_K)
    b_tiles = b.stages(pool, STAGES, TILE_N, TILE_K)
    a_slices = [T.alloc_local(a.stored(TILE_M, DEPTH), dtype, layout=layouts[1]) for _ in (0, 1)]
    b_slices = [T.alloc_local(b.stored(TILE_N, DEPTH), dtype, layout=layouts[2]) for _ in (0, 1)]
    sums = T.alloc_local((TILE_M, TILE_N), problem.sums, layout=layouts[0])
    # Some tensor cores keep only 14 bits of a sum of fp8, so they get no more than a step to add.
    PROMOTES = T.meta_var(is_fp8(dtype))
    target = T.alloc_local((TILE_M, TILE_N), "float32", layout=layouts[0]) if PROMOTES else sums

    @T.inline
    def fetch_slice(stage, i):
        for operand, tiles, slices in ((a, a_tiles, a_slices), (b, b_tiles, b_slices)):
            if operand.transposed:
                Tx.cta.copy(slices[i % 2], tiles[stage, i * DEPTH : (i + 1) * DEPTH, :])
            else:
                Tx.cta.copy(slices[i % 2], tiles[stage, :, i * DEPTH : (i + 1) * DEPTH])

    @T.inline
    def multiply_step(step):
        T.ptx.cp_async.commit_group()
        for i in tuple(range(SLICES)):
            if i + 1 < SLICES:
                fetch_slice(step % STAGES, i + 1)
            else:
                T.ptx.cp_async.wait_group(STAGES - 2)
                T.cuda.cta_sync()
                fetch_slice((step + 1) % STAGES, 0)
            Tx.cta.gemm(
                target, a_slices[i % 2], b_slices[i % 2], target,
                beta=0 if PROMOTES and i == 0 else 1, **orders, **problem.options,
            )
        if PROMOTES:
            Tx.cta.add(sums, sums, target)

    @T.inline
    def multiply(item, top, left, end, steps):
        """Sums the `steps` steps of K before `end`. Only the first may reach below 0, so the loop
        tests no edge. It reads the last row again for those beyond, whose sums nobody stores."""
        sides = T.meta_var(((a, a_tiles, top, TILE_M), (b, b_tiles, left, TILE_N)))

        @T.inline
        def start_step(step, stage, clip):
            k = end - (steps - step) * TILE_K
            for operand, tiles, first, rows in sides:
                Tx.cta.copy_async(
                    tiles[stage, :, :], operand.tile(item, first, rows, k, TILE_K),
                    clip=clip, clamp=-1 if operand.transposed else -2,
                )

        for step in T.serial(STAGES - 1, unroll=True):
            if step < steps:
                start_step(step, step, clip=True)
            T.ptx.cp_async.commit_group()
        Tx.cta.zero(sums)
        T.ptx.cp_async.wait_group(STAGES - 2)
        T.cuda.cta_sync()
        fetch_slice(0, 0)

        loading = T.max(steps - (STAGES - 1), 0)
        for step in T.serial(loading, unroll=False):
            start_step(step + (STAGES - 1), (step + (STAGES - 1)) % STAGES, clip=False)
            multiply_step(step)
        for step in T.serial(loading, steps, unroll=False):
            multiply_step(step)

    return dict(sums=sums, multiply=multiply)

# D = A B^T for a few rows of A, on any card. Such a product has too few tiles to keep the memory
# busy, so several blocks share the K of each. The result repeats exactly on one kind of card.

from _ampere import Multiplier
from _dense import Form, Problem, box, elements_in
from _partials import Partials
from flatir.script import T, Tx


def split_k(dtype="float16", out=None, TILE_M=16, TILE_N=64, STAGES=4, SPLITS=None):
    form = Form(dtype, out)
    TILE_K = elements_in(256, dtype)

    @T.function
    def gemm(A: form.A, B: form.B, D: form.D):
        problem = Problem(form, A, B, D)
        rows, columns = T.ceildiv(problem.M, TILE_M), T.ceildiv(problem.N, TILE_N)
        tiles, steps = rows * columns, T.ceildiv(problem.K, TILE_K)
        # Two blocks for each multiprocessor, if that leaves each enough steps to fill its stages.
        wanted = SPLITS or T.min(2 * T.cuda.sm_count() // T.max(tiles, 1), steps // STAGES)
        share = T.max(T.ceildiv(steps, T.max(wanted, 1)), 1)
        splits = T.max(T.ceildiv(steps, share), 1)
        shared_tiles = tiles if splits > 1 else 0
        partials = Partials(shared_tiles, shared_tiles * splits, TILE_M, TILE_N, form.sums)

        T.device_entry()
        tile, split = T.cta_id([tiles, splits])
        thread = T.thread_id([128])
        top, left = tile % rows * TILE_M, tile // rows * TILE_N

        pool = T.SMEMPool()
        loop = Multiplier(problem, pool, TILE_M, TILE_N, TILE_K, STAGES, (1, 4))
        mailbox = pool.alloc((1,), "int32")
        skipped = split * share
        loop.multiply(0, top, left, problem.K - skipped * TILE_K, T.min(steps - skipped, share))

        team = dict(scope=Tx.cta, sync=T.cuda.cta_sync, leads=thread == 0, mailbox=mailbox)
        if partials.combine(team, loop.sums, tile, split, splits, lambda i: tile * splits + i):
            problem.narrow(Tx.cta, box(D, 0, top, TILE_M, left, TILE_N), loop.sums, clip=True)

# The dense GEMM for Hopper. The host chooses a schedule of _schedules.py and a tile, and _dense.py
# has the forms that the options in lower case choose.

from _dense import Form, Problem, elements_in, is_fp8
from _schedules import cooperative, ping_pong, stream_k
from flatir.pieces import launch_tuned
from flatir.script import T

SCHEDULES = dict(cooperative=cooperative, ping_pong=ping_pong, stream_k=stream_k)
# Height, width, and blocks in a cluster. The first loads the least; the others fill the card where
# it would not.
TILES = (
    (128, 256, 2), (128, 240, 1), (128, 192, 2), (128, 128, 1), (128, 112, 1),
    (64, 128, 1), (64, 64, 1), (16, 64, 1),
)


def tiles_for(form, schedule):
    """The tiles that suit a form. A consumer has 192 registers for its sums and its result."""
    bits = (64 if is_fp8(form.dtype) else 32) + form.out.bits
    transposes = form.dtype.bits == 16 and (form.along_m or form.along_n)

    def suits(height, width, cluster):
        rows = height if schedule == "ping_pong" else 64
        is_whole = height >= 64 and width % 64 == 0
        return (
            rows * width * bits <= 128 * 192 * 32
            and (is_whole or (schedule == "cooperative" and not transposes))
            and (cluster == 1 or schedule != "stream_k")
        )

    widest = (128, 256, 1) if schedule == "stream_k" else (128, 128, 2)
    choices = TILES if suits(*TILES[0]) else (widest, *TILES)
    suitable = [tile for tile in choices if suits(*tile)]
    # Stream-K fills the card with any tile, so it takes the largest.
    return suitable[:1] if schedule == "stream_k" else suitable


def cost(problem, blocks, height, width, cluster):
    """The tiles of the busiest block, times a step's products and the rows that it loads."""
    tiles = T.int64(T.ceildiv(problem.M, height * cluster)) * T.ceildiv(problem.N, width)
    tiles = tiles if problem.batch is None else tiles * problem.batch
    waves = T.ceildiv(tiles, T.max(blocks // cluster, 1))
    return waves * (max(height, 64) * width // 16 + height + width // cluster)


@T.inline
def launch_best(form, problem, blocks, SCHEDULE, TILE, TILE_K, STAGES, GROUP):
    assert SCHEDULE in SCHEDULES, 'the schedule is "cooperative", "ping_pong" or "stream_k"'
    assert TILE is None or (TILE[0] in (16, 32, 64, 128) and TILE[1] % 16 == 0 and TILE[1] >= 64), (
        "TILE_M is 16, 32, 64 or 128, and TILE_N a multiple of 16 from 64"
    )
    assert TILE is None or SCHEDULE != "ping_pong" or TILE[0] * TILE[1] <= 128 * 128, (
        "one consumer cannot hold the sums of so large a tile"
    )
    choices = T.meta_var(tiles_for(form, SCHEDULE) if TILE is None else (TILE,))
    costs = [cost(problem, blocks, *tile) for tile in choices]
    best: T.int32 = 0
    least: T.int64 = costs[0]
    for i, spent in enumerate(costs):
        if spent < least:
            best = i
            least = spent
    for i, tile in enumerate(choices):
        if best == i:
            depth = T.meta_var(TILE_K or elements_in(128, form.dtype))
            height, width, cluster = T.meta_var(tile)
            SCHEDULES[SCHEDULE](problem, blocks, height, width, cluster, depth, STAGES, GROUP)


def sm_90a(
    dtype="float16", TILE=None, TILE_K=None, STAGES=None, GROUP=8, MAX_BLOCKS=None,
    SCHEDULE="cooperative", TABLE=None,
    out=None, transpose_A=False, transpose_B=True, scale=False, batch=False,
):
    form = Form(dtype, out, transpose_A, transpose_B, scale, batch)

    @T.function
    def gemm(A: form.A, B: form.B, D: form.D, C: form.C, alpha: form.factor, beta: form.factor):
        problem = Problem(form, A, B, D, C, alpha, beta)
        blocks = MAX_BLOCKS or T.cuda.sm_count()

        @T.inline
        def launch(SCHEDULE=SCHEDULE, TILE=TILE, TILE_K=TILE_K, STAGES=STAGES, GROUP=GROUP):
            launch_best(form, problem, blocks, SCHEDULE, TILE, TILE_K, STAGES, GROUP)

        launch_tuned(TABLE, problem.sizes, launch)

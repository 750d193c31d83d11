# What a script gets by `from flatir.pieces import ...`. It is compiled into the library, and
# whatever it emits takes the location of the script's own call.

from tvm_tirx.script import tirx as T
from tvm_tirx.layout import R, S, TileLayout, laneid, warpid


# ---- Layouts of tensor-core fragments ----


def _fragment(rows, columns, transposed=False, copies=None):
    """Each dimension is a list of (extent, stride) digits, most significant first."""
    digits = [*columns, *rows] if transposed else [*rows, *columns]
    shard = S[[digit[0] for digit in digits] : [digit[1] for digit in digits]]
    return TileLayout(shard if copies is None else shard + R[copies[0] : copies[1]])


def mma_fragments(M, N, K, warps=(1, 1), transpose_A=False, transpose_B=False):
    """The layouts of D, A and B for Tx.gemm, where a grid of warps shares out D."""
    assert M % (16 * warps[0]) == 0 and N % (8 * warps[1]) == 0 and K % 16 == 0, (
        "each warp's part must be a multiple of 16 by 8, and K a multiple of 16"
    )
    m, n, k = M // warps[0] // 16, N // warps[1] // 8, K // 16
    down, across = (warps[0], warps[1] @ warpid), (warps[1], 1 @ warpid)
    line, pairs = (8, 4 @ laneid), ((4, 1 @ laneid), (2, 1))
    d = _fragment((down, (m, 4 * n), (2, 2), line), (across, (n, 4), *pairs))
    a = _fragment((down, (m, 8 * k), (2, 2), line), ((2 * k, 4), *pairs), transpose_A, across)
    b = _fragment(((2 * k, 2), *pairs), (across, (n, 4 * k), line), transpose_B, down)
    return d, a, b


def wgmma_fragment(M, N):
    """The layout of C for Tx.wg.gemm_async."""
    assert M % 64 == 0 and N % 8 == 0, "a warpgroup's result is a multiple of 64 by 8"
    rows = ((M // 64, N // 2), (4, 1 @ warpid), (2, 2), (8, 4 @ laneid))
    return _fragment(rows, ((N // 8, 4), (4, 1 @ laneid), (2, 1)))


# ---- Pipelines ----


@T.inline
def PipelineState(stages, producer=False):
    """One party's place in a ring. A producer finds every stage free on its first lap."""
    stage = T.local_scalar("int32")
    phase = T.local_scalar("int32")
    stage = 0
    phase = 1 if producer else 0

    @T.inline
    def advance():
        stage = stage + 1
        if stage == stages:
            stage = 0
            phase = phase ^ 1

    return dict(stage=stage, phase=phase, advance=advance)


@T.inline
def BarrierRing(pool, stages, arrivals=1):
    """One mbarrier for each stage. A phase ends with its arrivals and the bytes expected."""
    barriers = pool.alloc((stages,), "uint64", align=8)

    def at(stage, rank=None):
        if rank is None:
            return barriers.ptr_to([stage])
        return T.reinterpret(T.Ptr(T.uint64, scope="shared"), T.ptx.mapa(at(stage), rank))

    @T.inline
    def init():
        for stage in T.serial(stages, unroll=True):
            T.ptx.mbarrier.init(at(stage), arrivals)

    @T.inline
    def wait(state):
        T.ptx.mbarrier.try_wait(at(state.stage), state.phase)

    @T.inline
    def arrive(stage, rank=None):
        if rank is None:
            T.ptx.mbarrier.arrive(at(stage))
        else:
            T.ptx.mbarrier.release_remote(at(stage), rank)

    @T.inline
    def expect(stage, bytes):
        T.ptx.mbarrier.arrive.expect_tx(at(stage), bytes)

    return dict(at=at, init=init, wait=wait, arrive=arrive, expect=expect)


# ---- The order of tiles ----


def grouped_tile(index, rows, columns, group=8):
    """Walks bands of `group` rows a column at a time, so that tiles in flight share operands."""
    top = index // (group * columns) * group
    height = T.min(rows - top, group)
    within = index % (group * columns)
    return top + within % height, within // height


@T.inline
def TileScheduler(rows, columns, cluster=1, group=8, max_blocks=None):
    """Shares tiles among as many clusters as the device runs at once. Make it on the host."""
    tiles = rows * columns
    resident = T.cuda.sm_count() if max_blocks is None else max_blocks
    clusters = T.min(tiles, T.max(resident // cluster, 1))
    return dict(
        blocks=clusters * cluster,
        tiles_of=lambda block: range(block // cluster, tiles, clusters),
        position=lambda tile: grouped_tile(tile, rows, columns, group),
    )

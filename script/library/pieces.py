# What a script gets by `from flatir.pieces import ...`. It is compiled into the library, and
# whatever it emits takes the location of the script's own call.

from tvm_tirx.script import tirx as T
from tvm_tirx.layout import R, S, TileLayout


# ---- Layouts of tensor-core fragments ----


def _fragment(rows, columns, transposed=False, copies=None):
    """Each dimension is a list of (extent, stride, axis) digits, most significant first."""
    digits = [*columns, *rows] if transposed else [*rows, *columns]
    shard = S[[digit[0] for digit in digits] : [digit[1] @ T.Axis(digit[2]) for digit in digits]]
    if copies is None:
        return TileLayout(shard)
    return TileLayout(shard + R[copies[0] : copies[1] @ T.Axis(copies[2])])


def _along_k(count, fragment):
    """The columns of `count` fragments that follow each other in a thread's registers."""
    extent, stride, axis = fragment.columns[0]
    if axis == "m" and extent * stride == fragment.size:
        return [(count * extent, stride, "m"), *fragment.columns[1:]]
    return [(count, fragment.size, "m"), *fragment.columns]


def mma_fragments(M, N, K, warps=(1, 1), transpose_A=False, transpose_B=False, dtype="float16"):
    """The layouts of D, A and B for Tx.gemm on inputs of `dtype`. A grid of warps shares out D."""
    atom = T._mma_sync_atom(dtype)
    assert M % (atom.m * warps[0]) == 0 and N % (atom.n * warps[1]) == 0 and K % atom.k == 0, (
        "each warp's part must be a multiple of 16 by 8, and K a multiple of 32 bytes"
    )
    m, n, k = M // warps[0] // atom.m, N // warps[1] // atom.n, K // atom.k
    down, across = (warps[0], warps[1], "warpid"), (warps[1], 1, "warpid")
    d_rows = [down, (m, n * atom.c.size, "m"), *atom.c.rows]
    d_columns = [across, (n, atom.c.size, "m"), *atom.c.columns]
    a_rows = [down, (m, k * atom.a.size, "m"), *atom.a.rows]
    b_columns = [across, (n, k * atom.b.size, "m"), *atom.b.rows]
    return (
        _fragment(d_rows, d_columns),
        _fragment(a_rows, _along_k(k, atom.a), transpose_A, across),
        _fragment(_along_k(k, atom.b), b_columns, transpose_B, down),
    )


def wgmma_fragment(M, N, dtype="float16"):
    """The layout of C for Tx.wg.gemm_async on inputs of `dtype`."""
    atom = T._wgmma_atom(dtype)
    assert M % atom.m == 0 and N % atom.n == 0, "a warpgroup's result is a multiple of 64 by 8"
    m, n = M // atom.m, N // atom.n
    rows = [(m, n * atom.c.size, "m"), *atom.c.rows]
    return _fragment(rows, [(n, atom.c.size, "m"), *atom.c.columns])


def wgmma_a_fragment(M, K, dtype="float16"):
    """The layout of an A in registers for Tx.wg.gemm_async. For 16 bits, it is that of C."""
    atom = T._wgmma_atom(dtype)
    assert M % atom.m == 0 and K % atom.k == 0, "A is a multiple of 64 rows by 32 bytes"
    m, k = M // atom.m, K // atom.k
    return _fragment([(m, k * atom.a.size, "m"), *atom.a.rows], _along_k(k, atom.a))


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
        """Moves on to the next stage."""
        stage = stage + 1
        if stage == stages:
            stage = 0
            phase = phase ^ 1

    @T.inline
    def skip(count):
        """Moves on by so many stages."""
        phase = phase ^ ((stage + count) // stages & 1)
        stage = (stage + count) % stages

    return dict(stage=stage, phase=phase, advance=advance, skip=skip)


@T.inline
def BarrierRing(pool, stages, arrivals=1):
    """One mbarrier for each stage. A phase ends with its arrivals and the bytes expected."""
    barriers = pool.alloc((stages,), "uint64", align=8)

    def at(stage, rank=None):
        """A pointer to a stage's mbarrier, in this block or in that of `rank`."""
        if rank is None:
            return barriers.ptr_to([stage])
        return T.reinterpret(T.Ptr(T.uint64, scope="shared"), T.ptx.mapa(at(stage), rank))

    @T.inline
    def init():
        """Initialises every mbarrier. One thread calls it."""
        for stage in T.serial(stages, unroll=True):
            T.ptx.mbarrier.init(at(stage), arrivals)

    @T.inline
    def wait(state):
        """Waits for the stage and phase of a PipelineState."""
        T.ptx.mbarrier.try_wait(at(state.stage), state.phase)

    @T.inline
    def arrive(stage, rank=None):
        """Arrives once. In the block of `rank`, that orders only this block's shared memory."""
        if rank is None:
            T.ptx.mbarrier.arrive(at(stage))
        else:
            T.ptx.mbarrier.release_remote(at(stage), rank)

    @T.inline
    def expect(stage, bytes):
        """Arrives once, and makes the phase wait for so many bytes of copies."""
        T.ptx.mbarrier.arrive.expect_tx(at(stage), bytes)

    return dict(at=at, init=init, wait=wait, arrive=arrive, expect=expect)


# ---- The order of tiles ----


def grouped_tile(index, rows, columns, group=8):
    """Walks bands of `group` rows a column at a time, so that tiles in flight share operands."""
    band = T.max(group, 1)
    top = index // (band * columns) * band
    height = T.min(rows - top, band)
    within = index % (band * columns)
    return top + within % height, within // height


@T.inline
def TileScheduler(rows, columns, cluster=1, group=8, max_blocks=None, batch=None):
    """Shares tiles among as many clusters as the device runs at once. Make it on the host."""
    tiles = rows * columns if batch is None else rows * columns * batch
    resident = T.cuda.sm_count() if max_blocks is None else max_blocks
    clusters = T.min(tiles, T.max(resident // cluster, 1))
    return dict(
        blocks=clusters * cluster,
        tiles_of=lambda block: range(block // cluster, tiles, clusters),
        item=lambda tile: None if batch is None else tile // (rows * columns),
        position=lambda tile: grouped_tile(
            tile if batch is None else tile % (rows * columns), rows, columns, group
        ),
    )


# ---- Options that were measured ----


@T.inline
def launch_tuned(table, sizes, launch):
    """On the host, calls `launch` with the options that a table of `flatir bench` has for this dict
    of sizes. With no table, another kind of card or other sizes, it calls it with none."""
    if table is None:
        launch()
    else:
        chosen: T.int32 = -1
        for i, choice in enumerate(table.choices):
            for shape in choice[1]:
                matches: T.bool = T.cuda.sm_count() == table.multiprocessors
                for name in tuple(sizes):
                    matches = matches and (name in shape and sizes[name] == shape[name])
                if matches:
                    chosen = i
        for i, choice in enumerate(table.choices):
            if chosen == i:
                launch(**choice[0])
        if chosen < 0:
            launch()

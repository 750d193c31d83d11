# What the attention kernels have in common: their problem, the order of their tiles, and a softmax
# that takes a row's keys a block at a time.
#
#     O[h] = softmax(Q[h] K[g]^T / sqrt(D)) V[g]
#
# The first axis counts the heads of all sequences. Each head g of K and V serves H / G adjacent
# ones of Q. If it is causal, query i sees the keys up to i + N - M. One that sees none gives zeros.

from flatir.pieces import BarrierRing, PipelineState
from flatir.script import SwizzleMode, T, Tx, dict

LOG2_E = 1.4426950408889634
INFINITY = float("inf")


def Heads(dtype, D):
    """The types of Q and O, and of K and V."""
    assert D in (64, 128), "a head has 64 or 128 elements"
    H, G, M, N = T.dynamic("H"), T.dynamic("G"), T.dynamic("M"), T.dynamic("N")
    return T.Tensor((H, M, D), dtype), T.Tensor((G, N, D), dtype)


@T.inline
def Tiles(Q, K, causal, QUERIES, KEYS, resident):
    """A tile is some queries of one head, and takes a step for each block of keys that they see."""
    (H, M, _), (G, N, _) = T.meta_var((Q.shape, K.shape))
    assert causal in (False, True), "causal is True or False"
    assert H == 0 or (G > 0 and H % G == 0), ("ValueError", ["H must be a multiple of G"])
    rows, sharing = T.ceildiv(M, QUERIES), H // T.max(G, 1)
    blocks = H * rows if resident is None else T.min(H * rows, resident)

    def keys_seen(query):
        return T.min(T.max(query + 1 + (N - M), 0), N) if causal else N

    @T.inline
    def locate(tile):
        # A head's last queries see the most keys, so they start first.
        head, top = tile // rows, (rows - 1 - tile % rows) * QUERIES
        group, steps = head // sharing, T.ceildiv(keys_seen(top + (QUERIES - 1)), KEYS)
        return dict(head=head, group=group, top=top, steps=steps)

    @T.inline
    def mask(scope, scores, top, step):
        """Hides the keys beyond a query's last. Most steps have none."""
        if (step + 1) * KEYS > keys_seen(top):
            scope.map(
                scores, lambda x, i, j: x if j < keys_seen(top + i) - step * KEYS else -INFINITY,
                scores,
            )

    def of(block):
        return range(block, H * rows, blocks)

    return dict(blocks=blocks, of=of, locate=locate, mask=mask)


@T.inline
def Stream(pool, X, stages, rows, readers):
    """Blocks of Q, K or V that TMA brings through a ring, from Hopper on."""
    D = T.meta_var(X.shape[2])
    tiles = pool.alloc((stages, rows, D), X.dtype, swizzle=SwizzleMode.SWIZZLE_128B_ATOM)
    full = BarrierRing(pool, stages)
    empty = BarrierRing(pool, stages, arrivals=readers)

    @T.inline
    def load(state, head, first):
        empty.wait(state)
        full.expect(state.stage, rows * D * X.dtype.bits // 8)
        Tx.copy_async(
            tiles[state.stage, :, :], X[head, first : first + rows, :],
            mbar=full.at(state.stage), prefetch_tensormap=True,
        )
        state.advance()

    return dict(tiles=tiles, stages=stages, full=full, empty=empty, load=load)


@T.inline
def load_tiles(tiles, block, q, k, v):
    """The work of the thread that loads. A tile with no steps needs no Q."""
    states = [PipelineState(stream.stages, producer=True) for stream in (q, k, v)]
    KEYS = T.meta_var(k.tiles.shape[1])
    for tile in tiles.of(block):
        at = tiles.locate(tile)
        if at.steps > 0:
            q.load(states[0], at.head, at.top)
        # K is needed a step before V.
        for step in T.serial(at.steps + 1, unroll=False):
            if step < at.steps:
                k.load(states[1], at.group, step * KEYS)
            if step > 0:
                v.load(states[2], at.group, (step - 1) * KEYS)


@T.inline
def exponentiate(scope, scores, totals, scale, bias):
    """Turns each score into 2 to the power of `score * scale + bias`, and adds it to the totals."""
    scope.map(scores, lambda x, b: T.cuda.exp2_approx(T.fma(x, scale, b)), scores, bias)
    scope.sum(totals, scores, accum=True)


@T.inline
def Softmax(scope, scores, D, slack=None, exponentiate=exponentiate):
    """Weights are relative to the highest score so far. Each step leaves in `correction` what the
    sums of the earlier steps must be multiplied by. With `slack`, a weight may reach 2 to that
    power before the reference moves, and so most corrections are 1."""
    scale = LOG2_E / T.sqrt(T.float32(D))
    peak = T.alloc_reduced(scores)
    before = T.alloc_reduced(scores)
    bias = T.alloc_reduced(scores)
    correction = T.alloc_reduced(scores)
    # The threads that share a row add up their totals only at the end.
    totals = T.alloc_reduced(scores, partial=True)
    scope.fill(peak, -INFINITY)
    scope.zero(totals)

    def finite(highest):
        return 0.0 if highest == -INFINITY else highest

    def moved(new, old):
        return old if (new - old) * scale <= slack else new

    def shrinkage(new, old):
        return T.cuda.exp2_approx((old - finite(new)) * scale)

    @T.inline
    def weigh():
        scope.copy(before, peak)
        scope.max(peak, scores, accum=True)
        if slack is not None:
            scope.map(peak, moved, peak, before)
        scope.map(correction, shrinkage, peak, before)
        scope.mul(totals, totals, correction)
        scope.map(bias, lambda highest: finite(highest) * -scale, peak)
        exponentiate(scope, scores, totals, scale, bias)

    @T.inline
    def finish():
        """Leaves in `correction` what the last sums must be multiplied by."""
        scope.sum(correction, totals, axes=1)
        scope.map(correction, lambda total: 0.0 if total == 0.0 else 1.0 / total, correction)

    return dict(correction=correction, weigh=weigh, finish=finish)

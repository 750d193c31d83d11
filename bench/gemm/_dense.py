# What the dense GEMMs have in common: their forms, and their operands as matrices cut into tiles.
#
#     D = A B^T, or with scale=True D = alpha A B^T + beta C

from flatir.script import SwizzleMode, T, Tx, dict

_SWIZZLES = (
    SwizzleMode.SWIZZLE_NONE,
    SwizzleMode.SWIZZLE_32B_ATOM,
    SwizzleMode.SWIZZLE_64B_ATOM,
    SwizzleMode.SWIZZLE_128B_ATOM,
)


def elements_in(size, dtype):
    return 8 * size // T.DataType(dtype).bits


def swizzle_for(length, dtype):
    """The widest swizzle that rows of this many elements allow."""
    size = min(length & -length, elements_in(128, dtype)) * T.DataType(dtype).bits // 8
    return _SWIZZLES[min(size // 32, 3)]


def is_fp8(dtype):
    return T.DataType(dtype) in (T.float8_e4m3fn, T.float8_e5m2)


def Form(dtype, out=None, transpose_A=False, transpose_B=True, scale=False, batch=False):
    """The types of a GEMM's parameters. Untransposed, A is (M, K) and B is (K, N)."""
    for flag in (transpose_A, transpose_B, scale, batch):
        assert flag in (False, True), "transpose_A, transpose_B, scale and batch are True or False"
    dtype = T.DataType(dtype)
    sums = T.int32 if dtype in (T.int8, T.uint8) else T.float32
    out = T.DataType(out or (T.bfloat16 if is_fp8(dtype) else dtype if dtype.bits == 16 else sums))
    L, M, N, K = T.dynamic("L"), T.dynamic("M"), T.dynamic("N"), T.dynamic("K")

    def matrices(rows, columns, dtype):
        return T.Tensor((L, rows, columns) if batch else (rows, columns), dtype)

    return dict(
        A=matrices(K, M, dtype) if transpose_A else matrices(M, K, dtype),
        B=matrices(N, K, dtype) if transpose_B else matrices(K, N, dtype),
        C=matrices(M, N, out) if scale else None,
        D=matrices(M, N, out),
        factor=(T.int32 if out == sums == T.int32 else T.float32) if scale else None,
        M=M, N=N, K=K, dtype=dtype, out=out, sums=sums,
        along_m=transpose_A, along_n=not transpose_B,
    )


def box(X, item, top, rows, left, columns):
    """A tile of a matrix, or of one in a batch."""
    if len(X.shape) == 2:
        return X[top : top + rows, left : left + columns]
    return X[item, top : top + rows, left : left + columns]


def Operand(X, transposed=False, packed=None):
    """A or B, seen as rows of length K. If it is transposed, X holds those as its columns.
    `packed` is its view as bytes, if its elements are narrower."""

    def stored(rows, depth):
        return (depth, rows) if transposed else (rows, depth)

    def tile(item, first, rows, k, depth):
        if transposed:
            return box(X, item, k, depth, first, rows)
        return box(X, item, first, rows, k, depth)

    @T.inline
    def stages(pool, count, rows, depth):
        shape = T.meta_var(stored(rows, depth))
        tiles = pool.alloc((count, *shape), X.dtype, swizzle=swizzle_for(shape[1], X.dtype))
        return tiles

    @T.inline
    def load(tiles, stage, item, first, step, signal):
        """Fills a stage by TMA, which takes elements of less than a byte only as bytes."""
        if X.dtype.bits < 8:
            Operand(packed).load(tiles.view("uint8"), stage, item, first, step, signal)
        else:
            rows, depth = T.meta_var(stored(tiles.shape[1], tiles.shape[2]))
            source = tile(item, first, rows, step * depth, depth)
            Tx.copy_async(tiles[stage, :, :], source, **signal)

    return dict(transposed=transposed, stored=stored, tile=tile, stages=stages, load=load)


@T.inline
def _transposed(X):
    """A copy of each matrix with its axes swapped, by a kernel of its own."""
    count, rows, columns = X.shape[0] if len(X.shape) == 3 else 1, X.shape[-2], X.shape[-1]
    copy = T.alloc_buffer((*X.shape[:-2], columns, rows), X.dtype)
    down, across = T.ceildiv(rows, 64), T.ceildiv(columns, 64)
    with T.device_entry():
        block = T.cta_id([count * down * across])
        T.thread_id([256])
        item, left = block // (down * across), block % across * 64
        top = block // across % down * 64
        tile = T.alloc_shared((64, 64), X.dtype)
        Tx.cta.copy(tile, box(X, item, top, 64, left, 64), clip=True)
        T.cuda.cta_sync()
        swapped = tile.view(64, 64, layout=T.TileLayout(T.S[(64, 64) : (1, 64)]))
        Tx.cta.copy(box(copy, item, left, 64, top, 64), swapped, clip=True)
    return copy


@T.inline
def require_rows(N, n_step, K, k_step):
    """Copies move 16 bytes at a time, so each row must be a multiple of that."""
    steps = str(n_step) + ("" if n_step == k_step else " and " + str(k_step))
    assert N % n_step == 0 and K % k_step == 0, (
        "ValueError", ["N and K must be multiples of " + steps],
    )


@T.inline
def Problem(form, A, B, D, C=None, alpha=None, beta=None, transposes=(16,)):
    """Checks one call's sizes. `transposes` lists the widths of the elements that the tensor cores
    can read along M or N. Any other operand that is stored so is first turned round."""
    M, N = T.meta_var((D.shape[-2], D.shape[-1]))
    K = T.meta_var(A.shape[-2 if form.along_m else -1])
    run = T.meta_var(elements_in(16, form.dtype))
    require_rows(N, max(elements_in(16, form.out), run if form.along_n else 1), K, run)
    if form.along_m:
        assert M % run == 0, ("ValueError", ["M must be a multiple of " + str(run)])

    @T.inline
    def operand(X, transposed):
        if transposed and form.dtype.bits not in transposes:
            return Operand(_transposed(X))
        if form.dtype.bits < 8:
            packed = T.decl_buffer((X.shape[0], K // 2), "uint8", data=X.data)
            return Operand(X, packed=packed)
        return Operand(X, transposed)

    @T.inline
    def narrow(scope, result, sums, clip=None):
        """A narrow integer saturates. A cast from an integer would wrap, but not from a float."""
        edges = dict() if clip is None else dict(clip=clip)
        if form.out in (T.int8, T.uint8, T.int16, T.uint16):
            scope.map(result, lambda total: T.float32(total), sums, **edges)
        else:
            scope.cast(result, sums, **edges)

    @T.inline
    def finish(scope, result, sums, item, top, left):
        """Turns a tile's sums into its elements of D. As in BLAS, a beta of 0 leaves C unread."""
        if C is None:
            narrow(scope, result, sums)
        elif beta == 0:
            scope.map(result, lambda total: alpha * total, sums)
        else:
            before = box(C, item, top, sums.shape[0], left, sums.shape[1])
            scope.map(result, lambda total, c: alpha * total + beta * c, sums, before, clip=True)

    a = operand(A, form.along_m)
    b = operand(B, form.along_n)
    return dict(
        a=a, b=b, D=D, M=M, N=N, K=K, sizes=dict(M=M, N=N, K=K), narrow=narrow, finish=finish,
        dtype=form.dtype, out=form.out, sums=form.sums,
        batch=D.shape[0] if len(D.shape) == 3 else None,
        options=dict(is_AB_tf32=True) if form.dtype == T.float32 else dict(),
    )

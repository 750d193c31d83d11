# Copies a matrix through swizzled shared memory, and reads the tile back element by element.

from flatir.script import T, Tx

SWIZZLE = 3
ROWS, COLUMNS = 32, 64
Matrix = T.Tensor((4 * ROWS, COLUMNS), T.float16)


@T.function
def staged_copy(A: Matrix, B: Matrix, C: Matrix):
    T.device_entry()
    block = T.cta_id([4])
    thread = T.thread_id([COLUMNS])
    pool = T.SMEMPool()
    layout = T.mma_shared_layout(T.float16, SWIZZLE, (ROWS, COLUMNS))
    tile = pool.alloc((ROWS, COLUMNS), T.float16, layout=layout)
    pool.commit()

    top = block * ROWS
    Tx.cta.copy(tile, A[top : top + ROWS, :])
    T.cuda.cta_sync()
    Tx.cta.copy(B[top : top + ROWS, :], tile)
    for row in range(ROWS):
        C[top + row, thread] = tile[row, thread]


@T.function
def reference(A: Matrix, B: Matrix, C: Matrix):
    for i, j in T.grid(*A.shape):
        B[i, j] = C[i, j] = A[i, j]

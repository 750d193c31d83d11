from flatir.script import T

TILE = 32
ROWS = 8  # of the tile that a block moves at a time


@T.function
def transpose[m, n](A: T.Tensor((m, n), T.float32), B: T.Tensor((n, m), T.float32)):
    grid = T.meta_var((T.ceildiv(n, TILE), T.ceildiv(m, TILE)))
    T.device_entry(launch=T.cuda.LaunchConfig(grid=grid, block=(TILE, ROWS)))
    # The extra column puts the elements of a column in different banks.
    tile = T.alloc_shared((TILE, TILE + 1), T.float32)
    top, left = T.cuda.block_idx("y") * TILE, T.cuda.block_idx("x") * TILE
    x = T.cuda.thread_idx("x")
    for y in range(T.cuda.thread_idx("y"), TILE, ROWS):
        if top + y < m and left + x < n:
            tile[y, x] = A[top + y, left + x]
    T.cuda.cta_sync()
    for y in range(T.cuda.thread_idx("y"), TILE, ROWS):
        if left + y < n and top + x < m:
            B[left + y, top + x] = tile[x, y]


@T.function
def reference[m, n](A: T.Tensor((m, n), T.float32), B: T.Tensor((n, m), T.float32)):
    for i, j in T.grid(m, n):
        B[j, i] = A[i, j]

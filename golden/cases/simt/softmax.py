# One warp for each row.

from flatir.script import T

rows, columns = T.dynamic("rows"), T.dynamic("columns")
Matrix = T.Tensor((rows, columns), T.float32)


@T.inline
def across_warp(value, combine):
    for mask in (16, 8, 4, 2, 1):
        value = combine(value, T.cuda.shfl_xor(value, mask))


@T.function
def softmax(X: Matrix, Y: Matrix):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=rows, block=32))
    row, lane = T.cuda.block_idx("x"), T.cuda.thread_idx("x")
    largest: T.float32 = T.float32("-inf")
    for j in range(lane, columns, 32):
        largest = T.max(largest, X[row, j])
    across_warp(largest, T.max)
    total: T.float32 = 0
    for j in range(lane, columns, 32):
        total += T.exp(X[row, j] - largest)
    across_warp(total, lambda a, b: a + b)
    for j in range(lane, columns, 32):
        Y[row, j] = T.exp(X[row, j] - largest) / total


@T.function
def reference(X: Matrix, Y: Matrix):
    for i in range(rows):
        total: T.float64 = 0
        for j in range(columns):
            total += T.exp(T.float64(X[i, j]))
        for j in range(columns):
            Y[i, j] = T.exp(T.float64(X[i, j])) / total

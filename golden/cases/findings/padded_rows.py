# Rows of three are padded to four, so the compiler loads an element that nothing wrote.

from flatir.script import T, Tx


def padded_rows(COLUMNS=3):
    @T.function
    def row_sums(X: T.Tensor((32, 3)), Y: T.Tensor((32,))):
        T.device_entry()
        row = T.thread_id([32])
        rows = T.alloc_shared((32, 4))
        Tx.cta.copy(rows[:, 0:3], X)
        T.cuda.cta_sync()
        Y[row] = rows[row, 0] + rows[row, 1] + rows[row, COLUMNS - 1]

# D = A B^T for Ampere, and any later card. cp.async keeps several stages of shared memory in
# flight, and while one slice of K is multiplied, ldmatrix fetches the next into other registers.

from flatir.pieces import grouped_tile, mma_fragments
from tvm_tirx.layout import SwizzleMode


def sm_80(dtype="float16", TILE_M=128, TILE_N=128, TILE_K=32, STAGES=4, WARPS=(2, 2), GROUP=8):
    assert STAGES >= 2 and TILE_K % 32 == 0, "two stages, of an even number of slices, at least"
    SLICES = TILE_K // 16
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM if TILE_K % 64 == 0 else SwizzleMode.SWIZZLE_64B_ATOM
    d_fragment, a_fragment, b_fragment = mma_fragments(TILE_M, TILE_N, 16, WARPS, transpose_B=True)

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        rows, columns = T.ceildiv(M, TILE_M), T.ceildiv(N, TILE_N)
        steps = T.ceildiv(K, TILE_K)

        T.device_entry()
        block = T.cta_id([rows * columns])
        T.thread_id([32 * WARPS[0] * WARPS[1]])
        row, column = grouped_tile(block, rows, columns, GROUP)
        top, left = row * TILE_M, column * TILE_N

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, TILE_M, TILE_K), dtype, swizzle=swizzle)
        b_tiles = pool.alloc((STAGES, TILE_N, TILE_K), dtype, swizzle=swizzle)
        pool.move_base_to(0)
        d_tile = pool.alloc((TILE_M, TILE_N), dtype, swizzle=SwizzleMode.SWIZZLE_128B_ATOM)
        a = [T.alloc_local((TILE_M, 16), dtype, layout=a_fragment) for _ in (0, 1)]
        b = [T.alloc_local((TILE_N, 16), dtype, layout=b_fragment) for _ in (0, 1)]
        sums = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)

        # Steps past the end read nothing and give zeros, which spares the loop a branch.
        @T.inline
        def start_step(step, stage):
            k = step * TILE_K
            Tx.cta.copy_async(
                a_tiles[stage, :, :], A[top : top + TILE_M, k : k + TILE_K], clip=True
            )
            Tx.cta.copy_async(
                b_tiles[stage, :, :], B[left : left + TILE_N, k : k + TILE_K], clip=True
            )
            T.ptx.cp_async.commit_group()

        @T.inline
        def fetch_slice(stage, i):
            Tx.cta.copy(a[i % 2], a_tiles[stage, :, 16 * i : 16 * i + 16])
            Tx.cta.copy(b[i % 2], b_tiles[stage, :, 16 * i : 16 * i + 16])

        for step in T.serial(STAGES - 1, unroll=True):
            start_step(step, step)
        Tx.cta.zero(sums)
        T.ptx.cp_async.wait_group(STAGES - 2)
        T.cuda.cta_sync()
        fetch_slice(0, 0)

        for step in T.serial(steps, unroll=False):
            start_step(step + (STAGES - 1), (step + (STAGES - 1)) % STAGES)
            for i in tuple(range(SLICES)):
                if i + 1 < SLICES:
                    fetch_slice(step % STAGES, i + 1)
                else:
                    T.ptx.cp_async.wait_group(STAGES - 2)
                    T.cuda.cta_sync()
                    fetch_slice((step + 1) % STAGES, 0)
                Tx.cta.gemm(sums, a[i % 2], b[i % 2], sums, transpose_B=True, beta=1)

        # The result leaves through the same shared memory, so that whole rows are stored at once.
        T.ptx.cp_async.wait_group(0)
        T.cuda.cta_sync()
        Tx.cta.cast(d_tile, sums)
        T.cuda.cta_sync()
        Tx.cta.copy(D[top : top + TILE_M, left : left + TILE_N], d_tile, clip=True)

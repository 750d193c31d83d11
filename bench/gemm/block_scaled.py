# D = A B^T in MXFP8 or NVFP4 for Blackwell, whose tensor cores multiply each block of a row by its
# own factor. The factors are stored as cuBLASLt takes them: in chunks for 128 rows and four blocks,
# where block j of row r is at [r % 32, r // 32, j]. What pads a chunk must not be NaN.

from _dense import Form, Problem, elements_in
from _pairs import multiply_in_pairs
from flatir.script import R, S, T, TCol, TileLayout, TLane, Tx, dict

# The type of the elements, that of the factors, and the length of a block.
FORMATS = dict(
    mxfp8=("float8_e4m3fn", "float8_e8m0fnu", 32), nvfp4=("float4_e2m1fn", "float8_e4m3fn", 16)
)


@T.inline
def Scales(SFA, SFB, TILE_N, CHUNKS, STAGES):
    """Each stage has CHUNKS along K, for the block's 128 rows of A and for all the tile's of B."""
    BANDS, BLOCKS = T.meta_var((1 + TILE_N // 128, 4 * CHUNKS))
    # As words, a chunk is one row of a box for TMA.
    words = [
        T.decl_buffer((X.shape[0], X.shape[1], 128), "uint32", data=X.data) for X in (SFA, SFB)
    ]
    digits = T.meta_var((STAGES * BANDS, 4, 32, CHUNKS, 4))
    shape = T.meta_var((STAGES, BANDS * 128, BLOCKS))

    @T.inline
    def stages(pool, address):
        chunks = pool.alloc((STAGES, BANDS, CHUNKS, 128), "uint32", align=128)
        staged = T.decl_buffer(
            shape, SFA.dtype, data=chunks.data,
            layout=TileLayout(S[digits : (512 * CHUNKS, 4, 16, 512, 1)]),
        )
        COLUMNS = T.meta_var(16 * STAGES * BANDS)
        strides = T.meta_var((16 @ TCol, 4 @ TCol, 1 @ TLane, COLUMNS @ TCol, 1 @ TCol))
        factors = T.decl_buffer(
            shape, SFA.dtype, scope="tmem", allocated_addr=address,
            layout=TileLayout(S[digits:strides] + R[4 : 32 @ TLane]),
        )

        @T.inline
        def load(stage, top, left, step, signal):
            k, band = step * CHUNKS, left // 128
            Tx.copy_async(chunks[stage, 0, :, :], words[0][top // 128, k : k + CHUNKS, :], **signal)
            of_b = words[1][band : band + (BANDS - 1), k : k + CHUNKS, :]
            Tx.copy_async(chunks[stage, 1:BANDS, :, :], of_b, **signal)

        @T.inline
        def to_tmem(stage):
            Tx.copy_async(factors[stage, :, :], staged[stage, :, :], cta_group=2)
            return factors[stage, 0:128, :], factors[stage, 128 : 128 + TILE_N, :]

        return dict(load=load, to_tmem=to_tmem)

    return dict(bytes=BANDS * CHUNKS * 512, stages=stages)


def block_scaled(format="mxfp8", out="bfloat16", TILE_N=256, STAGES=5, GROUP=8, MAX_BLOCKS=None):
    assert format in ("mxfp8", "nvfp4"), 'the format is "mxfp8" or "nvfp4"'
    dtype, factor, BLOCK = FORMATS[format]
    form = Form(dtype, out)
    TILE_K = elements_in(128, dtype)
    CHUNKS = TILE_K // (4 * BLOCK)
    assert STAGES * (128 + TILE_N) // 32 * CHUNKS <= 256, "the factors do not fit in tensor memory"

    def factors(rows):
        return T.Tensor((T.ceildiv(rows, 128), T.ceildiv(form.K, 4 * BLOCK), 32, 4, 4), factor)

    @T.function
    def gemm(A: form.A, B: form.B, SFA: factors(form.M), SFB: factors(form.N), D: form.D):
        problem = Problem(form, A, B, D)
        scales = Scales(SFA, SFB, TILE_N, CHUNKS, STAGES)
        multiply_in_pairs(problem, TILE_N, TILE_K, STAGES, GROUP, MAX_BLOCKS, scales)

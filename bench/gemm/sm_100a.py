# The dense GEMM for Blackwell, by the kernel of _pairs.py. _dense.py has the forms that the options
# in lower case choose.

from _dense import Form, Problem, elements_in
from _pairs import multiply_in_pairs
from flatir.pieces import launch_tuned
from flatir.script import T


def sm_100a(
    dtype="float16", TILE_N=256, TILE_K=None, STAGES=6, GROUP=8, MAX_BLOCKS=None, TABLE=None,
    out=None, transpose_A=False, transpose_B=True, scale=False, batch=False,
):
    form = Form(dtype, out, transpose_A, transpose_B, scale, batch)

    @T.function
    def gemm(A: form.A, B: form.B, D: form.D, C: form.C, alpha: form.factor, beta: form.factor):
        problem = Problem(form, A, B, D, C, alpha, beta, transposes=(8, 16))

        @T.inline
        def launch(TILE_N=TILE_N, TILE_K=TILE_K, STAGES=STAGES, GROUP=GROUP):
            depth = T.meta_var(TILE_K or elements_in(128, dtype))
            multiply_in_pairs(problem, TILE_N, depth, STAGES, GROUP, MAX_BLOCKS)

        launch_tuned(TABLE, problem.sizes, launch)

"""T.print. Each tile holds known numbers, and the expected lines come from NumPy's indexing."""

import numpy as np
import pytest

HEAD = """
from flatir.pieces import mma_fragments, wgmma_fragment
from tvm.tirx.layout import R, S, TCol, TileLayout, TLane, laneid, tid_in_wg, tx, wid_in_wg

@T.function
def show(X: T.Tensor({shape}, "{dtype}")):
"""


@pytest.fixture
def run(flatir, tmp_path):
    def printed(body, x, dtype=None, *options, on_card=False):
        head = HEAD.format(shape=x.shape, dtype=dtype or x.dtype)
        (tmp_path / "show.py").write_text(head + "".join(f"    {it}\n" for it in body))
        np.save(tmp_path / "x.npy", x)
        words = ["show.py", "X=x.npy", *options]
        if on_card:
            return flatir(
                "exec",
                "--",
                flatir.path,
                "run",
                *words,
                "--device=cuda",
                "--message-format=json",
                cwd=tmp_path,
            )
        return flatir("run", *words, "--check", cwd=tmp_path)

    return printed


def lines_of(outcome):
    outcome.assert_clean()
    return [it for it in outcome.output.splitlines() if not it.startswith("running on")]


def expected(name, x, rows=None, columns=None, lead=""):
    columns = columns or range(x.shape[1])
    return [
        f"{lead}{name}[{row}, {run.start}:{run.stop}] = " + " ".join(f"{x[row, i]:g}" for i in run)
        for row in rows or range(x.shape[0])
        for run in (columns[at : at + 16] for at in range(0, len(columns), 16))
    ]


def counting(rows, columns, dtype="float32"):
    return (np.arange(rows * columns).reshape(rows, columns) % 2039).astype(dtype)


def kernel(threads, grid=1):
    return f"T.device_entry(launch=T.cuda.LaunchConfig(grid={grid}, block={threads}))"


NUMBERS = (
    'T.print("100% é\\\\n\\"??/", X[0, 1] > 0, X[0, 0] > 0, T.int8(-5), T.uint64(2**64 - 1), '
    'X[0, 1] / 10, T.float64(X[0, 1]) / 3, T.float16(X[0, 1] / 3), T.float32("-inf"))'
)
THEIR_TEXT = (
    '100% é\\n"??/ True False -5 18446744073709551615 0.100000001 0.33333333333333331 0.33325 -inf'
)


@pytest.mark.parametrize("on_card", [False, True])
def test_the_host_and_a_kernel_write_the_same_text_in_order(run, on_card):
    launch = "with " + kernel(1) + ":"
    vector = 'T.print(T.Ramp(1, 2, 3), 7, sep="|")'
    body = [
        NUMBERS,
        vector,
        launch,
        "    " + NUMBERS,
        "    " + vector,
        "T.print()",
        'T.print("end")',
    ]
    outcome = run(body, counting(1, 2), on_card=on_card)
    assert lines_of(outcome) == [THEIR_TEXT, "(1, 3, 5)|7"] * 2 + ["", "end"]


def test_a_tensor_of_the_host(run):
    x = counting(3, 37)
    outcome = run(['T.print("n", 3, X)', "T.print(X[:, 5])", "T.print(X[1:2, 7:8])"], x)
    assert lines_of(outcome) == [
        *expected("X", x, lead="n 3 "),
        "X[0:3, 5] = 5 42 79",
        "X[1, 7] = 44",
    ]


def test_a_slice_whose_size_is_known_only_at_run_time(run):
    x = counting(2, 40)
    outcome = run([kernel(32), "n = T.int32(X[0, 21])", "T.print(X[:, 2 : 2 + n])"], x)
    assert lines_of(outcome) == expected("X", x, columns=range(2, 23))
    outcome = run(['T.print("none:", X[0, 0 : T.int32(X[0, 0])])'], x)
    assert lines_of(outcome) == ["none: this slice of X is empty"]


def test_values_start_the_lines_of_the_tiles_that_follow_them(run):
    outcome = run(['T.print("a", X[0, :], X[1, :], "b", X[1, :], "end")'], counting(2, 2))
    assert lines_of(outcome) == [
        "a X[0, 0:2] = 0 1",
        "a X[1, 0:2] = 2 3",
        "b X[1, 0:2] = 2 3",
        "end",
    ]


def test_each_slice_that_threads_name_is_printed(run):
    x = counting(4, 3)
    outcome = run([kernel(64), 'T.print(X[T.cuda.thread_idx("x") // 16, :])'], x)
    assert sorted(lines_of(outcome)) == expected("X", x)


def test_swizzled_shared_memory_is_printed_once_by_each_block(run):
    x = counting(8, 64, "float16")
    body = [
        kernel(128, grid=2),
        "pool = T.SMEMPool()",
        'tile = pool.alloc((8, 64), "float16", swizzle=3)',
        "pool.commit()",
        "Tx.cta.copy(tile, X)",
        "T.cuda.cta_sync()",
        'T.print("block", T.cuda.block_idx("x"), tile)',
    ]
    blocks = [line for i in range(2) for line in expected("tile", x, lead=f"block {i} ")]
    assert lines_of(run(body, x)) == blocks


@pytest.mark.parametrize(
    ("condition", "times"), [("thread == 77", 1), ("thread // 32 == 2", 1), ("thread >= 70", 2)]
)
def test_under_a_condition_each_warp_that_gets_there_prints(run, condition, times):
    body = [kernel(128), 'thread = T.cuda.thread_idx("x")', f"if {condition}:", "    T.print(X)"]
    assert lines_of(run(body, counting(1, 4))) == ["X[0, 0:4] = 0 1 2 3"] * times


def test_a_print_after_some_threads_have_left(run):
    body = [kernel(64), 'if T.cuda.thread_idx("x") < 40:', "    return", "T.print(X)"]
    assert lines_of(run(body, counting(1, 2))) == ["X[0, 0:2] = 0 1"]


def test_a_print_before_some_threads_leave(run):
    body = [kernel(64), "T.print(X)", 'if T.cuda.thread_idx("x") < 40:', "    return"]
    assert lines_of(run(body, counting(1, 2))) == ["X[0, 0:2] = 0 1"]


def test_each_thread_prints_its_own_array(run):
    body = [
        kernel(2),
        "own: T.float32[3]",
        'Tx.copy(own, X[T.cuda.thread_idx("x"), :])',
        "T.print(own)",
    ]
    assert lines_of(run(body, counting(2, 3))) == ["own[0:3] = 0 1 2", "own[0:3] = 3 4 5"]


@pytest.mark.parametrize(
    ("threads", "scope", "shape", "layout"),
    [
        (32, "warp", (16, 24), "mma_fragments(16, 24, 16)[0]"),
        (128, "wg", (64, 40), "wgmma_fragment(64, 40)"),
        (128, "wg", (32, 16), "mma_fragments(32, 32, 16, (2, 2))[1]"),
        (96, "cta", (2, 96), "TileLayout(S[(2, 96) : (1, 1 @ tx)])"),
    ],
)
def test_a_fragment_is_printed_in_logical_order(run, threads, scope, shape, layout):
    x = counting(*shape, "float16")
    body = [
        kernel(threads),
        f'held = T.alloc_local({shape}, "float16", layout={layout})',
        f"Tx.{scope}.copy(held, X)",
        "T.print(held)",
        "T.print(held[1:2, 3:14])",
    ]
    assert lines_of(run(body, x)) == expected("held", x) + expected("held", x, [1], range(3, 14))


def test_one_of_several_warpgroups_needs_a_barrier(run):
    x = counting(64, 8)
    body = [
        kernel(256),
        "held = T.alloc_local((64, 8), layout=wgmma_fragment(64, 8))",
        'if T.cuda.thread_idx("x") >= 128:',
        "    Tx.wg.copy(held, X)",
    ]
    assert lines_of(run([*body, "    T.print(held, barrier=3)"], x)) == expected("held", x)
    assert "`barrier=` must number" in run([*body, "    T.print(held)"], x).only_error()["message"]


@pytest.mark.parametrize(
    ("condition", "row"),
    [("t == 0", 17), ("t == 5", 1), ("t < 32", 17), ("t >= 32", 1), ("t >= 0", "t % 2")],
)
def test_a_fragment_needs_all_its_holders_and_one_slice(run, condition, row):
    body = [
        kernel(128),
        't = T.cuda.thread_idx("x")',
        "held = T.alloc_local((64, 8), layout=wgmma_fragment(64, 8))",
        "Tx.wg.copy(held, X)",
        f"if {condition}:",
        f"    T.print(held[{row}, :])",
    ]
    outcome = run(body, counting(64, 8), on_card=True)
    assert (
        outcome.status == 1
        and outcome.says("must print it together")
        and "held[" not in outcome.output
    )


def test_a_slice_that_leaves_its_fragment_is_a_fault(run):
    body = [
        kernel(32),
        "held = T.alloc_local((16, 8), layout=mma_fragments(16, 8, 16)[0])",
        "Tx.warp.copy(held, X)",
        "T.print(held[T.int32(X[2, 0]), :])",
    ]
    assert "`held`" in run(body, counting(16, 8)).only_error()["message"]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tensor_memory(run, dtype):
    x = counting(128, 20, dtype)
    body = [
        kernel(128),
        'base = T.alloc_shared((1,), "uint32")',
        'if T.cuda.thread_idx("x") < 32:',
        "    T.ptx.tcgen05.alloc(base.data, 32)",
        "T.cuda.cta_sync()",
        f'held = T.alloc_local((128, 20), "{dtype}", layout=TileLayout(S[(128, 20) : (1 @ tid_in_wg, 1)]))',
        "by_lanes = T.meta_var(TileLayout(S[(128, 20) : (1 @ TLane, 1 @ TCol)]))",
        f'sums = T.decl_buffer((128, 20), "{dtype}", scope="tmem", allocated_addr=base[0], layout=by_lanes)',
        "Tx.wg.copy(held, X)",
        "Tx.wg.copy_async(sums, held)",
        "T.ptx.tcgen05.wait.st()",
        "T.print(sums[30:98, 1:20])",
        "T.cuda.cta_sync()",
        'if T.cuda.thread_idx("x") < 32:',
        "    T.ptx.tcgen05.dealloc(base[0], 32)",
    ]
    assert lines_of(run(body, x)) == expected("sums", x, range(30, 98), range(1, 20))


def test_packed_elements(run):
    body = [kernel(1), 'T.print(X.view("int4"))']
    assert lines_of(run(body, np.array([0x21, 0x8F], "uint8")))[0].endswith("[0:4] = 1 2 -1 -8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("T.print(X.data)", "takes text, and numbers and tiles"),
        ("T.print(1, end='')", "has no option `end`"),
        ("T.print(*[X[0, 0] for i in range(33)])", "at most 32 numbers"),
        ("T.refuse('no')", "cannot be used in device code"),
    ],
)
def test_mistakes(run, call, message):
    assert message in run([kernel(1), call], counting(1, 1)).only_error()["message"]


def test_refuse_ends_the_call_with_its_numbers(run):
    failure = run(['T.refuse("the first is", X[0, 1])'], counting(1, 2)).only_error()
    assert (failure["code"], failure["message"]) == ("E0401", "the first is 1")

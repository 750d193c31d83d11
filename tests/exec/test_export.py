"""`flatir build --emit c`. Run this file itself under `flatir exec --check`."""

import ctypes
import itertools
import math
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flatir as package
import numpy as np
import pytest
from exported import Exported, OnGpu, Refused, cuda, enter_context

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no cuda.h")

ROOT = Path(__file__).parents[2]
INVALID_VALUE, INVALID_CONTEXT, NO_BINARY, ASSERT, CAPTURE_UNSUPPORTED = 1, 201, 209, 710, 900


@pytest.fixture(autouse=True, scope="module")
def context():
    enter_context()


def refusal(function, *arguments):
    with pytest.raises(Refused) as caught:
        function(*arguments)
    return caught.value.status, str(caught.value)


def whole_numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype("float16")


# ---- Numbers mean what they do in the interpreter ----

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
FOR_ALL = ["a + b", "a - b", "a * b", "T.min(a, b)", "T.max(a, b)", "T.abs(a)", "a < b", "a == b"]
FOR_INTEGERS = ["a // b", "a % b", "T.ceildiv(a, b)", "T.truncdiv(a, b)", "T.truncmod(a, b)"]
FOR_INTEGERS += ["a << b", "a >> b", "a & b", "a | ~b", "a ^ b", "T.popcount(a)"]
FOR_INTEGERS += ["T.Select(b == 0, a, a // b)", "a if b == 0 else a // b", "b != 0 and a % b == 0"]
FOR_FLOATS = ["a / b", "a * b + a", "T.fma(a, b, a)", "T.pow(a, b)"]
FOR_FLOATS += [f"T.{it}(a)" for it in ("sqrt", "rsqrt", "round", "floor", "exp", "log2", "tanh")]


def edges(dtype):
    if dtype in FLOATS:
        sizes = [0.0, 0.1, 1 / 3, 2.5, 200, 2.0**31, 2.0**63, 2.0**64, 3e38, math.inf]
        return [math.nan, *(float(np.dtype(dtype).type(s * it)) for it in sizes for s in (1, -1))]
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = [least, least + 1, -7, -1, 0, 1, 3, 7, 8, 31, 2**24 + 1, most // 2 + 1, most]
    return sorted({it for it in near if least <= it <= most})


def outcome_of(function, *arguments):
    try:
        return repr(function(*arguments))
    except (Refused, package.Error):
        return "a fault"


def test_arithmetic_gives_the_interpreters_values_and_faults():
    cases = []
    for dtype in INTEGERS + FLOATS:
        for text in FOR_ALL + (FOR_FLOATS if dtype in FLOATS else FOR_INTEGERS):
            compares = text in ("a < b", "a == b") or " and " in text
            cases.append((dtype, "bool" if compares else dtype, text))
        cases += [(dtype, to, f'T.Cast("{to}", a)') for to in [*INTEGERS, *FLOATS, "bool"]]
    script = "".join(
        f"@T.function\ndef f{i}(a: T.{dtype}, b: T.{dtype}) -> T.{to}:\n    return {text}\n"
        for i, (dtype, to, text) in enumerate(cases)
    )
    # This asks the compiler to fuse whatever it may.
    native = Exported(script, c_options=["-O1", "-march=native", "-ffp-contract=fast"])
    interpreted = package.compile(package.parse(script))
    for i, (dtype, _, text) in enumerate(cases):
        ours, theirs = getattr(native, f"f{i}"), interpreted[f"f{i}"]
        for a, b in itertools.product(edges(dtype), edges(dtype) if "b" in text else [0]):
            assert outcome_of(ours, a, b) == outcome_of(theirs, a, b), (dtype, text, a, b)


HOST_CODE = """
from tvm.tirx.layout import S, TileLayout

@T.ir_module
class Module:
    @T.function
    def factorial(n: T.int64) -> T.int64:
        if n == 0:
            return 1
        return n * Module.factorial(n - 1)

    @T.function(private=True)
    def bump[n](counts: T.Tensor((n,), "int32"), at: T.int32) -> T.int32:
        counts[at] += 1
        return counts[at]

    @T.function(private=True)
    def of_pair(pair: T.Tensor((2,), "int32")) -> T.int32:
        return pair[1]

    @T.function
    def in_order(n: T.int32, at: T.int32) -> T.int32:
        counts = T.alloc_buffer((n,), "int32")
        counts[1] = 1
        first = counts[1] * 1000 + Module.bump(counts, at) * 100 + Module.bump(counts, at) * 10
        return first + Module.of_pair(counts)

    @T.function
    def stepped(first: T.int8, step: T.int8) -> T.int32:
        total: T.int32 = 0
        for EOF in range(first, T.int8(127), step):
            stdin = T.alloc_buffer((1000,), "int32")
            stdin[999] = EOF
            if EOF == 120:
                continue
            total += stdin[999]
        return total

    @T.function
    def by_columns(at: T.int32) -> T.int32:
        matrix = T.alloc_buffer((2, 3), "int32", layout=TileLayout(S[(2, 3) : (1, 2)]))
        for i, j in T.grid(2, 3):
            matrix[i, j] = 10 * i + j
        rest = T.decl_buffer((4,), "int32", data=matrix.data, elem_offset=at)
        return rest[0]

    @T.function
    def flag(X: T.Tensor((1,), "bool")) -> T.int32:
        return T.int32(X[0])

    @T.function
    def total[n](X: T.Tensor((n,), "int32")):
        for i in range(1, n):
            X[0] += X[i]
"""


def test_host_code():
    made = Exported(HOST_CODE)
    assert made.factorial(20) == math.factorial(20)
    assert refusal(made.factorial, 21) == (INVALID_VALUE, "script.py:10: this overflows int64")
    assert "nest deeper" in refusal(made.factorial, -1)[1]
    assert made.in_order(2, 1) == 1233
    assert "index 2 is outside an axis of `counts`" in refusal(made.in_order, 2, 2)[1]
    assert "`pair` does not have the shape" in refusal(made.in_order, 3, 1)[1]
    assert "negative extent -1" in refusal(made.in_order, -1, 1)[1]
    assert made.stepped(100, 20) == 100
    assert made.stepped(-128, 127) == -128 - 1 + 126
    assert "step is below 1" in refusal(made.stepped, 0, 0)[1]
    assert [made.by_columns(at) for at in range(3)] == [0, 10, 1]
    assert "do not fit in 24 bytes" in refusal(made.by_columns, 3)[1]
    assert made.flag(OnGpu(np.array([2], "uint8"))) == 1
    x = OnGpu(np.array([1, 2, 3], "int32"))
    made.total(x, 3)
    assert x.read().tolist() == [6, 2, 3]


# ---- Kernels ----


def test_a_gemm_with_tma_for_each_new_shape():
    made = Exported(ROOT / "bench/gemm/sm_90a.py", "--arch=sm_90a", "-D", "TILE=128,128,2")
    for m, n, k in [(1, 8, 8), (130, 136, 72)]:
        a, b = whole_numbers(m, k), whole_numbers(n, k)
        d = OnGpu(np.full((m, n), np.nan, "float16"))
        made.gemm(OnGpu(a), OnGpu(b), d, m, k, n)
        np.testing.assert_array_equal(d.read(), a.astype(float) @ b.T)

    made.gemm(0, d, 0, 0, 8, 8)
    for arguments, message in [
        ((d, d, d, 8, 9, 8), "N and K must be multiples of 8"),
        ((d, d, d, -8, 8, 8), "axis 0 of `A` has the negative extent -8"),
        ((d, d, d, 2**31 - 1, 2**30, 8), "`A` is too large"),
        ((d, 0, d, 8, 8, 8), "`B` is a null pointer"),
        ((d, d.address + 8, d, 8, 8, 8), "TMA cannot copy `B`: it is aligned to 8 bytes, not 16"),
    ]:
        status, said = refusal(made.gemm, *arguments)
        assert (status, said[-len(message) :]) == (INVALID_VALUE, message)


def test_a_workspace_between_two_kernels():
    made = Exported(ROOT / "bench/gemm/split_k.py")
    a, b = whole_numbers(5, 1024), whole_numbers(8, 1024)
    d = OnGpu(np.full((5, 8), np.nan, "float16"))
    made.gemm(OnGpu(a), OnGpu(b), d, 5, 1024, 8)
    np.testing.assert_array_equal(d.read(), a.astype(float) @ b.T)


def test_a_module_that_the_first_release_compiled():
    made = Exported(ROOT / "schema/frozen/v1/compiled.ftir")
    x, y = OnGpu(np.arange(16, dtype="float32")), OnGpu(np.zeros(4, "float32"))
    made.gather(x, OnGpu(np.array([2, -1, 0, 1], "int32")), y, 3)
    assert y.read().tolist() == [3, 1, 1, 2]
    assert "`Y` starts inside `X`" in refusal(made.scale, 2, x, x.address + 16)[1]
    assert "`Y` is aligned to 4 bytes" in refusal(made.scale, 2, x, x.address + 36)[1]


SHARING = """
@T.function
def fill[n, stride](h: T.float16, Y: T.Tensor((n,), "float32", strides=(stride,))):
    twice: T.int32 = n
    twice *= 2
    T.device_entry(launch=T.cuda.LaunchConfig(grid=(1, n), block=1))
    Y[T.cuda.block_idx("y")] = T.float32(h) * T.float32(twice)

@T.function
def there_and_back(n: T.int32) -> T.int32:
    values = T.alloc_buffer((n,), "int32")
    for i in range(n):
        values[i] = i
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n)):
        values[T.cuda.thread_idx("x")] *= 3
    return values[n - 1]

@T.function
def positive(X: T.Tensor((4,), "int32")):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=4))
    assert X[T.cuda.thread_idx("x")] > 0, "all must be \\"positive\\": 100%s"
"""


@pytest.fixture(scope="module")
def sharing():
    return Exported(SHARING)


def test_host_code_and_kernels_share_allocations(sharing):
    y = OnGpu(np.zeros(6, "float32"))
    sharing.fill(0x3E00, y, 3, 2)
    assert y.read().tolist() == [9, 0] * 3
    assert [sharing.there_and_back(n) for n in (3, 100)] == [6, 297]


def test_limits_of_a_launch(sharing):
    y = OnGpu(np.zeros(1, "float32"))
    too_tall = "script.py:6: the grid's y is 70000, but the limit is 0 to 65535"
    assert refusal(sharing.fill, 0, y, 70000, 0) == (INVALID_VALUE, too_tall)
    assert "the layout of `Y`" in refusal(sharing.fill, 0, y, 2, -1)[1]


def test_an_assertion_in_a_kernel_leaves_the_gpu_usable(sharing):
    said = 'script.py:21: all must be "positive": 100%s'
    assert refusal(sharing.positive, OnGpu(np.array([1, 1, 0, 1], "int32"))) == (ASSERT, said)
    sharing.positive(OnGpu(np.ones(4, "int32")))


def test_assertions_are_still_reported_after_a_reset(sharing):
    sharing.positive(OnGpu(np.ones(4, "int32")))
    cuda("cuDevicePrimaryCtxReset_v2", 0)
    enter_context()
    assert refusal(sharing.positive, OnGpu(np.zeros(4, "int32")))[0] == ASSERT


def test_each_thread_has_its_own_context_and_message(sharing):
    def work(n):
        enter_context()
        return refusal(sharing.there_and_back, 2000 + n)[1], sharing.there_and_back(n)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(refusal, sharing.there_and_back, 1).result()[0] == INVALID_CONTEXT
    with ThreadPoolExecutor(4) as pool:
        for n, (message, result) in enumerate(pool.map(work, range(1, 33)), 1):
            assert f"the block's x is {2000 + n}," in message and result == 3 * (n - 1)


def test_while_capturing_only_what_waits_is_refused(tmp_path):
    (tmp_path / "capturing.h").write_text(
        "#include <cuda.h>\n"
        "#define cuStreamIsCapturing(stream, status) (*(status) = 1, CUDA_SUCCESS)\n"
        "#define cuStreamSynchronize(stream) CUDA_ERROR_STREAM_CAPTURE_INVALIDATED\n"
    )
    made = Exported(SHARING, c_options=["-include", tmp_path / "capturing.h"])
    made.fill(0, OnGpu(np.zeros(1, "float32")), 1, 1)
    made.positive(OnGpu(np.ones(4, "int32")))
    assert refusal(made.there_and_back, 3)[0] == CAPTURE_UNSUPPORTED


BOXES = """
@T.inline
def load_box(map, Y):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    box = T.alloc_shared((16,), "float32", align=128)
    arrived = T.alloc_shared((1,), "uint64")
    T.ptx.mbarrier.init(arrived.data, 1)
    T.ptx.fence.proxy_async("shared::cta")
    T.ptx.mbarrier.arrive.expect_tx(arrived.data, 64)
    T.asm(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {0, 1}], [%2];",
        inputs=[
            T.cuda.cvta_generic_to_shared(box.data),
            T.cuda.tensor_map_address(map),
            T.cuda.cvta_generic_to_shared(arrived.data),
        ],
    )
    T.ptx.mbarrier.try_wait(arrived.data, 0)
    Tx.copy(Y, box)

@T.function
def own(X: T.Tensor((80,)), Y: T.Tensor((16,)), stride: T.int32):
    map = T.tvm_stack_alloca("tensormap", 1)
    if stride != 0:
        T.tensormap_encode_tiled(
            map, T.handle_add_byte_offset(X.data, 64), 16, 4, stride, 8, 2, 1, 1,
            descriptor_dtype="float32", rank=2,
        )
    load_box(map, Y)

@T.function
def given(map: T.TensorMap(), Y: T.Tensor((16,))):
    load_box(map, Y)
"""


def test_maps_that_the_script_or_the_caller_encodes():
    made = Exported(BOXES, "--arch=sm_90a")
    numbers = np.arange(80, dtype="float32").reshape(5, 16)
    x, y = OnGpu(numbers), OnGpu(np.zeros((2, 8), "float32"))
    made.own(x, y, 64)
    np.testing.assert_array_equal(y.read(), numbers[2:4, :8])
    assert "axis 0 is 68 bytes, which is no multiple of 16" in refusal(made.own, x, y, 68)[1]

    room = ctypes.create_string_buffer(256)
    encoded = ctypes.c_void_p(ctypes.addressof(room) + -ctypes.addressof(room) % 128)
    lists = [np.array([16, 5], "u8"), np.array([64], "u8"), *np.array([[8, 2], [1, 1]], "u4")]
    cuda("cuTensorMapEncodeTiled", encoded, 7, 2, x.pointer, *(it.ctypes for it in lists), *[0] * 4)
    made.given(encoded, y)
    np.testing.assert_array_equal(y.read(), numbers[1:3, :8])


def test_code_for_another_card():
    made = Exported(SHARING, "--arch=sm_100a")
    said = "this GPU (sm_90) cannot run code for sm_100a"
    status, message = refusal(made.there_and_back, 1)
    assert status == NO_BINARY and message.endswith(said)


# ---- The command ----


@pytest.mark.parametrize(
    ("definition", "options", "message"),
    [
        ("f(a: T.float16) -> T.float16:\n    return a + a", [], "cannot compute with float16"),
        ("f() -> T.Tuple(T.int32, T.int32):\n    return 1, 2", [], "cannot hold a tuple"),
        ("double():\n    pass", [], "`double` cannot be the name of a C function"),
        ("write():\n    pass", [], "`write` cannot be the name of a C function"),
        ("tanh():\n    pass", [], "`tanh` cannot be the name of a C function"),
        ("f():\n    pass", ["--prefix=1"], "`1f` cannot be the name of a C function"),
    ],
)
def test_what_cannot_be_exported_writes_nothing(flatir, tmp_path, definition, options, message):
    (tmp_path / "a.py").write_text(f"@T.function\ndef {definition}\n")
    outcome = flatir("build", "a.py", "--emit=c", "-o", "a.c", *options, cwd=tmp_path)
    assert message in outcome.only_error()["message"]
    assert [it.name for it in tmp_path.iterdir()] == ["a.py"]


def test_a_prefix_and_a_depfile(flatir, tmp_path):
    (tmp_path / "my lib").mkdir()
    (tmp_path / "my lib" / "sizes.py").write_text("N = 3\n")
    (tmp_path / "a.py").write_text(
        "from sizes import N\n@T.function\ndef double() -> T.int32:\n    return 2 * N\n"
    )
    options = ["-I", "my lib", "--prefix=my_", "--depfile=a.d"]
    flatir("build", "a.py", "--emit=c", "-o", "a.c", *options, cwd=tmp_path).assert_clean()
    header = (tmp_path / "a.h").read_text()
    assert "int my_double(int32_t* result, CUstream stream);" in header
    assert "const char* my_a_error(void);" in header
    rule = f"{tmp_path}/a.c: {tmp_path}/a.py \\\n  {tmp_path}/my\\ lib/sizes.py\n"
    assert (tmp_path / "a.d").read_text() == rule


def test_emitted_cuda_can_be_included_beside_cudas_headers_and_itself(flatir, tmp_path):
    for name, script in [("one", "rms_norm"), ("two", "split_k")]:
        made = tmp_path / f"{name}.cuh"
        flatir("build", ROOT / f"bench/gemm/{script}.py", "-o", made).assert_clean()
    (tmp_path / "both.cu").write_text(
        '#include <cuda_fp16.h>\n#include "one.cuh"\n#include <cuda_bf16.h>\n#include "two.cuh"\n'
        "__global__ void ours(half* x) { *x = __float2half(1); }\n"
        "const void* theirs = (const void*)gemm_kernel_2;\n"
    )
    subprocess.run(
        ["nvcc", "-arch=sm_80", "-std=c++17", "-ptx", "both.cu"], cwd=tmp_path, check=True
    )

"""What try.sh asks of an installed flatir."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import flatir
import numpy as np

PACKAGE = Path(flatir.__file__).parent


def output_of(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_tensor_core_gemm():
    gemm = flatir.compile(flatir.load("blackwell_tile.py", M=128, N=256, K=128), check=True)
    # Sums of these are exact in float16.
    a, b = (np.random.default_rng(rows).integers(-1, 2, (rows, 128)) for rows in (128, 256))
    d = np.full((128, 256), np.nan, np.float16)
    gemm(a.astype(np.float16), b.astype(np.float16), d)
    np.testing.assert_array_equal(d, a @ b.T)
    assert "tcgen05.mma" in gemm.inspect_source("ptx")

    # The loader could have found a toolkit that is not on the path.
    nvrtc = [line for line in Path("/proc/self/maps").read_text().splitlines() if "nvrtc" in line]
    assert nvrtc and all(sys.prefix in line for line in nvrtc)


def test_a_triton_kernel_under_exec():
    printed = output_of(
        "flatir", "exec", "--check", "--deny-warnings", "--", "python", "triton_add.py"
    )
    assert printed == "the sums are right\n"


def test_the_benchmark_has_its_suite_and_its_baseline():
    assert "simulated: right" in output_of("flatir", "bench", "split-k")
    # Only a card could call it.
    assert b"cublasLtMatmul" in (PACKAGE / "flatir").read_bytes()


def test_exec_lets_a_program_make_a_cublas_handle():
    create = "import ctypes as c; print(c.CDLL(None).cublasCreate_v2(c.byref(c.c_void_p())))"
    assert output_of("flatir", "exec", "--", "python", "-c", create) == "0\n"


def test_python_3_12_and_later_share_one_extension():
    assert flatir._core.__file__.endswith(".abi3.so") == (sys.version_info >= (3, 12))


def test_the_licences_of_what_is_linked_in_come_along():
    files = [it for it in importlib.metadata.files("flatir") if "licenses" in it.parts]
    linked = (
        "fmt expected dlpack flatbuffers xxhash zstd lz4 tomlplusplus cli11 json nanobind robin"
    )
    for name in [*linked.split(), "Apache-2.0"]:
        assert any(name in str(it) and it.read_text() for it in files), name

"""flatir's functions as PyTorch's operators. Under `flatir exec`, the GPU is the simulator too."""

import ctypes
import re
from pathlib import Path

import flatir
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

ROOT = Path(__file__).parents[3]
AXPY = ROOT / "golden/cases/simt/axpy.py"

SCRIPT = """
Four = T.Tensor((4,), T.int32)

@T.function
def fill(flag: T.bool, count: T.int32, A: T.Tensor((n,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=n, block=1))
    A[T.cuda.block_idx("x")] = T.if_then_else(flag, count, -count)

@T.function
def on_host(A: Four, B: Four):
    B[A[0]] = A[1]

@T.function
def through_a_view(A: Four, B: Four):
    read = T.decl_buffer((2,), "int32", data=A.data)
    written = T.decl_buffer((2,), "int32", data=B.data, elem_offset=A[0])
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        written[0] = read[0]

@T.function(private=True)
def countdown(A: Four, B: Four, steps: T.int32):
    if steps > 0:
        countdown(B, A, steps - 1)
    else:
        B[0] = A[0]

@T.function
def through_a_call(A: Four, B: Four, C: Four):
    on_host(C, B)

@T.function
def through_recursion(A: Four, B: Four, C: Four):
    countdown(A, B, C[0])

@T.function
def through_a_workspace(A: Four, B: Four):
    between = T.alloc_buffer((4,), "int32")
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        between[0] = A[0]
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
        B[0] = between[0]

@T.function
def returns(A: Four) -> T.int32:
    A[0] = 1
    return 1

@T.function
def only_reads(A: Four):
    assert A[0] == 0

@T.function
def takes_a_map(m: T.TensorMap(), A: Four):
    A[0] = 1
"""


@pytest.fixture(scope="module")
def library():
    return flatir.compile(flatir.parse('n = T.dynamic("n")' + SCRIPT), device="cuda")


@pytest.fixture(scope="module")
def axpy():
    return flatir.custom_op("ours::axpy", flatir.compile(flatir.load(AXPY)["axpy"], device="cuda"))


def written_by(operator):
    return [it.name for it in operator._opoverload._schema.arguments if it.is_write]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("on_host", ["B"]),
        ("through_a_view", ["B"]),
        ("through_a_call", ["B"]),
        ("through_recursion", ["A", "B"]),
        ("through_a_workspace", ["B"]),
    ],
)
def test_the_schema_names_what_may_be_written(library, name, written):
    assert written_by(flatir.custom_op(f"ours::{name}", library[name])) == written


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("returns", "returns a value"),
        ("only_reads", "writes no tensor"),
        ("takes_a_map", "`m` is .*, but an operator takes tensors and numbers"),
    ],
)
def test_refuses_what_no_operator_can_be(library, name, refusal):
    with pytest.raises(TypeError, match=refusal):
        flatir.custom_op("ours::refused", library[name])


def test_asks_for_one_function_and_a_whole_name(library):
    with pytest.raises(TypeError, match="pick a function"):
        flatir.custom_op("ours::all", library)
    with pytest.raises(ValueError, match="mylib::gemm"):
        flatir.custom_op("fill", library["fill"])


def test_opcheck(axpy):
    x, y = torch.randn(2, 300, device="cuda")
    assert set(torch.library.opcheck(axpy, (2.0, x.clone(), y.clone())).values()) == {"SUCCESS"}


def test_a_gemm_on_the_cpu_takes_a_weight_and_is_compiled_by_inductor():
    script = flatir.load(ROOT / "bench/kernels/blackwell_tile.py", M=128, N=128, K=64)
    gemm = flatir.custom_op("ours::gemm", flatir.compile(script, device="sim"))
    # It reaches all three through tensor maps.
    assert written_by(gemm) == ["D"]

    @torch.compile(fullgraph=True)
    def layer(x, weight):
        out = x.new_empty(128, 128)
        torch.ops.ours.gemm(x, weight, out)
        return out

    x, weight = (torch.randint(-2, 3, (128, 64)).half() for _ in range(2))
    with torch.no_grad():
        got = layer(x, torch.nn.Parameter(weight))
    assert torch.equal(got.double(), x.double() @ weight.double().T)


def test_one_graph_serves_every_size(axpy, library):
    fill = flatir.custom_op("ours::fill", library["fill"])
    backend = CompileCounterWithBackend("aot_eager")

    @torch.compile(backend=backend, fullgraph=True, dynamic=True)
    def model(x):
        sizes = torch.empty_like(x, dtype=torch.int32)
        fill(False, x.shape[0], sizes)
        y = sizes.float()
        axpy(2.0, x + 1, y)
        return y

    for n in 5, 300:
        x = torch.arange(n, dtype=torch.float32)
        assert torch.equal(model(x.cuda()).cpu(), 2 * (x + 1) - n)
    assert backend.frame_count == 1


def test_the_example_of_the_manual(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = Path("docs/python.md").read_text()
    names = {"flatir": flatir, "torch": torch}
    example = re.search(r"## PyTorch operators.*?```python\n(.*?)```", page, re.DOTALL)[1]
    exec(example, names)  # noqa: S102
    for n in 5, 300:
        x, y = torch.arange(n, dtype=torch.float32), torch.ones(n, device="cuda")
        assert torch.equal(names["scaled_sum"](x.cuda(), y).cpu(), 2 * x + 1)
        assert y.sum() == n


def errors_found():
    errors = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").flatirTakeFindings(ctypes.byref(errors))
    return errors.value


@pytest.mark.parametrize("waits", [True, False])
def test_it_only_queues_on_the_current_stream(axpy, waits):
    """A capture asks just that. The race shows that the call neither waits nor uses another stream."""
    x, y = torch.ones(300, device="cuda"), torch.ones(300, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        axpy(2.0, x, y)
    if waits:
        torch.cuda.current_stream().wait_stream(side)
    assert y.sum().item() == 900
    assert errors_found() == (0 if waits else 1)

"""Calling compiled modules."""

import datetime
import os
import pickle
import signal
import sys
import tempfile
import threading
import types
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import flatir
import ml_dtypes
import numpy as np
from flatir import _arguments

ROOT = Path(__file__).resolve().parents[2]
GEMM = ROOT / "bench/kernels/blackwell_tile.py"
AXPY = ROOT / "golden/cases/simt/axpy.py"

LOAD_BOX = """
@T.function
def load_box(m: T.TensorMap(), Y: T.Tensor((2, 8))):
    T.device_entry()
    t = T.thread_id([16])
    box = T.alloc_shared((16,), "float32", align=128)
    bar = T.alloc_shared((2,), "uint64")
    if t == 0:
        T.ptx.mbarrier.init.shared.b64(bar.data, 1)
        T.ptx.fence.proxy.async_.shared__cta()
        T.ptx.mbarrier.arrive.expect_tx.shared.b64(bar.data, 64)
        T.ptx["cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"](
            box.data, T.address_of(m), 12, 1, bar.data)
    T.cuda.cta_sync()
    T.cuda.mbarrier_wait(bar.data, 0)
    Y[t // 8, t % 8] = box[t]
"""

LIBRARY = """
@T.function
def echo(a: T.uint64, b: T.float64, c: T.bool) -> T.Tuple(T.uint64, T.float64, T.bool):
    return a, b, c

@T.function
def refuse(kind: T.int32):
    assert kind != 0, ("KeyError", ["no such ", "key"])
    assert kind != 1, ("ShapeError", ["not square"])
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    assert kind != 2, ("ValueError", ["from the kernel"])

@T.function
def handshake(flags: T.Tensor((2,), T.int32)):
    flags[0] = 1
    for i in range(100000000):
        if flags[1] == 1:
            return
    assert False, "no other thread ran"

@T.function
def wait_for_other(flags: T.Tensor((2,), T.int32)):
    flags[0] = 1
    while flags[1] == 0:
        pass

@T.function
def wait_in_kernel(flags: T.Tensor((2,), T.int32), turns: T.int32):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    flags[0] = 1
    T.cuda.cta_sync()
    for i in range(turns):
        T.cuda.cta_sync()
        if flags[1] == 1:
            break

@T.function
def race(A: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    A[0] = T.cuda.thread_idx("x")
"""


class OnGpu:
    """A tensor that claims to be on a GPU, and records the stream that it is exported to."""

    is_cuda = True
    device = "cuda:1"

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 1

    def __dlpack__(self, *, stream: Any = None) -> object:
        return stream


class Exporter:
    """A tensor whose library answers every request for a capsule in one way."""

    def __init__(self, capsule: Callable[[], object]) -> None:
        self.capsule = capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __dlpack__(self, *, stream: Any = None) -> object:
        return self.capsule()


class Calls(unittest.TestCase):
    library: flatir.Executable

    @classmethod
    def setUpClass(cls) -> None:
        cls.library = flatir.compile(flatir.parse(LIBRARY), device="sim")

    def test_a_tensor_core_gemm(self) -> None:
        random = np.random.default_rng(0)
        for dtype in np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16):
            module = flatir.load(GEMM, M=128, N=256, K=128, dtype=dtype.name)
            gemm = flatir.compile(module, device="sim", check=True)
            # Sums of these are exact in both types.
            a, b = (random.integers(-1, 2, (rows, 128)) for rows in (128, 256))
            d = np.full((128, 256), np.nan, dtype)
            self.assertIsNone(gemm(a.astype(dtype), b.astype(dtype), d))
            np.testing.assert_array_equal(d.astype(np.float64), a @ b.T)
        self.assertIn("tcgen05.mma", gemm.inspect_source())
        self.assertIn(".target sm_100a", gemm.inspect_source("ptx"))

    def test_a_float8_that_flatir_lacks_is_not_read_as_bytes(self) -> None:
        script = "@T.function\ndef f(A: T.Tensor((1,), T.uint8)) -> T.uint8: return A[0]"
        first = flatir.compile(flatir.parse(script))
        with self.assertRaisesRegex(BufferError, "`A` cannot be shared"):
            first(np.array([2], ml_dtypes.float8_e4m3fnuz))

    def test_writes_into_a_view_and_nothing_else(self) -> None:
        compiled = flatir.compile(flatir.load(AXPY)["axpy"], device="sim").module
        axpy = flatir.compile(flatir.parse(bytes(compiled)), device="sim")
        memory = np.arange(6, dtype=np.float32)
        axpy(np.float32(10), memory[:2], memory[3:5])
        self.assertEqual(memory.tolist(), [0, 1, 2, 3, 14, 5])

    def test_refuses_arguments_by_name(self) -> None:
        axpy = flatir.compile(flatir.load(AXPY), device="sim")["axpy"]
        x = np.zeros(4, np.float32)
        frozen = np.frombuffer(bytes(16), np.float32)
        cases: list[tuple[Any, type[Exception], str]] = [
            (x.astype(np.float64), flatir.Error, "`Y` has dtype float64, but must have float32"),
            (x[:3], flatir.Error, "`Y` has `n` = 3, but `X` gives 4"),
            (np.zeros(8, np.float32)[::2], flatir.Error, r"`Y` has strides \(2,\)"),
            (frozen, BufferError, "`Y` cannot be shared"),
            ([0.0] * 4, TypeError, "`Y` must be a number or a DLPack tensor, not list"),
            (OnGpu(), ValueError, "`Y` is on cuda:1, but `axpy` runs on the simulator"),
        ]
        for y, kind, message in cases:
            with self.subTest(message), self.assertRaisesRegex(kind, message):
                axpy(1.0, x, y)
        self.assertRaisesRegex(TypeError, r"axpy\(a, X, Y\) is given 1", axpy, x)
        self.assertRaisesRegex(TypeError, "pick a function", self.library)

    def test_a_read_only_tensor_may_be_read_but_not_written(self) -> None:
        axpy = flatir.compile(flatir.load(AXPY), device="sim")["axpy"]
        ones = np.ones(4, np.float32)
        with tempfile.NamedTemporaryFile() as file:
            ones.tofile(file.name)
            mapped = np.memmap(file.name, np.float32, "r")
            for x in np.frombuffer(ones.tobytes(), np.float32), mapped:
                y = np.arange(4, dtype=np.float32)
                axpy(2.0, x, y)
                self.assertEqual(y.tolist(), [2, 3, 4, 5])
                self.assertRaisesRegex(BufferError, "`Y`.*read-only", axpy, 2.0, y, x)
                self.assertEqual(x.tolist(), [1, 1, 1, 1])
        flags = np.frombuffer(bytes(8), np.int32)
        self.assertRaisesRegex(BufferError, "`flags`.*read-only", self.library["handshake"], flags)

    def test_takes_either_kind_of_capsule(self) -> None:
        axpy = flatir.compile(flatir.load(AXPY), device="sim")["axpy"]
        x, y = np.ones(2, np.float32), np.zeros(2, np.float32)
        axpy(1.0, x, Exporter(y.__dlpack__))
        axpy(2.0, x, Exporter(lambda: y.__dlpack__(max_version=(1, 0))))
        self.assertEqual(y.tolist(), [3, 3])
        copied = Exporter(lambda: y.__dlpack__(max_version=(1, 0), copy=True))
        self.assertRaisesRegex(BufferError, "`Y` cannot be shared", axpy, 1.0, x, copied)
        other = Exporter(lambda: vars(datetime)["datetime_CAPI"])
        self.assertRaisesRegex(flatir.Error, "`Y` .* not as a DLPack tensor", axpy, 1.0, x, other)

    def test_a_forked_child_can_call_while_its_parent_does(self) -> None:
        for symbol, more in ("wait_for_other", []), ("wait_in_kernel", [2**31 - 1]):
            flags = np.zeros(2, np.int32)
            busy = threading.Thread(target=self.library[symbol], args=[flags, *more])
            busy.start()
            while flags[0] == 0 and busy.is_alive():
                pass
            with warnings.catch_warnings():
                # Newer Pythons warn of any fork among threads.
                warnings.simplefilter("ignore", DeprecationWarning)
                child = os.fork()
            if child == 0:
                try:
                    # Only to end a hang.
                    signal.alarm(60)
                    flags[:] = 0, 1
                    self.library[symbol](flags, *more)
                    os._exit(0 if flags[0] == 1 else 1)
                finally:
                    os._exit(2)
            flags[1] = 1
            busy.join()
            self.assertEqual(os.waitpid(child, 0)[1], 0, symbol)

    def test_numbers_keep_their_values(self) -> None:
        returned = self.library["echo"](2**64 - 1, 0.1, np.True_)
        self.assertEqual(repr(returned), "(18446744073709551615, 0.1, True)")
        self.assertRaisesRegex(flatir.Error, "cannot hold -1", self.library["echo"], -1, 0, False)

    def test_an_assertion_raises_its_own_kind(self) -> None:
        refuse = self.library["refuse"]
        self.assertRaisesRegex(KeyError, r"^error.*no such key\n", refuse, 0)
        self.assertRaisesRegex(ValueError, "from the kernel", refuse, 2)
        with self.assertRaises(flatir.Error) as caught:
            refuse(1)
        for error in caught.exception, pickle.loads(pickle.dumps(caught.exception)):
            self.assertEqual((type(error).__name__, error.code), ("ShapeError", "E0402"))
        refuse(3)

    def test_an_endless_loop_can_be_bounded(self) -> None:
        spin = flatir.parse("@T.function\ndef spin():\n    while True:\n        pass")
        with self.assertRaisesRegex(flatir.Error, "limit of 1000"):
            flatir.compile(spin, max_steps=1000)()

    def test_other_threads_run_and_nothing_is_copied(self) -> None:
        flags = np.zeros(2, np.int32)

        def answer() -> None:
            while flags[0] == 0:
                pass
            flags[1] = 1

        threading.Thread(target=answer, daemon=True).start()
        self.library["handshake"](flags)

    def test_a_tensor_map_is_made_from_an_array(self) -> None:
        load_box = flatir.compile(flatir.parse(LOAD_BOX), device="sim", check=True)
        matrix = np.arange(64, dtype=np.float32).reshape(4, 16)
        box = np.zeros((2, 8), np.float32)
        load_box(flatir.TensorMap(matrix, (2, 8), fill="nan"), box)
        np.testing.assert_array_equal(box, np.c_[matrix[1:3, 12:], np.full((2, 4), np.nan)])
        load_box(flatir.TensorMap(matrix, (2, 8), shape=(3, 20), strides=(80,)), box)
        np.testing.assert_array_equal(box, matrix.ravel()[:60].reshape(3, 20)[1:, 12:])
        with self.assertRaisesRegex(flatir.Error, "`m` is a tensor"):
            load_box(matrix, box)

    def test_a_scalar_that_exports_dlpack_is_a_number(self) -> None:
        """As all do in the newer NumPy that Python 3.12 gets."""
        scalar = type("Scalar", (np.float64,), {"__dlpack__": np.ones(()).__dlpack__})(0.5)
        self.assertEqual(self.library["echo"](1, scalar, True), (1, 0.5, True))

    def test_check_finds_a_race(self) -> None:
        race = flatir.compile(flatir.parse(LIBRARY)["race"], check=True)
        with self.assertRaisesRegex(flatir.Error, r'(?s)race.*A\[0\] = T.cuda.thread_idx\("x"\)'):
            race(np.zeros(1, np.int32))

    def test_findings_are_allowed_and_denied_by_name(self) -> None:
        race = flatir.parse(LIBRARY)["race"]
        flatir.compile(race, check=True, allow=["data-race"])(np.zeros(1, np.int32))
        with self.assertRaisesRegex(flatir.Error, "this is `data-race`"):
            flatir.compile(race, allow=["race"], deny=["data-race"])(np.zeros(1, np.int32))
        with self.assertRaisesRegex(flatir.Error, "the nearest name is `data-race`"):
            flatir.compile(race, allow=["datarace"])
        with self.assertRaisesRegex(TypeError, "a list of names"):
            flatir.compile(race, deny="race")

    def test_seeds_check_several_schedules_from_the_same_inputs(self) -> None:
        with self.assertRaisesRegex(flatir.Error, r"(?s)under seed 7.*`check=True, seed=7`"):
            flatir.compile(flatir.parse(LIBRARY)["race"], seed=7, seeds=3)(np.zeros(1, np.int32))
        module = flatir.parse("""
@T.function
def add(A: T.Tensor((32,), T.int32), B: T.Tensor((32,), T.int32)) -> T.int32:
    with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32)):
        t = T.cuda.thread_idx("x")
        assert B[t] == t
        B[t] = A[t] + B[t]
    return B[31]
""")
        both = np.arange(32, dtype=np.int32)
        self.assertEqual(flatir.compile(module, seeds=3)(both, both), 62)
        np.testing.assert_array_equal(both, 2 * np.arange(32))
        with self.assertRaisesRegex(ValueError, "positive count"):
            flatir.compile(module, seeds=0)

    def test_gpu_tensors_are_exported_to_the_current_stream(self) -> None:
        streams = {"cuda:1": types.SimpleNamespace(cuda_stream=0xBEEF)}
        cuda = types.SimpleNamespace(current_stream=streams.get)
        with mock.patch.dict(sys.modules, torch=types.SimpleNamespace(Tensor=OnGpu, cuda=cuda)):
            self.assertEqual(_arguments.current_stream([1, OnGpu()]), 0xBEEF)
        self.assertEqual(_arguments.export("A", OnGpu(), 0xBEEF), (0xBEEF, ""))
        self.assertEqual(_arguments.export("A", OnGpu(), 0), (1, ""))


TICKETS = """
@T.function
def tickets(counter: T.Tensor((1,), T.int32), order: T.Tensor((8,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=256))
    t = T.cuda.thread_idx("x")
    if t % 32 == 0:
        order[t // 32] = T.cuda.atomic_add(counter.data, 1)

@T.function
def own(seed: T.int32, stream: T.int32, self: T.int32) -> T.int32:
    return 100 * seed + 10 * stream + self
"""


class Keywords(unittest.TestCase):
    def test_arguments_go_by_name(self) -> None:
        axpy = flatir.compile(flatir.load(AXPY)["axpy"])
        x, y = np.ones((2, 3), np.float32)
        axpy(2, Y=y, X=x)
        self.assertEqual(y.tolist(), [3, 3, 3])
        self.assertRaisesRegex(TypeError, "given 2 arguments, and lacks `X`", axpy, 2, Y=y)
        self.assertRaisesRegex(TypeError, "two values for `a`", axpy, 2, x, y, a=3)
        self.assertRaisesRegex(TypeError, "no parameter `sed`", axpy, 2, x, y, sed=3)
        self.assertRaisesRegex(TypeError, "given 4 arguments", axpy, 2, x, y, 0)
        self.assertRaisesRegex(ValueError, "seed must be", axpy, 2, x, y, seed=-1)

    def test_a_parameter_may_have_the_name_of_an_option(self) -> None:
        own = flatir.compile(flatir.parse(TICKETS)["own"])
        self.assertEqual(own(seed=1, stream=2, self=3), 123)
        self.assertEqual(own(1, 2, 3, seed=7, stream=0), 123)
        self.assertEqual(own.count(1, seed=7, stream=2, self=3).returned, 123)

    def test_a_seed_lasts_for_one_call(self) -> None:
        def order(kernel: flatir.Executable, **seed: int) -> tuple[int, ...]:
            taken = np.zeros(8, np.int32)
            kernel(np.zeros(1, np.int32), taken, **seed)
            return tuple(taken)

        module = flatir.parse(TICKETS)["tickets"]
        usual = flatir.compile(module, device="sim")
        first = order(usual)
        orders = [order(usual, seed=seed) for seed in range(4)]
        self.assertGreater(len(set(orders)), 1)
        self.assertEqual(orders[3], order(flatir.compile(module, device="sim", seed=3)))
        self.assertEqual(order(usual), first)

    def test_counters_are_those_of_one_call(self) -> None:
        axpy = flatir.compile(flatir.load(AXPY)["axpy"], device="sim")
        x, y = np.ones((2, 100), np.float32)
        for _ in range(2):
            counters = axpy.count(1, x, y)
            self.assertEqual(counters.global_read_bytes, x.nbytes + y.nbytes)
            self.assertEqual(counters.lines["axpy.py", 13].global_written_bytes, y.nbytes)
        self.assertEqual(y.tolist(), [3] * 100)

"""References in Python, for golden cases."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np

SCRIPT = """
dtype = "float32"
STEP = 0

@T.function
def copy[n](a: T.float16, X: T.Tensor((n,), dtype), Y: T.Tensor((n,), dtype), Z: T.Tensor((n,))):
    for i in range(n):
        Y[i] = X[i]
        Z[i] = T.float32(a) + STEP
"""
RUN = """
inputs = { a = 0.1, X = [1, 2, 3] }
outputs = { Y.numpy = "reference.py:f", Z.ignore = true }
"""


class References(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def check(self, reference: str, run: str = RUN, passes: bool = False, python: str = "") -> str:
        (self.folder / "copy.py").write_text(SCRIPT)
        (self.folder / "copy.toml").write_text(f"snapshots = []\n[[run]]\n{run}")
        (self.folder / "reference.py").write_text(f"import numpy as np\n{reference}")
        ran = subprocess.run(
            [sys.executable, "-m", "flatir", "test", self.folder, "--deny-warnings"],
            env=os.environ | {"FLATIR_PYTHON": python},
            capture_output=True,
            text=True,
            check=False,
        )
        # A reference, and what it imports, are no cases.
        tally = "1 passed, 0 failed" if passes else "0 passed, 1 failed"
        self.assertIn(tally, ran.stdout, ran.stdout + ran.stderr)
        return ran.stdout

    def test_takes_what_it_names_and_is_called_once_for_a_dict(self) -> None:
        (self.folder / "helper.py").write_text("calls = []")
        reference = """
from helper import calls
def f(n, /, X, *, STEP, unknown=5, **rest):
    assert STEP not in calls and unknown == 5 and rest == {"a": float(np.float16(0.1))}
    calls.append(STEP)
    return {"Y": X, "Z": np.full(n, rest["a"] + STEP)}
"""
        run = """
inputs = { a = 0.1, X = "randn", n = 9 }
outputs = { Y.numpy = "reference.py:f", Z = { numpy = "reference.py:f", ulps = 0 } }
sweep.define.STEP = [1, 2]
"""
        self.check(reference, run, passes=True)

    def test_each_way_of_being_wrong_fails(self) -> None:
        for reference, message in {
            "def f(X): return X + [0, 0, 1]": "1 of 3 elements differ",
            "def f(X): return X[None]": "but its reference has (1, 3)",
            "def f(X): return 1": "but its reference has ()",
            "def f(X): X += 0": "not None",
            "def f(X): return X + 0j": "real numbers",
            "def f(X): return {'y': X}": "has no `Y`",
            "def f(Y): return Y": "takes `Y`, which is not an input",
            "def g(X): return X": "has no function `f`",
            "def f(X): print('hello'); return 1 / 0": "hello\nTraceback (most recent call last):",
            "def f(X): raise SystemExit(0)": 'reference.py", line 2, in f',
            "def f(X): __import__('os')._exit(0)": "ended with status 0",
            "def f(X) return X": "SyntaxError",
        }.items():
            with self.subTest(reference):
                self.assertIn(message, self.check(reference))
        self.assertIn("absent: No such file", self.check("", python="absent"))

    def test_a_weak_reference_is_found(self) -> None:
        run = RUN.replace("[1, 2, 3]", "[0, 0]")
        self.assertIn("zeros would pass", self.check("def f(X): return X", run))

    def every_number(self, name: str, library: str, reference: str) -> None:
        dtype = np.dtype(getattr(ml_dtypes, name))
        bits = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
        np.save(self.folder / "x.npy", bits.view(f"V{dtype.itemsize}"))
        with np.errstate(invalid="ignore"):
            np.save(self.folder / "wide.npy", bits.view(dtype).astype(np.float32))
        run = f"""
define.dtype = "{name}"
inputs = {{ a = 1, X = "x.npy" }}
outputs = {{ Y = {{ {library} = "reference.py:f", ulps = 0 }}, Z.ignore = true }}
"""
        wide = f"wide = np.load({str(self.folder / 'wide.npy')!r})\n"
        self.check(wide + reference, run, passes=True)

    def test_narrow_floats_arrive_and_return_exactly(self) -> None:
        reference = """
import ml_dtypes
def f(X, dtype):
    np.testing.assert_array_equal(X, wide, strict=True)
    return X.astype(getattr(ml_dtypes, dtype))
"""
        for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"):
            with self.subTest(name):
                self.every_number(name, "numpy", reference)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
    def test_pytorch_gets_its_own_narrow_floats(self) -> None:
        reference = """
def f(X, dtype):
    assert str(X.dtype) == f"torch.{dtype}"
    np.testing.assert_array_equal(X.float().numpy(), wide)
    return X
"""
        for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"):
            with self.subTest(name):
                self.every_number(name, "torch", reference)

    def test_integers_keep_all_their_bits(self) -> None:
        for dtype, values in {"int4": [-8, 7, 1], "uint128": [1, 2], "int64": [2**62 + 1]}.items():
            with self.subTest(dtype):
                run = RUN.replace("[1, 2, 3]", str(values)) + f"define.dtype = '{dtype}'"
                self.check("def f(X): return X", run, passes=True)
                self.assertIn("differ", self.check("def f(X): return X ^ 1", run))

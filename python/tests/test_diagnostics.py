"""Every diagnostic code is in the manual, and is provoked here through the command line."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import flatir

ROOT = Path(__file__).resolve().parents[2]
KERNEL = "T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)); "
# A code, a command on k.py, the body of its function, and a part of the message.
CASES = [
    ("E0001", "check absent.py", "pass", "No such file"),
    ("E0002", "check k.py -D x", "pass", "takes NAME=VALUE"),
    ("E0003", "check cut.ftir", "pass", "cut off or damaged"),
    ("E0004", "check newer.ftir", "pass", "format version 9, and this flatir reads up to 2"),
    ("E0005", "check k.py", "A[0] = A[0]" + " + A[0]" * 1000, "limit of 1000 levels"),
    ("E0006", "check k.py --func g", "pass", "no function `g`"),
    ("E0101", "check k.py", "x = (", "never closed"),
    ("E0102", "check k.py", "raise A", "`raise` is not supported"),
    ("E0103", "check k.py", "A[0] = x", "`x` is not defined"),
    ("E0104", "check k.py", "x = 1; x = 2", "`x` is assigned again"),
    ("E0105", "check k.py -D N=1", "pass", "-D N is not used"),
    ("E0201", "check k.py", "A[0, 0] = 1", "needs 1 indices, not 2"),
    ("E0202", "check k.py", "if A[0] > 0: x = 1\n    A[0] = x", "`x` is not in scope"),
    ("E0203", "check k.py", "pass\n@T.function\ndef f(): pass", "defined twice"),
    ("E0204", "check k.py", "break", "outside a loop"),
    ("E0205", "check k.py", "A[0] = T.exp()", "missing its argument"),
    ("E0206", "check k.py", "B = A.view(8)", "needs 8 elements"),
    ("E0301", "build k.py", KERNEL + "Tx.copy(A[0:1], A[0:2])", "no lowering fits"),
    ("E0302", "build k.py --arch sm_80", KERNEL + "T.cuda.cluster_sync()", "sm_90a"),
    ("E0303", "build k.py", KERNEL + "S = T.alloc_shared((99999,)); A[0] = S[0]", "399996 bytes"),
    ("E0304", "build k.py", KERNEL + "T.call('lib.op')", "`lib.op`"),
    ("E0305", "build k.py", KERNEL + "n = A[0]; S = T.alloc_shared((n,))", "must be constant"),
    ("E0401", "run k.py A=[1]", "pass", "`A`"),
    ("E0402", "run k.py A=0", "assert A[0] > 0, 'too small'", "too small"),
    ("E0403", "run k.py A=0", "A[0] = 1 // A[0]", "zero"),
    ("E0404", "run k.py A=0 --device cuda", KERNEL + "A[0] = 1", "CUDA"),
    ("E0405", "run k.py A=2", KERNEL.replace("grid=1", "grid=(1, A[0] * 35000)"), "is 70000"),
    ("E0501", "run k.py A=9", KERNEL + "A[A[0]] = 1", "out-of-range"),
    ("E0601", "test k.toml", "pass", "unknown key `snapshot`"),
]
# No input is known to reach it.
EXEMPT = {"E0999"}


class Diagnostics(unittest.TestCase):
    def test_every_code_is_tested(self) -> None:
        header = (ROOT / "support/diagnostic.h").read_text()
        codes = {
            f"E{int(number):04}" for number in re.findall(r"^  \w+ = (\d+),", header, re.MULTILINE)
        }
        self.assertEqual({case[0] for case in CASES} | EXEMPT, codes)

    def test_each_code(self) -> None:
        packed = bytes(flatir.parse("@T.function\ndef f(): pass"))
        # The root table's offset, its vtable, and in that the place of `format_version`.
        root = int.from_bytes(packed[:4], "little")
        vtable = root - int.from_bytes(packed[root : root + 4], "little", signed=True)
        version = root + packed[vtable + 4]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "cut.ftir").write_bytes(packed[:20])
            Path(scratch, "newer.ftir").write_bytes(
                packed[:version] + b"\x09" + packed[version + 1 :]
            )
            Path(scratch, "k.toml").write_text("snapshot = []")
            for code, command, body, message in CASES:
                script = f"@T.function\ndef f(A: T.Tensor((2,), T.int32)):\n    {body}\n"
                Path(scratch, "k.py").write_text(script)
                ran = subprocess.run(
                    [Path(flatir.__file__).with_name("flatir"), *command.split()],
                    cwd=scratch,
                    env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
                    capture_output=True,
                    text=True,
                    check=False,
                )
                with self.subTest(code):
                    first_line = rf"error\[{code}\]: .*{re.escape(message)}"
                    self.assertRegex(ran.stdout + ran.stderr, first_line)
                    self.assertEqual(ran.returncode, 2 if code == "E0002" else 1)


class FromPython(unittest.TestCase):
    def test_reading_a_script_warns_and_checking_lowers_its_kernels(self) -> None:
        script = """
@T.function
def f(A: T.Tensor((4,), "int32"), B: T.Tensor((N,), "int32")):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=32))
    Tx.cta.mul(B, A, 0.5)
"""
        with self.assertWarnsRegex(flatir.KernelWarning, "narrowed to int32"):
            fits, too_long = flatir.parse(script, N=4), flatir.parse(script, N=5)
        fits.check()
        with self.assertRaisesRegex(flatir.Error, "shapes"):
            too_long.check()

"""What pyright makes of kernel scripts, with the settings that the manual gives."""

import ast
import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import flatir

ROOT = Path(__file__).resolve().parents[2]
KERNEL = """\
from flatir.pieces import BarrierRing, PipelineState
from flatir.script import S, T, TileLayout, Tx, laneid


@T.function(private=False)
def kernel[n](X: T.Tensor((32,)), Y: T.Tensor((n,))):
    T.device_entry()
    t = T.thread_id([32])
    pool = T.SMEMPool()
    s = pool.alloc((32,))
    bar = pool.alloc((1,), T.uint64).data
    ring, state = BarrierRing(pool, 2), PipelineState(2)
"""
RIGHT = [
    "s[t] = T.exp(X[t]) + T.float32(T.ceildiv(n, 2))",
    "T.cuda.cta_sync()",
    "X[t] = T.cuda.__shfl_sync(-1, X[t], 0) + T.cuda.warp_sum(X[t]) + T.fabs(X[t])",
    'T.cuda.fence("sc", scope="cta")',
    "Tx.warp.copy(X[0:32], s, clip=True)",
    "Tx.cta.exp(s)",
    "Tx.cta.exp(X, s, scale=2.0)",
    "T.ptx.mbarrier.init(bar, count=1)",
    "T.ptx.mbarrier.init.shared.b64(bar, 1)",
    "T.ptx.mbarrier.inval.shared.b64(bar)",
    "T.ptx.cp_async(s.data, X.data, 4)",
    "T.ptx.cp_async.wait_group(0)",
    "T.ptx.ld.global_.f32(s[t], X.data)",
    'T.ptx["st.shared.f32"](s.data, 1.0, pred=t == 0)',
    'x = T.alloc_local((32,), "float16", layout=TileLayout(S[32 : 1 @ laneid]))',
    "ring.wait(state)",
    "y: T.let[T.int64] = t",
]
WRONG = [
    "T.exq(X[t])",
    "T.cuda.cta_synk()",
    "Tx.warp.cpy(X, s)",
    "Tx.wrap.copy(X, s)",
    "T.ptx.mbarrier.iniit(bar)",
    "T.ptx.cp_async.wait_groop(0)",
    "T.flaot32(1)",
    "s.veiw(4, 8)",
    "pool.aloc((4,))",
    "ring.wiat(state)",
    "T.exp(X[t], 2)",
    "T.fma(X[t], X[t])",
    "T.cuda.cta_sync(0)",
    "T.ptx.mbarrier.init()",
    "Tx.cta.add(X, s)",
    "PipelineState()",
    "T.alloc_shared((4,), layuot=None)",
    'T.cuda.thread_idx("w")',
    'T.exp("x")',
    "T.cuda.shfl(X[t], 0.5)",
    "Tx.cta.copy(X, 1)",
]


def script(lines: list[str]) -> str:
    return KERNEL + "".join(f"    {line}\n" for line in lines)


def flagged(source: str) -> list[str]:
    """The lines that pyright complains of."""
    page = (ROOT / "docs/editors.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyproject.toml").write_text(re.findall(r"```toml.*\n([^`]*)", page)[0])
        Path(folder, "kernel.py").write_text(source)
        command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
        ran = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    starts = {
        each["range"]["start"]["line"] for each in json.loads(ran.stdout)["generalDiagnostics"]
    }
    return [source.splitlines()[line].strip() for line in sorted(starts)]


class Stubs(unittest.TestCase):
    def test_pyright_flags_just_what_flatir_refuses(self) -> None:
        self.assertEqual(flagged(script(RIGHT + WRONG)), WRONG)
        flatir.parse(script(RIGHT))
        for line in WRONG:
            with self.subTest(line), self.assertRaises(flatir.Error):
                flatir.parse(script([line]))

    def test_the_reader_knows_each_name_that_may_be_imported(self) -> None:
        stub = ast.parse((ROOT / "python/flatir/script.pyi").read_text(encoding="utf-8"))
        axes = [
            ast.unparse(each.target)
            for each in stub.body
            if isinstance(each, ast.AnnAssign) and ast.unparse(each.annotation) == "v.Axis"
        ]
        self.assertIn("TLane", axes)
        for axis in axes:
            flatir.parse(f"from flatir.script import {axis}\nstride = 1 @ {axis}\n" + KERNEL)

    def test_python_is_told_that_it_cannot_run_a_script(self) -> None:
        for module in ("flatir.script", "flatir.pieces"):
            with self.assertRaisesRegex(ImportError, "flatir.load"):
                __import__(module)

"""Reading, printing, changing and saving modules."""

import contextlib
import io
import pickle
import subprocess
import sys
import tempfile
import typing
import unittest
from pathlib import Path

import flatir
from flatir._module import Arch

SCALE = """
def make(FACTOR, dtype="int32"):
    @T.function
    def scale[n](A: T.Tensor((n,), dtype)):
        for i in range(n):
            A[i] = A[i] * (FACTOR * 1)
    return scale
"""


class Modules(unittest.TestCase):
    def setUp(self) -> None:
        self.module = flatir.parse(SCALE, FACTOR=3)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def test_definitions_reach_the_factory(self) -> None:
        script = flatir.parse(SCALE, FACTOR=0.5, dtype="float16").script()
        self.assertIn("A[i] = A[i] * T.float16(0.5)", script)
        with self.assertRaisesRegex(flatir.Error, "needs a value for `FACTOR`"):
            flatir.parse(SCALE)

    def test_from_tvm_says_what_it_takes(self) -> None:
        with self.assertRaisesRegex(TypeError, "a function or a module of TVM, not str"):
            flatir.from_tvm(SCALE)

    def test_imports_are_sought_beside_a_file_and_in_include_dirs(self) -> None:
        (self.folder / "lib").mkdir()
        (self.folder / "lib" / "sizes.py").write_text("def third(x):\n    return x / 3\nN = 7\n")
        (self.folder / "sizes.py").write_text("N = 5\n")
        text = "import sizes\n@T.function\ndef f(x: T.int32) -> T.int32:\n    return sizes.N\n"
        (self.folder / "k.py").write_text(text)
        folders = [self.folder / "lib"]
        self.assertIn("return 5", flatir.load(self.folder / "k.py", include_dirs=folders).script())
        self.assertIn("return 7", flatir.parse(text, include_dirs=folders).script())
        with self.assertRaisesRegex(flatir.Error, r"sizes.py:2:12\n2 \|     return x / 3"):
            flatir.parse(text.replace("sizes.N", "sizes.third(x)"), include_dirs=folders)
        with self.assertRaisesRegex(flatir.Error, "cannot find a script"):
            flatir.parse(text)
        with self.assertRaisesRegex(TypeError, "a list of folders"):
            flatir.parse(text, include_dirs=str(self.folder))

    def test_every_form_gives_an_equal_module(self) -> None:
        self.module.save(self.folder / "scale.ftir", strip=True)
        for copy in (
            flatir.parse(self.module.script()),
            flatir.parse(bytes(self.module)),
            flatir.load(self.folder / "scale.ftir"),
            pickle.loads(pickle.dumps(self.module)),
        ):
            self.assertEqual(copy, self.module)
            self.assertEqual(hash(copy), hash(self.module))
        self.assertNotEqual(flatir.parse(SCALE, FACTOR=4), self.module)

    def test_a_script_is_never_run(self) -> None:
        marker = self.folder / "ran"
        with self.assertRaisesRegex(flatir.Error, "`open` is not defined") as caught:
            flatir.parse(f"open({str(marker)!r}, 'w')")
        self.assertEqual(caught.exception.code, "E0103")
        self.assertFalse(marker.exists())

    def test_errors_quote_the_file(self) -> None:
        (self.folder / "größe.py").write_bytes(b"x = (1,  # \xe9\n")
        with self.assertRaisesRegex(flatir.Error, r"größe.py:1:5\n1 \| x = \(1,"):
            flatir.load(self.folder / "größe.py")
        with self.assertRaisesRegex(flatir.Error, "cut off or damaged"):
            flatir.parse(bytes(self.module)[:40])

    def test_shows_and_dumps(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            self.module["scale"].show()
        self.assertEqual(shown.getvalue(), self.module.script())
        self.assertEqual(
            self.module["scale"].dump("body[0].body[0].value", hide=["indices"]),
            "Mul\n├── a: TensorLoad(source=A)\n└── b: IntImm(value=3)\n",
        )

    def test_with_attr_leaves_the_original_alone(self) -> None:
        marked = self.module["scale"].with_attr("note", "x").with_attr("fast", True)
        changed = self.module.with_function(marked.with_attr("level", 2))
        self.assertIn('T.func_attr({"fast": True, "level": 2, "note": "x"})', changed.script())
        self.assertNotIn("func_attr", self.module.script())
        self.assertEqual(list(changed), ["scale"])
        self.assertRaises(KeyError, lambda: changed["other"])

    def test_applies_passes(self) -> None:
        self.assertIn("specialize", flatir.passes())
        self.assertIn("range(8)", self.module.apply("specialize", values={"n": 8}).script())
        with self.assertRaisesRegex(flatir.Error, "there is no pass `polish`"):
            self.module.apply("polish")

    def test_the_type_of_arch_lists_every_target(self) -> None:
        *others, last = typing.get_args(Arch)
        with self.assertRaisesRegex(flatir.Error, f"is not {', '.join(others)} or {last}\\b"):
            self.module.apply("simplify", arch=typing.cast(Arch, "sm_75"))

    def test_the_package_holds_the_command(self) -> None:
        printed = subprocess.check_output([sys.executable, "-m", "flatir", "--version"], text=True)
        self.assertEqual(printed, f"flatir {flatir.__version__}\n")

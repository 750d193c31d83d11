"""`flatir layout`. $FLATIR is the program.

The expected places are the PTX manual's formulas, which go from a thread's element to its row and
column. For wgmma and the swizzles, which the manual gives as pictures, they are those of CuTe's
layouts. They share nothing with the compiler's layouts, which go the other way.
"""

import os
import pty
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

FLATIR = os.environ["FLATIR"]
KERNEL = """\
from flatir.pieces import mma_fragments, wgmma_a_fragment, wgmma_fragment
from flatir.script import R, S, T, TCol, TileLayout, TLane, laneid

@T.function
def kernel[n](X: T.Tensor((n, 8))):
    T.device_entry()
    T.thread_id([128])
    {}
"""
Cells = dict[tuple[int, int], str]


def layout(body: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    script = KERNEL.format(body.replace("\n", "\n    "))
    command = [FLATIR, "layout", "-", *arguments]
    return subprocess.run(command, input=script, capture_output=True, text=True, check=False)


def cells(body: str, *arguments: str) -> Cells:
    """By the labels of their row and column."""
    ran = layout(body, *arguments)
    assert ran.returncode == 0, ran.stderr
    header, *rows = ran.stdout.partition("\n\n")[2].splitlines()
    return {
        (int(row.partition("|")[0].strip() or 0), int(column)): text
        for row in rows
        for column, text in zip(header.split(), row.partition("|")[2].split(), strict=True)
    }


def fragment(shape: tuple[int, int], dtype: str, made_by: str) -> Cells:
    return cells(f'x = T.alloc_local({shape}, "{dtype}", layout={made_by})', "x[:, :]")


def held(threads: int, values: int) -> list[tuple[str, int, int, int, int]]:
    """A cell's text, and the manual's warp, groupID, threadID_in_group and i."""
    return [
        (f"T{t}V{i}", t // 32, t % 32 >> 2, t % 4, i) for t in range(threads) for i in range(values)
    ]


class Fragments(unittest.TestCase):
    def test_m16n8k16(self) -> None:
        d = {(g + 8 * (i >= 2), 2 * t + (i & 1)): cell for cell, _, g, t, i in held(32, 4)}
        a = {
            (g + 8 * (i in (2, 3, 6, 7)), 2 * t + (i & 1) + 8 * (i >= 4)): cell
            for cell, _, g, t, i in held(32, 8)
        }
        b = {(2 * t + (i & 1) + 8 * (i >= 2), g): cell for cell, _, g, t, i in held(32, 4)}
        self.assertEqual(fragment((16, 8), "float32", "mma_fragments(16, 8, 16)[0]"), d)
        self.assertEqual(fragment((16, 16), "float16", "mma_fragments(16, 8, 16)[1]"), a)
        self.assertEqual(fragment((16, 8), "float16", "mma_fragments(16, 8, 16)[2]"), b)

    def test_m16n8k8_of_tf32(self) -> None:
        made = 'mma_fragments(16, 8, 8, dtype="float32")'
        a = {(g + 8 * (i in (1, 3)), t + 4 * (i >= 2)): cell for cell, _, g, t, i in held(32, 4)}
        b = {(t + 4 * i, g): cell for cell, _, g, t, i in held(32, 2)}
        self.assertEqual(fragment((16, 8), "float32", made + "[1]"), a)
        self.assertEqual(fragment((8, 8), "float32", made + "[2]"), b)

    def test_m16n8k32_of_bytes(self) -> None:
        made = 'mma_fragments(16, 8, 32, dtype="int8")'
        a = {
            (g + 8 * (4 <= i < 8 or i >= 12), 4 * t + (i & 3) + 16 * (i >= 8)): cell
            for cell, _, g, t, i in held(32, 16)
        }
        b = {(4 * t + (i & 3) + 16 * (i >= 4), g): cell for cell, _, g, t, i in held(32, 8)}
        self.assertEqual(fragment((16, 32), "int8", made + "[1]"), a)
        self.assertEqual(fragment((32, 8), "int8", made + "[2]"), b)

    def test_wgmma(self) -> None:
        def expected(columns: int) -> Cells:
            return {
                (16 * warp + g + 8 * (i % 4 >= 2), 8 * (i // 4) + 2 * t + (i & 1)): cell
                for cell, warp, g, t, i in held(128, columns // 2)
            }

        self.assertEqual(fragment((64, 32), "float32", "wgmma_fragment(64, 32)"), expected(32))
        self.assertEqual(fragment((64, 16), "float16", "wgmma_a_fragment(64, 16)"), expected(16))

    def test_an_inferred_layout_has_copies(self) -> None:
        body = "x = T.alloc_local((16, 8), layout=mma_fragments(16, 8, 16)[0])\n"
        body += "peak, other = T.alloc_reduced(x), T.alloc_reduced(x, axis=0)"
        rows = {(row, 0): f"T{row % 8 * 4}V{row // 8}" for row in range(16)}
        self.assertEqual(cells(body, "peak"), rows)
        self.assertIn("4 copies, 1 thread apart", layout(body, "peak").stdout)
        self.assertIn("8 copies, 4 threads apart", layout(body, "other").stdout)


class Memories(unittest.TestCase):
    def test_a_swizzle_xors_chunks_with_their_line(self) -> None:
        for mode, width in [(1, 32), (2, 64), (3, 128)]:
            body = f'x = T.SMEMPool().alloc((16, {width // 2}), "float16", swizzle={mode})'
            offsets = {}
            for byte in range(0, 16 * width, 2):
                moved = byte ^ (byte // 128 % (width // 16)) * 16
                offsets[byte // width, byte % width // 2] = moved
            banks = {at: str(byte // 4 % 32) for at, byte in offsets.items()}
            self.assertEqual(cells(body, "x[:, :]"), banks)
            elements = {at: str(byte // 2) for at, byte in offsets.items()}
            self.assertEqual(cells(body, "x[:, :]", "--offsets"), elements)

    def test_banks_count_from_the_allocation(self) -> None:
        body = "pool = T.SMEMPool()\na = pool.alloc((4,))\nb = pool.alloc((4,))\nx = b.view(2, 2)"
        self.assertEqual([*cells(body, "x").values()], ["4", "5", "6", "7"])
        self.assertIn("from the start of `pool`", layout(body, "x").stdout)

    def test_narrow_elements_share_a_column_of_tensor_memory(self) -> None:
        body = "half = TileLayout(S[(4, 16, 4) : (32 @ TLane, 1 @ TLane, 1 @ TCol)])\n"
        body += 'x = T.decl_buffer((64, 4), "float16", scope="tmem", allocated_addr=0, layout=half)'
        places = {(r, c): f"L{r // 16 * 32 + r % 16}C{c // 2}" for r in range(64) for c in range(4)}
        self.assertEqual(cells(body, "x"), places)

    def test_an_unknown_axis_is_named(self) -> None:
        body = 'x = T.alloc_local((2,), layout=TileLayout(S[2 : 3 @ T.Axis("bx")]))'
        self.assertEqual([*cells(body, "x").values()], ["V0,bx=0", "V0,bx=3"])


class Command(unittest.TestCase):
    BIG = "x = T.alloc_shared((3, 300, 300), T.int8)"

    def test_a_slice_is_read_as_in_numpy(self) -> None:
        offsets = {(r, c): str(180000 + 300 * r + c) for r in (298, 299) for c in (1, 101, 201)}
        self.assertEqual(cells(self.BIG, "x[-1, -2:999, 1::100]", "--offsets"), offsets)
        across = {(s, c): str(90000 * s + 2100 + c) for s in range(3) for c in range(2)}
        self.assertEqual(cells(self.BIG, "x[:, 7, :2]", "--offsets"), across)

    def test_a_large_tensor_is_cut_and_says_so(self) -> None:
        shown = layout(self.BIG, "x").stdout
        self.assertIn("This is x[0, 0:64, 0:32].", shown)
        self.assertLessEqual(max(map(len, shown.splitlines())), 120)

    def test_tensors_of_one_name(self) -> None:
        body = "for size in (2, 2, 3):\n    x = T.alloc_local((size,))"
        self.assertIn("2 different tensors are named `x`", layout(body, "x").stderr)
        self.assertEqual(len(cells(body, "x")), 2)
        self.assertEqual(len(cells(body, "x", "--which", "2")), 3)

    def test_takes_definitions(self) -> None:
        self.assertEqual(len(cells("x = T.alloc_local((N,))", "x", "-DN=5", "--func=kernel")), 5)

    def test_refusals(self) -> None:
        for name, status, message in [
            ("y", 1, "the tensors are X, x"),
            ("X", 1, "known only at run time"),
            ("x[3]", 2, "outside an axis of 3"),
            ("x[0, 5:5]", 2, "takes nothing"),
            ("x[0, ::0]", 2, "at least 1"),
            ("x[0, i]", 2, "`i` is not a whole number"),
            ("x[]", 2, "neither an index nor a slice"),
            ("x[", 2, "lacks its `]`"),
            ("x[0, 0, 0, 0]", 2, "the tensor has 3"),
            ("x[:, :, :]", 2, "a picture has two axes"),
            ("x[0]", 1, "at most 65536 cells"),
            ("x --which 2", 2, "at most 1"),
        ]:
            with self.subTest(name):
                ran = layout(self.BIG, *(name.split() if "--" in name else [name]))
                self.assertEqual((ran.returncode, ran.stdout), (status, ""))
                self.assertIn(message, ran.stderr)

    def test_an_svg_has_the_same_cells_and_keeps_text_as_text(self) -> None:
        body = 'x = T.alloc_local((2, 2), layout=TileLayout(S[(2, 2) : (1 @ T.Axis("<&>"), 1)]))'
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(layout(body, "x", "-o", f"{folder}/x.svg").returncode, 0)
            drawing = ElementTree.parse(Path(folder, "x.svg"))
        texts = [each.text for each in drawing.findall("{*}text")]
        self.assertEqual(texts[-4:], ["V0,<&>=0", "V1,<&>=0", "V0,<&>=1", "V1,<&>=1"])

    def test_only_a_terminal_gets_colour(self) -> None:
        body = "x = T.alloc_local((2,))"
        self.assertNotIn("\033", layout(body, "x").stdout)
        for no_colour in ("", "1"):
            screen, terminal = pty.openpty()
            self.addCleanup(os.close, screen)
            self.addCleanup(os.close, terminal)
            subprocess.run(
                [FLATIR, "layout", "-", "x"],
                input=KERNEL.format(body).encode(),
                stdout=terminal,
                env=os.environ | {"NO_COLOR": no_colour},
                check=True,
            )
            shown = b""
            while b"V1" not in shown:
                shown += os.read(screen, 4096)
            self.assertEqual(b"\033[" in shown, not no_colour)

"""Gives what flatir prints to apache-tvm-tirx, and what that prints back to flatir.

usage: tirx_round_trip.py FLATIR

That release cannot dump a tree, so each line of our dump is looked up among its objects instead.
"""

import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

script = importlib.import_module("tvm_tirx.script")

SCRIPT = Path(__file__).parent / "kernels" / "constructs.py"
# Functions that come back with the same values but other nodes.
REWRITTEN = {
    "ceiling": "it has no ceildiv node, and writes (a + b - 1) // b",
    "identities": "its parser folds x + 0 and x * 1",
}
# Operators that print alike, but whose operands each side stores in its own way.
STORED_OTHERWISE = re.compile(r"op=tirx\.(reinterpret|decl_tensor|address_of|asm)\b")
# A line of our dump: a field and its indices, a variable's name, a kind, and the rest.
LINE = re.compile(r"([│ ]*)[├└]── (\w+)((?:\[\d+\])*): (?:\w+ = )?([A-Z]\w+)(.*)")


def flatir(*arguments: str | Path, given: str | None = None) -> subprocess.CompletedProcess[str]:
    command = [sys.argv[1], *map(str, arguments)]
    return subprocess.run(command, input=given, capture_output=True, text=True, check=False)


def compare_dump(dump: str, function: Any) -> int:
    """How many of the dump's nodes were found. One that differs raises an error."""
    path: list[Any] = [function]
    found = 0
    for indent, field, indices, kind, rest in LINE.findall(dump):
        depth = len(indent) // 4
        # Attributes are plain values there, and nodes here.
        if depth >= len(path) or field in ("attrs", "annotations"):
            del path[depth + 1 :]
            continue
        node = getattr(path[depth], field)
        for index in re.findall(r"\d+", indices):
            node = node[int(index)]
        path[depth + 1 :] = [] if STORED_OTHERWISE.search(rest) else [node]
        theirs = type(node).__tvm_ffi_type_info__.type_key.rpartition(".")[2]
        number = re.fullmatch(r"\(value=([-\d.e]+|inf)\)", rest)
        if theirs != kind or (number and float(number[1]) != node.value):
            raise ValueError(f"{field}{indices} is {kind}{rest} here, and {theirs} {node} there")
        found += 1
    return found


def round_trip(name: str, packed: Path) -> bool:
    flatir("pack", SCRIPT, "--func", name, "-o", packed).check_returncode()
    ours = flatir("print", packed).stdout
    parsed = script.from_source(ours, {"T": script.tirx})
    theirs = parsed.script()
    difference = flatir("diff", packed, "-", given=theirs)
    if name in REWRITTEN:
        print(f"  {name:<12} rewritten: {REWRITTEN[name]}")
        return " differs at " in difference.stdout
    if difference.returncode != 0:
        print(f"  {name:<12} DIFFERS\n{difference.stdout}{difference.stderr}")
        return False
    function = parsed[name] if "@T.ir_module" in ours else parsed
    nodes = compare_dump(flatir("dump", packed, "--func", name).stdout, function)
    text = "the same text" if theirs.strip() == ours.strip() else "other text"
    print(f"  {name:<12} equal, in {text}; {nodes} dumped nodes agree")
    return True


def main() -> None:
    print("flatir to apache-tvm-tirx and back")
    # A private function loses its name there unless it is in a module, as `calls` has it.
    names = re.findall(r"^@T.function\ndef (\w+)", SCRIPT.read_text("utf-8"), re.MULTILINE)
    with tempfile.TemporaryDirectory() as scratch:
        kept = [round_trip(name, Path(scratch) / "function.ftir") for name in names]
    sys.exit(0 if all(kept) else "a function did not survive")


if __name__ == "__main__":
    main()

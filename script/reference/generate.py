"""Writes the stubs of the script language, and the manual's reference. `./x reference` runs it."""

import argparse
from pathlib import Path

import pages
import stubs
from entries import read_language

ROOT = Path(__file__).resolve().parents[2]


def generate(build: Path) -> dict[str, str]:
    language = read_language(build / "flatir_rows")
    return {
        "python/flatir/script.pyi": stubs.ScriptStub(language).text(),
        "python/flatir/pieces.pyi": stubs.pieces_stub(language),
        "python/flatir/_methods.pyi": stubs.methods_stub(language),
        "docs/reference/operators.md": pages.operators_page(language),
        "docs/reference/findings.md": pages.findings_page(build / "flatir"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with flatir and flatir_rows")
    parser.add_argument("--check", action="store_true", help="only fail if a file is stale")
    options = parser.parse_args()
    stale = []
    for name, text in generate(options.build.resolve()).items():
        file = ROOT / name
        if file.exists() and file.read_text(encoding="utf-8") == text:
            continue
        stale.append(name)
        if not options.check:
            file.write_text(text, encoding="utf-8")
            print(f"wrote {name}")
    if stale and options.check:
        raise SystemExit(f"stale: {', '.join(stale)}\nregenerate with: ./x reference")


if __name__ == "__main__":
    main()

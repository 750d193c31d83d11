"""The fixture `flatir_snapshot`."""

from __future__ import annotations

import difflib
import hashlib
import os
import re
from pathlib import Path

import pytest

from .._module import Function, Module


def _lines(text: str) -> list[str]:
    """Without what Git and editors may change by themselves, as for a golden case."""
    return [line.rstrip(" \t\r") for line in text.rstrip(" \t\r\n").split("\n")]


def _file_name(name: str) -> str:
    """Names that differ give file names that differ, on any file system that minds case."""
    safe = re.sub(r"[^\w.,=+\[\]-]", "_", name, flags=re.ASCII)[:150]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Snapshot:
    """Call it with text, or with a module or a function for its typed tree."""

    def __init__(self, item: pytest.Item, *, bless: bool) -> None:
        self._folder = item.path.parent / "_snapshots" / item.path.stem
        nodes = item.listchain()
        self._test = ".".join(it.name for it in nodes if isinstance(it, pytest.Class | pytest.Item))
        self._bless = bless
        self._taken: set[Path] = set()
        self._changes: dict[Path, str] = {}

    def __call__(self, subject: str | Module | Function, name: str = "") -> None:
        """Fails the test unless it equals the stored text. `name` tells a test's snapshots apart."""
        __tracebackhide__ = True
        text = subject if isinstance(subject, str) else subject.dump(types=True)
        path = self._folder / f"{_file_name(f'{self._test}.{name}' if name else self._test)}.txt"
        if path in self._taken:
            pytest.fail(f"{path.name} is taken twice; give each snapshot of a test its own name")
        self._taken.add(path)

        stored = path.read_bytes().decode("utf-8-sig") if path.exists() else None
        if stored is not None and _lines(stored) == _lines(text):
            return
        shown = os.path.relpath(path)
        if self._bless:
            self._changes[path] = text
        elif stored is None:
            pytest.fail(f"{shown} does not exist; --flatir-bless writes it")
        else:
            diff = difflib.unified_diff(_lines(stored), _lines(text), shown, "now", lineterm="")
            pytest.fail("\n".join([f"{shown} differs", *diff, "--flatir-bless accepts the change"]))

    def __eq__(self, other: object) -> bool:
        # Other plug-ins compare with `==`, and here `!=` would hold whatever the text.
        raise TypeError("call the snapshot, as in flatir_snapshot(text)")

    def _write_changes(self) -> None:
        for path, text in self._changes.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")

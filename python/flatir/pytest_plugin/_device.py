"""The fixture `flatir_device`."""

from __future__ import annotations

from typing import Any

import pytest

from .._executable import Executable, compile
from .._module import Function, Module
from ._options import Options


class Device:
    """Where this session's kernels run, and what is checked there."""

    def __init__(self, options: Options) -> None:
        self._options = options

    @property
    def name(self) -> str:
        """As --flatir-device gives it: "auto", "sim" or "cuda"."""
        return self._options.device or "auto"

    def compile(self, code: Module | Function, **given: Any) -> Executable:
        """`flatir.compile`, with at least the session's checks and seeds.

        As in a golden case, a card leaves those out. A test that asks for its own is then skipped.
        """
        given.setdefault("device", self.name)
        if not given["device"].startswith("cuda"):
            given["check"] = given.get("check", False) or self._options.check
            if self._options.seeds:
                given["seeds"] = max(given.get("seeds") or 0, self._options.seeds)
        elif given.get("check") or given.get("seeds") or given.get("deny"):
            pytest.skip("it needs the simulator's checks")
        return compile(code, **given)

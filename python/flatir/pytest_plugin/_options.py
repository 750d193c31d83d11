"""The plug-in's options, from the command line and the ini file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import pytest


def add_options(parser: pytest.Parser) -> None:
    parser.addini("flatir_cases", "folders of golden cases", type="paths", default=[])
    parser.addini("flatir_include_dirs", "where imports are sought", type="paths", default=[])
    add = parser.getgroup("flatir").addoption
    add("--flatir-cases", action="append", metavar="DIR", help="a folder of golden cases")
    add("--flatir-bless", action="store_true", help="write the snapshots of what passes")
    add("--flatir-check", action="store_true", help="turn on the simulator's checks")
    add("--flatir-device", choices=["auto", "sim", "cuda"], help="where kernels run")
    add("--flatir-seeds", type=int, metavar="N", help="check at least N schedules")
    add("--flatir-deny-warnings", action="store_true", help="make each warning a failure")
    add("--flatir-timeout", type=float, metavar="SECONDS", help="the limit for each golden case")


@dataclass(frozen=True)
class Options:
    folders: list[Path]
    """Those of the ini file, and `named`."""
    named: list[Path]
    """The folders on the command line."""
    include_dirs: list[Path]
    bless: bool
    check: bool
    device: str | None
    seeds: int | None
    deny_warnings: bool
    timeout: float | None

    @staticmethod
    def of(config: pytest.Config) -> Options:
        given = config.option
        if given.flatir_seeds is not None and given.flatir_seeds < 1:
            raise pytest.UsageError("--flatir-seeds takes a count of 1 or more")
        named = [config.invocation_params.dir / folder for folder in given.flatir_cases or ()]
        return Options(
            # As pytest spells the paths that it collects.
            folders=[Path(os.path.abspath(it)) for it in (*config.getini("flatir_cases"), *named)],
            named=[Path(os.path.abspath(it)) for it in named],
            include_dirs=config.getini("flatir_include_dirs"),
            bless=given.flatir_bless,
            check=given.flatir_check,
            device=given.flatir_device,
            seeds=given.flatir_seeds,
            deny_warnings=given.flatir_deny_warnings,
            timeout=given.flatir_timeout,
        )

    @property
    def in_use(self) -> bool:
        """Whether the project asks anything of the plug-in."""
        return any(vars(self).values())

    def flags(self) -> list[str]:
        """For `flatir test`."""
        switches = {"bless": self.bless, "check": self.check, "deny-warnings": self.deny_warnings}
        values = {"device": self.device, "seeds": self.seeds, "timeout": self.timeout}
        return [
            *(f"--{name}" for name, is_set in switches.items() if is_set),
            *(f"--{name}={value}" for name, value in values.items() if value is not None),
            *(f"-I{folder}" for folder in self.include_dirs),
        ]

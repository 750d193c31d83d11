"""The pytest plug-in: golden cases as test items, and fixtures for tests of kernels."""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .._errors import KernelWarning
from ._device import Device
from ._options import Options, add_options
from ._snapshot import Snapshot

__all__ = ["Device", "Snapshot"]

_OPTIONS = pytest.StashKey[Options]()
_PASSED = pytest.StashKey[bool]()
_SIMULATOR_WARNING = r"warning\[E0501\]"


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    options = config.stash[_OPTIONS] = Options.of(config)
    config.addinivalue_line("markers", "flatir: a golden case of flatir")
    # These are imported only when needed, since every pytest session loads the plug-in.
    if options.folders:
        from ._cases import Cases

        config.pluginmanager.register(Cases(config, options), "flatir-cases")
    if os.environ.get("FLATIR_EXEC"):
        from ._exec import ExecFindings

        config.pluginmanager.register(ExecFindings(options), "flatir-exec")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    # A project that only has the package installed keeps its warnings as they are.
    options = item.config.stash[_OPTIONS]
    if options.in_use or "flatir_device" in getattr(item, "fixturenames", ()):
        text = "" if options.deny_warnings else _SIMULATOR_WARNING
        warnings.filterwarnings("error", text, KernelWarning)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.when == "call":
        item.stash[_PASSED] = item.stash.get(_PASSED, True) and report.passed


@pytest.fixture(scope="session")
def flatir_device(pytestconfig: pytest.Config) -> Device:
    """Compiles modules with the session's --flatir-* options."""
    return Device(pytestconfig.stash[_OPTIONS])


@pytest.fixture
def flatir_snapshot(request: pytest.FixtureRequest) -> Iterator[Snapshot]:
    """Compares text with a stored file, which --flatir-bless writes."""
    snapshot = Snapshot(request.node, bless=request.config.stash[_OPTIONS].bless)
    yield snapshot
    # A snapshot from a test that fails would be a record of the bug.
    if request.node.stash.get(_PASSED, False):
        snapshot._write_changes()

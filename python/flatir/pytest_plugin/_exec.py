"""Under `flatir exec`, gives each finding to the test that caused it."""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Generator
from typing import Any

import pytest

from .._errors import KernelWarning
from ._options import Options


def _add_to(report: pytest.TestReport | pytest.CollectReport, findings: str) -> None:
    """Makes the report a failure, which keeps any reason that it has for being one."""
    if not report.failed:
        report.outcome, report.longrepr = "failed", findings
    elif add_section := getattr(report.longrepr, "addsection", None):
        add_section("flatir", findings)
    else:
        report.longrepr = f"{report.longrepr}\n{findings}"


class ExecFindings:
    def __init__(self, options: Options) -> None:
        self._deny_warnings = options.deny_warnings
        try:
            self._take = ctypes.CDLL("libcuda.so.1").flatirTakeFindings
        except (OSError, AttributeError) as problem:
            raise pytest.UsageError(
                f"FLATIR_EXEC is set, but libcuda.so.1 is not that of `flatir exec`: {problem}"
            ) from None
        self._take.restype = ctypes.c_char_p

    def _failure(self) -> str:
        """The findings since the last call if they fail a test. Otherwise it warns of them."""
        errors = ctypes.c_int()
        text = (self._take(ctypes.byref(errors)) or b"").decode(errors="replace").rstrip()
        if not text or errors.value or self._deny_warnings:
            return text
        # The filter that fails a test on a warning from the package's own kernels passes this over.
        try:
            warnings.warn(f"flatir exec found:\n{text}", KernelWarning, stacklevel=1)
        except KernelWarning:
            return text
        return ""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        findings = self._failure()
        raised = None
        if findings and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception)):
            # As an exception of the test, so that `xfail` can expect it.
            failed = pytest.CallInfo.from_call(lambda: pytest.fail(findings, False), call.when)
            call.excinfo = raised = failed.excinfo
        report = (yield).get_result()
        is_told = call.excinfo is raised or hasattr(report, "wasxfail")
        if findings and not is_told:
            _add_to(report, findings)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        """A module may launch kernels as it is imported, which is no fault of the first test."""
        report = (yield).get_result()
        if findings := self._failure():
            _add_to(report, findings)

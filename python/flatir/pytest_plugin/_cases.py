"""Golden cases as test items. `flatir test` finds and runs them, so that both agree."""

from __future__ import annotations

import functools
import glob
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Generator, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest

from ..__main__ import PROGRAM, environment
from .._errors import KernelWarning
from ._options import Options


def _flatir_test(
    config: pytest.Config, options: Options, path: Path, *flags: str
) -> subprocess.CompletedProcess[str]:
    """The paths that it prints hold in the folder that pytest was started in."""
    start = config.invocation_params.dir
    return subprocess.run(
        [PROGRAM, "test", *options.flags(), *flags, "--", os.path.relpath(path, start.resolve())],
        cwd=start,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )


def _markers_of(path: Path) -> list[str]:
    """A faulty case file has none, and fails when it runs."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib  # pytest needs it too

    try:
        names = tomllib.loads(path.read_text("utf-8-sig"))["markers"]
        return [name for name in names if name.isidentifier() and not name.startswith("_")]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []


class CaseItem(pytest.Item):
    def __init__(self, *, options: Options, **node: Any) -> None:
        super().__init__(**node)
        self._options = options
        self.add_marker("flatir")
        for name in _markers_of(self.path) if self.path.suffix == ".toml" else ():
            self.add_marker(name)

    def runtest(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch, "report.xml")
            ran = _flatir_test(self.config, self._options, self.path, f"--junit={report}")
            case = ElementTree.parse(report).find(".//testcase") if report.exists() else None
        if case is None:
            pytest.fail(f"flatir ended with status {ran.returncode}\n{ran.stderr}", pytrace=False)
        notes = case.findtext("system-out", "")
        self.user_properties += [("flatir", note) for note in notes.splitlines()]
        self.add_report_section("call", "flatir", notes)
        if ran.returncode != 0:
            pytest.fail(case.findtext("failure") or ran.stderr, pytrace=False)
        if text := case.findtext("system-err"):
            warnings.warn_explicit(text.rstrip(), KernelWarning, str(self.path), 1)
        if case.find("skipped") is not None:
            pytest.skip(notes)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"golden case {self.name}"


class CaseFile(pytest.File):
    def __init__(self, *, options: Options, **node: Any) -> None:
        super().__init__(**node)
        self._options = options

    def collect(self) -> Iterator[CaseItem]:
        yield CaseItem.from_parent(self, name=self.path.stem, options=self._options)


class Cases:
    """The hooks of a project that has folders of cases."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        # Older ones apply `norecursedirs` where no plug-in can step in, and would hide cases.
        if int(pytest.__version__.partition(".")[0]) < 8:
            raise pytest.UsageError("golden cases need pytest 8 or newer")
        self._config = config
        self._options = options

    def _listed(self, folder: Path) -> Iterator[Path]:
        ran = _flatir_test(self._config, self._options, folder, "--list")
        if ran.returncode != 0:
            raise pytest.UsageError(ran.stderr.rstrip())
        if ran.stderr:
            self._config.issue_config_time_warning(KernelWarning(ran.stderr.rstrip()), 1)
        shown = os.path.relpath(folder, self._config.invocation_params.dir.resolve())
        for line in ran.stdout.splitlines():
            yield folder / os.path.relpath(line, shown)

    @functools.cached_property
    def _files(self) -> set[Path]:
        """The file that stands for each case. Python's own tests may share a folder with them."""
        patterns = ["conftest.py", *self._config.getini("python_files")]

        def is_python(path: Path) -> bool:
            snapshots = path.parent.glob(f"{glob.escape(path.stem)}.*.snap")
            return any(map(path.match, patterns)) and not any(snapshots)

        listed = (path for folder in self._options.folders for path in self._listed(folder))
        return {path for path in listed if path.suffix != ".py" or not is_python(path)}

    @functools.cached_property
    def _ways(self) -> set[Path]:
        """The folders that lead to a case."""
        return {folder for path in self._files for folder in path.parents}

    def pytest_sessionstart(self) -> None:
        """Adds the folders to what is collected, unless the user has picked paths."""
        config = self._config
        start = config.invocation_params.dir
        picked = config.args_source == pytest.Config.ArgsSource.ARGS
        for folder in self._options.named if picked else self._options.folders:
            paths = [Path(os.path.abspath(start / it.partition("::")[0])) for it in config.args]
            reached = any(folder.is_relative_to(path) for path in paths)
            narrowed = picked and any(path.is_relative_to(folder) for path in paths)
            if not reached and not narrowed:
                config.args.append(str(folder))
        # A folder that is missing or empty stops the session here.
        _ = self._files

    @pytest.hookimpl(hookwrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, Any, None]:
        """`norecursedirs` would silently hide the cases under a name such as `build` or `dist`."""
        outcome = yield
        if collection_path not in self._ways:
            return
        given = self._config.option
        ignored = [*(given.ignore or ()), *(given.ignore_glob or ())]
        start = self._config.invocation_params.dir
        unwanted = any(fnmatch(str(collection_path), os.path.abspath(start / it)) for it in ignored)
        if not unwanted and any(map(collection_path.match, self._config.getini("norecursedirs"))):
            outcome.force_result(False)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, Any, None]:
        outcome = yield
        if file_path in self._files:
            # In the place of the others, because pytest would import a script that it is given.
            case = CaseFile.from_parent(parent, path=file_path, options=self._options)
            outcome.force_result([case])

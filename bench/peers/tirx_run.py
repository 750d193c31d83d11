"""Runs the kernels of tirx-kernels on the simulator, as TVM compiles them and as flatir does.

docs/tirx-kernels.md says what is compared.
"""

import argparse
import re
import sys
import tempfile
import traceback
from pathlib import Path

from tirx_runs import CASES
from tirx_runs.run import Case, Failure, Run


def judge(case: Case, flatir: Path, folder: Path, compare: bool) -> tuple[Run, list[str]]:
    """The run, and what went wrong in it."""
    folder.mkdir(parents=True, exist_ok=True)
    run = Run(case, flatir, folder, compare)
    try:
        case.body(run)
        run.finish()
    except Failure as failure:
        return run, [*run.differences, str(failure)]
    except Exception:  # noqa: BLE001 (a refusal by TVM must not hide the other cases)
        return run, [*run.differences, traceback.format_exc(limit=-3)]
    return run, run.differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flatir", type=Path, help="the program")
    parser.add_argument("--only", default="", help="a regular expression for the kernels' names")
    parser.add_argument("--keep", type=Path, help="a folder to leave every file and command in")
    parser.add_argument("--tvm-only", action="store_true", help="leave out flatir's compiler")
    options = parser.parse_args()

    cases = [case for case in CASES if re.search(options.only, case.kernel)]
    if not cases:
        parser.error(f"no kernel matches `{options.only}`")
    passed = referenced = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)).resolve() / case.kernel
            run, problems = judge(case, options.flatir.resolve(), folder, not options.tvm_only)
        verdict = "FAILED" if problems else "runs" if options.tvm_only else "same bits"
        note = ", matches NumPy" if run.has_reference and not problems else ""
        print(f"{case.kernel}: {verdict}{note}", *problems, sep="\n    ", flush=True)
        passed += not problems
        referenced += bool(note)
    print(f"{passed} of {len(cases)} kernels pass, and {referenced} of those also match NumPy")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())

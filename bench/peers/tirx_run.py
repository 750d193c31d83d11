"""Runs the kernels of tirx-kernels on the simulator, as TVM compiles them and as flatir does.

docs/tirx-kernels.md says what is compared.
"""

import argparse
import re
import sys
import tempfile
import traceback
from pathlib import Path

import sim_findings
from tirx_runs import CASES
from tirx_runs.run import Case, Failure, Run


def judge(
    case: Case, flatir: Path, folder: Path, compare: bool, seeds: int
) -> tuple[Run, list[str]]:
    """The run, and what went wrong in it."""
    folder.mkdir(parents=True, exist_ok=True)
    run = Run(case, flatir, folder, compare, seeds)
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
    parser.add_argument(
        "--seeds", type=int, default=sim_findings.SEEDS, help="schedules to check, or 0 for none"
    )
    parser.add_argument("--verbose", action="store_true", help="show every finding in full")
    options = parser.parse_args()

    cases = [case for case in CASES if re.search(options.only, case.kernel)]
    if not cases:
        parser.error(f"no kernel matches `{options.only}`")
    passed = referenced = 0
    tally = sim_findings.Tally()
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)).resolve() / case.kernel
            run, problems = judge(
                case, options.flatir.resolve(), folder, not options.tvm_only, options.seeds
            )
        verdict = "FAILED" if problems else "runs" if options.tvm_only else "same bits"
        note = ", matches NumPy" if run.has_reference and not problems else ""
        found = sim_findings.has_error(run.findings)
        line = f"{case.kernel}: {verdict}{note}{', but FOUND' if found else ''}"
        print(f"{line}  {sim_findings.summary(run.findings)}".rstrip(), *problems, sep="\n    ")
        print(sim_findings.details(run.findings, options.verbose), end="", flush=True)
        tally.add(run.findings)
        passed += not problems and not found
        referenced += bool(note) and not found
    print(tally)
    print(f"{passed} of {len(cases)} kernels pass, and {referenced} of those also match NumPy")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())

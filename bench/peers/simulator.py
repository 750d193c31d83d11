"""Runs kernels that Triton and Apache TVM compile on the simulator, and compares with NumPy.

Neither compiler shares code with flatir, and both are used on real cards, so a misreading of the
hardware in the simulator shows here as a wrong result.
"""

import argparse
import itertools
import sys

import sim_case
import sim_triton
import sim_tvm


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flatir", help="the flatir program")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--verbose", action="store_true", help="show warnings in full")
    options = parser.parse_args()

    passed = failed = 0
    for name, make in itertools.chain(sim_triton.cases(), sim_tvm.cases()):
        if options.only not in name:
            continue
        verdict = sim_case.run(options.flatir, make())
        good = verdict.right and verdict.clean
        passed, failed = passed + good, failed + (not good)
        status = "ok" if good else "FOUND" if verdict.right else "WRONG"
        print(f"{status:5} {name}  {' '.join(verdict.findings)}".rstrip(), flush=True)
        if options.verbose or not good:
            print(verdict.log, end="")
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())

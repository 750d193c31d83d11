"""Runs kernels that Triton and Apache TVM compile on the simulator, and compares with NumPy.

Each is checked under four seeds, and fails on any error that the checker finds.

Neither compiler shares code with flatir, and both are used on real cards, so a misreading of the
hardware in the simulator shows here as a wrong result. As a control, the products run again with
one field of a descriptor misread, which must not go unnoticed.
"""

import argparse
import itertools
import sys
from collections import defaultdict

import sim_case
import sim_findings
import sim_triton
import sim_triton_products
import sim_tvm


def notice_misreadings(flatir: str, product: str, cases: list[sim_case.Case]) -> bool:
    """Most layouts ignore some field, so each need only break one case."""
    noticed = True
    for field, bit in sim_case.DESCRIPTOR_BITS.items():
        misread = [sim_case.misread(case, bit) for case in cases]
        broken = sum(not sim_case.run(flatir, case, seeds=1).right for case in misread)
        status = "ok" if broken else "BLIND"
        print(f"{status:5} {product}: a misread {field} fails {broken} of {len(cases)} cases")
        noticed &= broken > 0
    return noticed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flatir", help="the flatir program")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--verbose", action="store_true", help="show every finding in full")
    options = parser.parse_args()

    passed = failed = 0
    tally = sim_findings.Tally()
    by_product = defaultdict(list)
    for name, make in itertools.chain(
        sim_triton.cases(), sim_triton_products.cases(), sim_tvm.cases()
    ):
        if options.only not in name:
            continue
        case = make()
        verdict = sim_case.run(options.flatir, case)
        if product := sim_case.product_of(case):
            by_product[product].append(case)
        tally.add(verdict.findings)
        good = verdict.right and not sim_findings.has_error(verdict.findings)
        passed, failed = passed + good, failed + (not good)
        status = "ok" if good else "FOUND" if verdict.right else "WRONG"
        print(f"{status:5} {name}  {sim_findings.summary(verdict.findings)}".rstrip())
        print(sim_findings.details(verdict.findings, options.verbose), end="", flush=True)
    print(f"{tally}\n{passed} passed, {failed} failed")
    controls = [] if options.only else list(by_product.items())
    noticed = [notice_misreadings(options.flatir, *control) for control in controls]
    return 0 if passed and not failed and all(noticed) else 1


if __name__ == "__main__":
    sys.exit(main())

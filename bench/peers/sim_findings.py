"""What the checker finds in other people's kernels, and a tally of it."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from subprocess import CompletedProcess

SEEDS = 4


@dataclass(frozen=True)
class Finding:
    is_error: bool
    # That of a finding, or the code of any other diagnostic.
    name: str
    text: str


def check_options(seeds: int = SEEDS) -> list[str]:
    return ["--check", "--seeds", str(seeds), "--message-format", "json"]


def of_run(done: CompletedProcess[str]) -> list[Finding]:
    """What flatir said under `check_options`."""
    if done.returncode < 0:
        return [Finding(True, "crash", f"flatir died of signal {-done.returncode}\n{done.stderr}")]
    findings = []
    for said in map(json.loads, done.stderr.splitlines()):
        if said["severity"] == "note":
            continue
        name = said.get("name", said["code"])
        lines = [f"{said['severity']}[{name}]: {said['message']}"]
        lines += [f"  {it['file']}:{it['line']}: {it['text']}" for it in said["labels"]]
        lines += [f"  {note}" for note in said["notes"]]
        findings.append(Finding(said["severity"] == "error", name, "\n".join(lines) + "\n"))
    return findings


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.is_error for finding in findings)


def label(finding: Finding) -> str:
    return f"{'error' if finding.is_error else 'warning'}[{finding.name}]"


def summary(findings: Iterable[Finding]) -> str:
    """Such as "warning[same-value]", for each name once."""
    return " ".join(sorted(set(map(label, findings))))


def details(findings: Iterable[Finding], verbose: bool) -> str:
    """The first error of each name, or every finding."""
    if verbose:
        return "".join(finding.text for finding in findings)
    first: dict[str, str] = {}
    for finding in findings:
        if finding.is_error:
            first.setdefault(finding.name, finding.text)
    return "".join(first.values())


@dataclass
class Tally:
    findings: Counter[str] = field(default_factory=Counter)
    cases: Counter[str] = field(default_factory=Counter)

    def add(self, findings_of_a_case: Iterable[Finding]) -> None:
        labels = list(map(label, findings_of_a_case))
        self.findings.update(labels)
        self.cases.update(set(labels))

    def __str__(self) -> str:
        rows = [f"{self.cases[it]:5} {self.findings[it]:8}  {it}" for it in sorted(self.cases)]
        return "\n".join(["cases findings", *rows]) if rows else "no findings"

"""What the simulator counts during a call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Counts:
    """The measures that a golden case's `at_most` takes. None of them is a time."""

    instructions: int = 0
    global_read_bytes: int = 0
    global_written_bytes: int = 0
    global_sectors: int = 0
    bank_conflicts: int = 0
    tensor_core_instructions: int = 0


@dataclass(frozen=True)
class Counters(Counts):
    """The totals of one call."""

    lines: Mapping[tuple[str, int], Counts] = field(default_factory=dict, repr=False)
    """The share of each line of the script, by file and line."""
    returned: Any = field(default=None, repr=False)
    """What a plain call would have given."""

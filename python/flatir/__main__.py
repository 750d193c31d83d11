"""The `flatir` command, which is a native program inside the package."""

import os
import sys

PROGRAM = os.path.join(os.path.dirname(__file__), "flatir")


def environment() -> dict[str, str]:
    """References in Python run on this interpreter, unless the user has named another."""
    return os.environ | {"FLATIR_PYTHON": os.environ.get("FLATIR_PYTHON") or sys.executable}


def main() -> None:
    os.execve(PROGRAM, ["flatir", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()

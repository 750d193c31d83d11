"""The `flatir` command, which is a native program inside the package."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "flatir"), ["flatir", *sys.argv[1:]])


if __name__ == "__main__":
    main()

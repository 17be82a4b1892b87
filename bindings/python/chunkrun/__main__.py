"""The `chunkrun` command. It takes this process's place, so signals and statuses are its own."""

import os
import sys
from importlib.util import find_spec


def main() -> None:
    package = find_spec("chunkrun")
    if package is None or package.origin is None:
        sys.exit("chunkrun: error: the Python package is missing. Install it again.")
    command = os.path.join(os.path.dirname(package.origin), "chunkrun")
    os.execv(command, ["chunkrun", *sys.argv[1:]])


if __name__ == "__main__":
    main()

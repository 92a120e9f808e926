"""Starts the `ulpine` command, a native program that the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores SIGPIPE, and the command would inherit that and fail loudly before `| head`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "ulpine", ["ulpine", *sys.argv[1:]])


if __name__ == "__main__":
    main()
